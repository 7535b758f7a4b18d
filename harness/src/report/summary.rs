//! The end of a run on a terminal. It says, in this order: whether the upgrade is safe, what failed and why, what
//! else to know, and what was not tested.

use std::path::Path;

use console::style;

use super::layout::{clipped, field, paint};
use super::{compare, digest, failure, findings, grid, inert, verdict};
use crate::results::{CellResult, Finding, Outcome, Results};
use crate::words::counted;

/// The longest that a line of a brief summary is, where the rest of it is only examples.
const WIDTH: usize = 150;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// As much as fits a screen.
    Brief,
    Full,
}

impl Detail {
    fn at_most(self, brief: usize) -> usize {
        if self == Self::Brief { brief } else { usize::MAX }
    }

    /// The first of the entries, and a line that counts the others.
    fn first(self, brief: usize, entries: Vec<String>) -> String {
        let more = entries.len().saturating_sub(self.at_most(brief));
        let more = (more > 0).then(|| format!("and {more} more, which --verbose and report.html show\n"));
        entries.into_iter().take(self.at_most(brief)).chain(more).collect()
    }
}

pub(crate) fn render(results: &Results, output: &Path, detail: Detail) -> String {
    let mut sections = vec![
        format!("{}\n", style(verdict::answer(results)).bold()),
        if results.cells.len() > 1 { grid::render(results, detail.at_most(10)) } else { String::new() },
        changes(results, detail),
    ];
    sections.extend(failures(results, output, detail));
    sections.extend([
        headed("Failures that the scenario declares:", known_failures(results, detail)),
        headed("Worth knowing:", worth_knowing(results, detail)),
        headed("Not tested:", not_tested(results, detail)),
        format!(
            "Reports and logs are in {0}, and {1} has every detail.\n{2} in {3:.0} s: {4}\n",
            output.display(),
            output.join("report.html").display(),
            digest::count(results.cells.iter()),
            results.seconds,
            verdict::headline(results)
        ),
    ]);
    sections.retain(|section| !section.is_empty());
    format!("\n{}", sections.join("\n"))
}

fn headed(heading: &str, lines: String) -> String {
    if lines.is_empty() { lines } else { format!("{}\n{lines}", style(heading).bold()) }
}

/// A section for each of the first, and one with a line for each of the others.
fn failures(results: &Results, output: &Path, detail: Detail) -> Vec<String> {
    let found = results.findings.as_deref().unwrap_or_default();
    let is_declared = |cell: &&CellResult| detail == Detail::Full && cell.outcome == Outcome::KnownFailure;
    let cells = compare::red_cells(results).into_iter().chain(results.cells.iter().filter(is_declared));
    let cells = cells.filter(|cell| !found.iter().any(|finding| finding.cells.contains(&cell.id)));
    let of_cells = cells.map(|cell| {
        let outcome = paint(cell.outcome, &cell.outcome.to_string().to_uppercase());
        (format!("{outcome} {}", inert(&cell.title())), failure::gist(cell), of_cell(cell, output))
    });
    let of_findings = found.iter().filter_map(|finding| {
        let cell = findings::first_cell(results, finding)?;
        let name = format!("{} {}", paint(Outcome::Failed, "FINDING"), inert(&finding.name));
        Some((format!("{name}, {}", findings::standing(cell)), finding.gist.clone(), of_finding(finding, cell, output)))
    });
    let mut all = of_findings.chain(of_cells);
    let whole = all.by_ref().take(detail.at_most(2)).map(|(title, _, body)| format!("{title}\n{body}"));
    let mut sections: Vec<_> = whole.collect();
    sections
        .push(detail.first(6, all.map(|(title, gist, _)| format!("{title}: {}\n", clipped(&gist, WIDTH))).collect()));
    sections
}

fn of_cell(cell: &CellResult, output: &Path) -> String {
    let logs = cell.logs.as_ref().map(|logs| field(2, "logs", &output.join(logs).to_string_lossy()));
    failure::describe(cell) + &logs.unwrap_or_default() + &field(2, "rerun", &cell.rerun)
}

