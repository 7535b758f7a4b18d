//! The closing report for people: each finding, what was skipped, and a grid of platform by path.

use std::collections::BTreeMap;
use std::path::Path;

use console::{Alignment, StyledObject, pad_str, style};
use indexmap::{IndexMap, IndexSet};

use super::{compare, inert};
use crate::results::{CellResult, Change, CheckResult, Finding, Outcome, Results, Status};
use crate::scenario::CheckId;

const FINDINGS_SHOWN: usize = 25;
const PROBLEMS_SHOWN: usize = 100;
const EVIDENCE_SHOWN: usize = 10;

pub(super) fn paint(outcome: Outcome, text: &str) -> StyledObject<String> {
    let text = style(text.to_owned());
    match outcome {
        Outcome::Passed => text.green(),
        Outcome::KnownFailure => text.yellow(),
        Outcome::Failed | Outcome::UnexpectedPass | Outcome::Error => text.red().bold(),
        Outcome::Skipped | Outcome::Cancelled => text.dim(),
    }
}

pub(crate) fn render(results: &Results, output: &Path) -> String {
    let found = results.findings.as_deref().unwrap_or_default();
    let is_in_finding = |cell: &CellResult| cell.kept.is_empty() && found.iter().any(|it| it.cells.contains(&cell.id));
    // What needs attention comes last, nearest to the prompt.
    let mut notable: Vec<_> = results
        .cells
        .iter()
        .filter(|cell| !is_in_finding(cell))
        .filter(|cell| {
            cell.outcome.is_red()
                || cell.outcome == Outcome::KnownFailure
                || !cell.kept.is_empty()
                || !cell.reboot_due.is_empty()
        })
        .collect();
    notable.sort_by_key(|cell| (cell.outcome.is_red(), std::cmp::Reverse(cell.change)));
    let mut sections: Vec<String> = notable.into_iter().map(|cell| details(cell, output)).collect();
    sections.extend(found.iter().filter_map(|finding| explored(results, finding, output)));
    let caveats = caveats(results).iter().map(|(label, value)| field(0, label, value)).collect();
    let gaps = results.gaps.iter().map(|gap| field(0, "gap", gap)).collect();
    let notices =
        notices(results).into_iter().map(|(line, cells)| field(0, "notice", &format!("{line}\nin {cells}"))).collect();
    let trees = trees(results).iter().map(|(line, cells)| field(0, "tree", &format!("{line}\nin {cells}"))).collect();
    sections.extend([
        trees,
        notices,
        skipped(results),
        caveats,
        repeats(results),
        grid(results),
        changes(results),
        gaps,
        found.iter().map(|finding| field(0, "finding", &format!("{}: {}", finding.name, finding.gist))).collect(),
    ]);
    let totals = count(results.cells.iter());
    sections.push(format!(
        "Reports and logs are in {}\n{totals} in {:.0} s: {}\n",
        output.display(),
        results.seconds,
        headline(results)
    ));
    sections.retain(|section| !section.is_empty());
    format!("\n{}", sections.join("\n"))
}

fn details(cell: &CellResult, output: &Path) -> String {
    let mut text = format!(
        "{} {}\n{}",
        paint(cell.outcome, &cell.outcome.to_string().to_uppercase()),
        inert(&cell.title()),
        findings(cell)
    );
    text.extend(cell.logs.iter().map(|logs| field(2, "logs", &output.join(logs).to_string_lossy())));
    text.extend(cell.kept.iter().map(|node| field(2, "kept", &format!("harness shell {node}"))));
    text + &field(2, "rerun", &cell.rerun)
}

/// A finding of an exploration, with the evidence of its first trial.
fn explored(results: &Results, finding: &Finding, output: &Path) -> Option<String> {
    let cell = super::findings::first_cell(results, finding)?;
    let file = output.join(super::findings::FOLDER).join(format!("{}.yaml", finding.name));
    let lines = [
        format!(
            "{} {}, {}\n",
            paint(Outcome::Failed, "FINDING"),
            inert(&finding.name),
            super::findings::standing(cell)
        ),
        field(2, "in", &finding.cells.join("\n")),
        findings(cell),
        field(2, "logs", &output.join(cell.logs.as_deref().unwrap_or_default()).to_string_lossy()),
        field(2, "rerun", &crate::shell::join(["harness", "run", &file.to_string_lossy()])),
    ];
    Some(lines.concat())
}

