//! For GitHub Actions: `summary.md`, and annotations as workflow commands.

use super::failure::{gist, steps_not_run};
use super::{compare, digest, inert, verdict};
use crate::results::{CellResult, Finding, Outcome, Results, Status};

/// A step's summary may have 1 MiB.
const SHOWN: usize = 40;

/// As character references, which no Markdown takes for markup.
fn text(raw: &str) -> String {
    let plain = |c: char| {
        if c.is_ascii_punctuation() && !",/=;".contains(c) { format!("&#{};", c as u32) } else { c.to_string() }
    };
    inert(&raw.replace('\n', " ")).chars().take(600).map(plain).collect()
}

fn list(heading: &str, lines: Vec<String>) -> String {
    let more = lines
        .len()
        .checked_sub(SHOWN)
        .filter(|more| *more > 0)
        .map(|more| format!("- and {more} more\n"))
        .unwrap_or_default();
    let items: String = lines.iter().take(SHOWN).map(|line| format!("- {line}\n")).collect();
    if items.is_empty() { items } else { format!("\n### {heading}\n\n{items}{more}") }
}

pub(crate) fn summary(results: &Results) -> String {
    let entry = |cell: &CellResult| {
        let kind = cell.change.map_or(cell.outcome.to_string(), |change| format!("{change}, {}", cell.outcome));
        format!("**{kind}**: {}<br>{}<br><code>{}</code>", text(&cell.title()), text(&gist(cell)), text(&cell.rerun))
    };
    let mut page = format!(
        "## {}: {}\n\n{}\n\n{}\n",
        text(&results.scenario),
        verdict::headline(results),
        digest::count(results.cells.iter()),
        verdict::answer(results)
    );
    let finding = |it: &Finding| {
        let doubt = if it.confirmed { "" } else { ", not confirmed" };
        format!("**{}**{doubt}: {}<br>in {}", text(&it.name), text(&it.gist), text(&it.cells.join(", ")))
    };
    page += &list("Findings", results.findings.iter().flatten().map(finding).collect());
    page += &list("To look at", compare::red_cells(results).into_iter().map(entry).collect());
    page += &list("Incomplete", results.gaps.iter().map(|gap| text(gap)).collect());
    for (change, ids) in compare::changes(results).into_iter().filter(|(change, _)| !change.ends_with("failing")) {
        page += &list(&format!("Since the last run: {change}"), ids.into_iter().map(text).collect());
    }
    let trees =
        digest::trees(results).into_iter().map(|(line, cells)| format!("{}<br>in {}", text(&line), text(&cells)));
    page += &list("The tree", trees.collect());
    let notices =
        digest::notices(results).into_iter().map(|(line, cells)| format!("{}<br>in {}", text(&line), text(&cells)));
    page += &list("Notices", notices.collect());
    let cut_short =
        results.cells.iter().filter(|cell| cell.outcome == Outcome::KnownFailure && !cell.not_run.is_empty());
    page += &list(
        "Not run after a known failure",
        cut_short.map(|cell| text(&format!("{}, {}", cell.title(), steps_not_run(cell)))).collect(),
    );
    let reboots = results
        .cells
        .iter()
        .flat_map(|cell| cell.reboot_due.iter().map(move |(node, why)| text(&format!("{}, {node}: {why}", cell.id))));
    page += &list("A reboot is due", reboots.collect());
    page += &list(
        "Skipped",
        digest::skip_reasons(results).into_iter().map(|(reason, cells)| text(&format!("{cells}: {reason}"))).collect(),
    );
    page + &list(
        "What this does not prove",
        digest::caveats(results).into_iter().map(|(label, value)| text(&format!("{label}: {value}"))).collect(),
    )
}

/// A line for each red cell and each gap.
pub(crate) fn annotations(results: &Results) -> String {
    let data = |raw: &str| raw.lines().map(|line| inert(line).replace('%', "%25")).collect::<Vec<_>>().join("%0A");
    let property = |raw: &str| data(raw).replace(':', "%3A").replace(',', "%2C");
    let of_cell = |cell: &CellResult| {
        let of_check = cell
            .with_status(Status::Failed)
            .filter(|check| check.known.is_none())
            .find_map(|check| check.verdict.at.as_ref());
        let at = of_check.or(cell.at.as_ref()).and_then(|at| at.trim_start_matches("built-in:").rsplit_once(':'));
        let at = at.map(|(file, line)| format!("file={},line={},", property(file), property(line))).unwrap_or_default();
        format!(
            "::error {at}title={}::{}\n",
            property(&format!("{} {}", cell.outcome, cell.title())),
            data(&format!("{}\n{}", gist(cell), cell.rerun))
        )
    };
    let lost = results.no_longer_run.iter().map(|id| format!("{id} no longer runs"));
    let gaps =
        results.gaps.iter().cloned().chain(lost).map(|gap| format!("::error title=incomplete::{}\n", data(&gap)));
    compare::red_cells(results).into_iter().map(of_cell).take(SHOWN).chain(gaps.take(SHOWN)).collect()
}