/// A finding of an exploration, with the evidence of its first trial.
fn of_finding(finding: &Finding, cell: &CellResult, output: &Path) -> String {
    let file = output.join(findings::FOLDER).join(format!("{}.yaml", finding.name));
    let rerun = crate::shell::join(["harness", "run", &file.to_string_lossy()]);
    field(2, "in", &finding.cells.join("\n")) + &of_cell(&CellResult { rerun, ..cell.clone() }, output)
}

fn known_failures(results: &Results, detail: Detail) -> String {
    let line = |(what, cells): (String, String)| field(2, "known", &format!("{what} (in {cells})"));
    detail.first(10, digest::known_failures(results).into_iter().map(line).collect())
}

fn worth_knowing(results: &Results, detail: Detail) -> String {
    let place = |cells: String| if results.cells.len() > 1 { format!(" (in {cells})") } else { String::new() };
    let notices = match detail {
        Detail::Full => digest::notices(results),
        Detail::Brief => {
            let kinds = digest::kinds_of_notice(results).into_iter();
            kinds.map(|(line, cells)| (clipped(&line, WIDTH), counted(cells, "cell"))).collect()
        }
    };
    let lines = |label, lines: Vec<(String, String)>| {
        lines.into_iter().map(|(line, cells)| field(2, label, &(line + &place(cells)))).collect()
    };
    let reboots = results
        .cells
        .iter()
        .flat_map(|cell| cell.reboot_due.iter().map(|(node, why)| (format!("due on {node}: {why}"), cell.title())));
    let kept = results
        .cells
        .iter()
        .flat_map(|cell| cell.kept.iter().map(|node| (format!("harness shell {node}"), cell.title())));
    let all = [
        lines("tree", digest::trees(results)),
        lines("notice", notices),
        lines("reboot", reboots.collect()),
        repeats(results),
        lines("kept", kept.collect()),
        caveats(results, true).collect(),
    ];
    all.into_iter().map(|entries| detail.first(12, entries)).collect()
}

/// Where the packages came from is worth knowing, and the other caveats are things that were not tested.
fn caveats(results: &Results, of_packages: bool) -> impl Iterator<Item = String> {
    let wanted = digest::caveats(results).into_iter().filter(move |(label, _)| (*label == "packages") == of_packages);
    wanted.map(|(label, value)| field(2, label, &value))
}

/// For each cell that ran several times, a count of its outcomes. Those that vary come first.
fn repeats(results: &Results) -> Vec<String> {
    let is_flaky = |attempts: &[&CellResult]| {
        attempts.iter().any(|attempt| attempt.outcome != attempts[0].outcome && attempt.outcome != Outcome::Cancelled)
    };
    let mut cells: Vec<_> = digest::by_id(results).into_iter().filter(|(_, attempts)| attempts.len() > 1).collect();
    cells.sort_by_key(|(_, attempts)| !is_flaky(attempts));
    let line = |(id, attempts): (&str, Vec<&CellResult>)| {
        let flaky = if is_flaky(&attempts) { " (flaky)" } else { "" };
        field(2, "repeated", &format!("{id}: {}{flaky}", digest::count(attempts.into_iter())))
    };
    cells.into_iter().map(line).collect()
}

fn not_tested(results: &Results, detail: Detail) -> String {
    let skipped = |(reason, cells): (&str, String)| {
        let reason = if detail == Detail::Brief { clipped(reason, 2 * WIDTH) } else { reason.into() };
        field(2, "skipped", &format!("{cells}: {reason}"))
    };
    let cut_short = results.cells.iter().filter(|it| it.outcome == Outcome::KnownFailure && !it.not_run.is_empty());
    let cut_short = cut_short.map(|cell| {
        field(2, "not run", &format!("{} (after a known failure in {})", failure::steps_not_run(cell), cell.title()))
    });
    let lines = [
        results.gaps.iter().map(|gap| field(2, "missing", gap)).collect(),
        detail.first(8, digest::skip_reasons(results).into_iter().map(skipped).collect()),
        detail.first(4, cut_short.collect()),
        caveats(results, false).collect(),
    ];
    lines.concat()
}

/// Against an earlier run.
fn changes(results: &Results, detail: Detail) -> String {
    let entry = |(change, ids): (String, Vec<&str>)| {
        format!("{change}:\n{}", detail.first(10, ids.iter().map(|id| format!("  {}\n", inert(id))).collect()))
    };
    compare::changes(results).into_iter().map(entry).collect()
}