/// Every line of a value starts behind its label or a bar, so none can pass for a command to a CI system.
fn field(indent: usize, label: &str, value: &str) -> String {
    let label = format!("{label}:");
    let line = |(number, line): (usize, &str)| {
        format!("{:indent$}{:<11}{}\n", "", if number == 0 { &label } else { "         |" }, inert(line))
    };
    value.lines().enumerate().map(line).collect()
}

/// What went wrong in a cell, as plain text.
pub(crate) fn findings(cell: &CellResult) -> String {
    let mut text: String = cell.reason.iter().map(|reason| field(2, "reason", reason)).collect();
    for trial in cell.trial.iter().filter(|_| cell.outcome.is_red()) {
        text += &field(2, "trial", &[std::slice::from_ref(&trial.description), &trial.done].concat().join("\n"));
    }
    let mut quoted = IndexSet::new();
    let mut red: Vec<_> = cell.checks.iter().filter(|check| check.verdict.is_red()).collect();
    if red.len() > FINDINGS_SHOWN {
        red.sort_by_key(|check| check.known.is_some());
    }
    for check in red.iter().take(FINDINGS_SHOWN) {
        text += &finding(check, quoted.insert(&check.verdict.evidence));
    }
    if red.len() > FINDINGS_SHOWN {
        text += &field(2, "more", &format!("{} findings are in results.json", red.len() - FINDINGS_SHOWN));
    }
    let blocked: Vec<_> = cell
        .with_status(Status::Blocked)
        .map(|check| format!("{} (by {})", check.id, check.verdict.reason.as_deref().unwrap_or_default()))
        .collect();
    text += &field(2, "blocked", &blocked.join(", "));
    for diagnosis in &cell.diagnoses {
        text += &field(2, "cause", &[vec![diagnosis.says.clone()], diagnosis.evidence.clone()].concat().join("\n"));
    }
    for known in cell
        .checks
        .iter()
        .filter_map(|check| check.known.as_ref())
        .map(|known| (&known.reason, &known.reference))
        .collect::<IndexSet<_>>()
    {
        text += &field(2, "known", &format!("{}\n{}", known.0.trim(), known.1.as_deref().unwrap_or_default()));
    }
    text.extend(cell.reboot_due.iter().map(|(node, why)| field(2, "reboot", &format!("due on {node}: {why}"))));
    text + &field(2, "not run", &steps_not_run(cell))
}

/// Empty if all ran.
pub(super) fn steps_not_run(cell: &CellResult) -> String {
    match cell.not_run.len() {
        0 => String::new(),
        1 => format!("1 step: {}", cell.not_run[0]),
        count => format!("{count} steps: {}", cell.not_run.join(", ")),
    }
}

fn finding(check: &CheckResult, evidence_is_new: bool) -> String {
    let verdict = &check.verdict;
    let what = match (verdict.status, &check.known) {
        (Status::Error, _) => "could not run",
        (_, Some(_)) => "failed, as declared,",
        _ => "failed",
    };
    let during = if check.id.ends_with(&check.step) { String::new() } else { format!(" in \"{}\"", check.step) };
    let mut text = format!("  {}\n", inert(&format!("{} {what} on {}{during}", check.id, check.node)));
    // A tree's problems are a list to work through, each in a file of its own.
    let listed = || {
        let more = verdict.problems.len().checked_sub(PROBLEMS_SHOWN).filter(|more| *more > 0);
        let lines = verdict.problems.iter().take(PROBLEMS_SHOWN).map(|problem| problem.text.clone());
        lines.chain(more.map(|more| format!("({more} more in results.json)"))).collect::<Vec<_>>().join("\n")
    };
    let observed = if check.id == CheckId::Tree.name() { Some(listed()) } else { verdict.observed.clone() };
    for (label, value) in
        [("expected", &verdict.expected), ("observed", &observed), ("reason", &verdict.reason), ("at", &verdict.at)]
    {
        text.extend(value.iter().map(|value| field(4, label, value)));
    }
    let mut evidence: Vec<_> =
        verdict.evidence.iter().take(EVIDENCE_SHOWN).map(|line| line.chars().take(240).collect::<String>()).collect();
    if verdict.evidence.len() > EVIDENCE_SHOWN {
        evidence.push(format!("({} more lines in results.json)", verdict.evidence.len() - EVIDENCE_SHOWN));
    }
    text + &field(
        4,
        "evidence",
        &if evidence_is_new || evidence.is_empty() { evidence.join("\n") } else { "as above".into() },
    )
}

/// Each reason, with the cells that it is for.
pub(super) fn skip_reasons(results: &Results) -> Vec<(&str, String)> {
    let mut reasons: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for cell in results.cells.iter().filter(|cell| cell.outcome == Outcome::Skipped) {
        reasons.entry(cell.reason.as_deref().unwrap_or_default()).or_default().push(&cell.id);
    }
    reasons.into_iter().map(|(reason, ids)| (reason, first_and_count(&ids))).collect()
}

fn first_and_count(ids: &[&str]) -> String {
    if ids.len() > 1 { format!("{} and {} more", ids[0], ids.len() - 1) } else { ids[0].into() }
}

/// Each notice behind its check's id, with the cells that share it.
pub(super) fn notices(results: &Results) -> Vec<(String, String)> {
    let mut notices: IndexMap<String, IndexSet<&str>> = IndexMap::new();
    for (cell, check) in results.cells.iter().flat_map(|cell| cell.checks.iter().map(move |check| (cell, check))) {
        for line in &check.verdict.notices {
            notices.entry(format!("{}: {line}", check.id)).or_default().insert(&cell.id);
        }
    }
    notices.into_iter().map(|(line, ids)| (line, first_and_count(&Vec::from_iter(ids)))).collect()
}

/// How the trees fared, each line with the cells that share it.
pub(super) fn trees(results: &Results) -> Vec<(String, String)> {
    let mut lines: IndexMap<&String, IndexSet<&str>> = IndexMap::new();
    for (cell, line) in results.cells.iter().flat_map(|cell| cell.trees.values().map(move |line| (cell, line))) {
        lines.entry(line).or_default().insert(&cell.id);
    }
    lines.into_iter().map(|(line, ids)| (line.clone(), first_and_count(&Vec::from_iter(ids)))).collect()
}

fn skipped(results: &Results) -> String {
    let entry = |(reason, cells): (&str, String)| {
        format!("{} {}\n{}", paint(Outcome::Skipped, "SKIPPED"), inert(&cells), field(2, "reason", reason))
    };
    skip_reasons(results).into_iter().map(entry).collect()
}

fn changes(results: &Results) -> String {
    let entry = |(change, ids): (String, Vec<&str>)| {
        format!("{change}:\n{}", ids.iter().map(|id| format!("  {}\n", inert(id))).collect::<String>())
    };
    compare::changes(results).into_iter().rev().map(entry).collect()
}

/// The verdict on the whole run, in a few words. It starts with "green" only if the run is.
pub(super) fn headline(results: &Results) -> String {
    let count = |wanted: &dyn Fn(&CellResult) -> bool| results.cells.iter().filter(|cell| wanted(cell)).count();
    let newly = count(&|cell| cell.change == Some(Change::NewlyFailing));
    let parts = [
        (newly, "newly failing"),
        (count(&|cell| cell.outcome.is_red()).saturating_sub(newly), if newly > 0 { "more red" } else { "red" }),
        (results.no_longer_run.len(), "no longer run"),
        (count(&|cell| cell.outcome == Outcome::Cancelled), "not finished"),
    ];
    let mut parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    parts.extend((!results.gaps.is_empty()).then(|| "incomplete".into()));
    let (ran, skipped) = (count(&|cell| cell.outcome.ran()), count(&|cell| cell.outcome == Outcome::Skipped));
    let unrun: usize =
        results.cells.iter().filter(|cell| cell.outcome == Outcome::KnownFailure).map(|cell| cell.not_run.len()).sum();
    let limits = [
        (skipped > 0).then(|| format!("{skipped} of {} cells skipped", results.cells.len())),
        (unrun > 0).then(|| format!("{unrun} step(s) not run after known failures")),
        (ran > 0 && ran == count(&|cell| cell.outcome.ran() && cell.install_only)).then(|| "no upgrade tested".into()),
    ];
    let limits = Vec::from_iter(limits.into_iter().flatten());
    match () {
        () if !parts.is_empty() => {
            parts.into_iter().chain(limits.into_iter().take(usize::from(skipped > 0))).collect::<Vec<_>>().join(", ")
        }
        () if ran == 0 => "nothing ran".into(),
        () if limits.is_empty() => format!("green, {ran} of {} cells ran", results.cells.len()),
        () => format!("green, but {}", limits.join(", and ")),
    }
}

/// What a green cell does not prove.
pub(super) fn caveats(results: &Results) -> Vec<(&'static str, String)> {
    let ran = || results.cells.iter().filter(|cell| cell.logs.is_some());
    let off: IndexSet<_> = ran().flat_map(|cell| &cell.switched_off).map(String::as_str).collect();
    let sources: IndexSet<_> = ran().flat_map(|cell| &cell.sources).map(String::as_str).collect();
    let list = |items: IndexSet<&str>| items.into_iter().collect::<Vec<_>>().join(", ");
    let stand_ins: IndexSet<_> = ran().flat_map(|cell| &cell.stand_ins).collect();
    let stand_ins = stand_ins.into_iter().map(|(name, real)| ("stand-in", format!("{name} only stands in for {real}")));
    let installs = Some(ran().filter(|cell| cell.install_only).count()).filter(|count| *count > 0);
    let installs =
        installs.map(|count| ("installs", format!("{count} cell(s) only installed the agent, and tested no upgrade")));
    let warnings: IndexSet<_> = results.warnings.iter().chain(ran().flat_map(|cell| &cell.warnings)).collect();
    let warnings = warnings.into_iter().map(|warning| ("warning", warning.lines().next().unwrap_or_default().into()));
    stand_ins
        .chain([("packages", list(sources)), ("unchecked", list(off))])
        .chain(installs)
        .chain(warnings)
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

fn by_id(results: &Results) -> IndexMap<&str, Vec<&CellResult>> {
    let mut cells: IndexMap<&str, Vec<_>> = IndexMap::new();
    results.cells.iter().for_each(|cell| cells.entry(&cell.id).or_default().push(cell));
    cells
}

fn repeats(results: &Results) -> String {
    let line = |(id, attempts): (&str, Vec<&CellResult>)| {
        let flaky = attempts
            .iter()
            .any(|attempt| attempt.outcome != attempts[0].outcome && attempt.outcome != Outcome::Cancelled);
        format!("{}: {}{}\n", inert(id), count(attempts.into_iter()), if flaky { " (flaky)" } else { "" })
    };
    by_id(results).into_iter().filter(|(_, attempts)| attempts.len() > 1).map(line).collect()
}

pub(super) fn count<'a>(cells: impl Iterator<Item = &'a CellResult>) -> String {
    let mut counts = BTreeMap::new();
    cells.for_each(|cell| *counts.entry(cell.outcome).or_insert(0) += 1);
    let parts: Vec<_> = counts.into_iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    if parts.is_empty() { "No cells".into() } else { parts.join(", ") }
}

fn grid(results: &Results) -> String {
    let mut columns = IndexSet::new();
    let mut rows: IndexMap<String, IndexMap<&str, Outcome>> = IndexMap::new();
    for (id, attempts) in by_id(results) {
        let axes = &attempts[0].axes;
        let others =
            axes.iter().filter(|(axis, _)| !["platform", "path", "from", "to", "via"].contains(&axis.as_str()));
        let parts = ["path", "via"]
            .iter()
            .filter_map(|axis| axes.get(*axis).cloned())
            .chain(others.map(|(axis, value)| format!("{axis}={value}")));
        let label = Some(parts.collect::<Vec<_>>().join("  ")).filter(|label| !label.is_empty()).unwrap_or(id.into());
        let column = axes.get("platform").map_or("", String::as_str);
        let outcomes = attempts.iter().map(|attempt| attempt.outcome);
        columns.insert(column);
        rows.entry(inert(&label))
            .or_default()
            .extend(outcomes.max_by_key(|outcome| (outcome.is_red(), *outcome)).map(|worst| (column, worst)));
    }
    let mark = |outcome: &Outcome| {
        let word = if *outcome == Outcome::KnownFailure { "known".into() } else { outcome.to_string() };
        paint(*outcome, &if outcome.is_red() { word.to_uppercase() } else { word }).to_string()
    };
    let mut table = vec![std::iter::once("").chain(columns.iter().copied()).map(inert).collect::<Vec<_>>()];
    table.extend(rows.iter().map(|(label, row)| {
        std::iter::once(label.clone())
            .chain(columns.iter().map(|column| row.get(column).map_or("-".into(), mark)))
            .collect()
    }));
    let widths: Vec<_> = (0..=columns.len())
        .map(|column| table.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(text, width)| pad_str(text, width + 2, Alignment::Left, None)).collect::<String>()
    };
    table.iter().map(line).filter(|line| !line.trim().is_empty()).map(|line| format!("{}\n", line.trim_end())).collect()
}
