//! What went wrong in one cell, as plain text.

use indexmap::IndexSet;

use super::inert;
use super::layout::field;
use crate::results::{CellResult, CheckResult, Status};
use crate::scenario::CheckId;
use crate::words::counted;

const CHECKS_SHOWN: usize = 25;
const PROBLEMS_SHOWN: usize = 100;
const EVIDENCE_SHOWN: usize = 10;

/// Each check that failed with its evidence, the causes, and what was left out.
pub(crate) fn describe(cell: &CellResult) -> String {
    let mut text: String = cell.reason.iter().map(|reason| field(2, "reason", reason)).collect();
    for trial in cell.trial.iter().filter(|_| cell.outcome.is_red()) {
        text += &field(2, "trial", &[std::slice::from_ref(&trial.description), &trial.done].concat().join("\n"));
    }
    let mut quoted = IndexSet::new();
    let mut red: Vec<_> = cell.checks.iter().filter(|check| check.verdict.is_red()).collect();
    if red.len() > CHECKS_SHOWN {
        red.sort_by_key(|check| check.known.is_some());
    }
    for check in red.iter().take(CHECKS_SHOWN) {
        text += &of_check(check, quoted.insert(&check.verdict.evidence));
    }
    if red.len() > CHECKS_SHOWN {
        text +=
            &field(2, "more", &format!("results.json has {}", counted(red.len() - CHECKS_SHOWN, "more failed check")));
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

/// What went wrong, in a line.
pub(super) fn gist(cell: &CellResult) -> String {
    let checks = cell
        .checks
        .iter()
        .filter(|check| matches!(check.verdict.status, Status::Failed | Status::Error) && check.known.is_none());
    let lines = checks.map(|check| {
        format!(
            "{}: {}",
            check.id,
            check.verdict.observed.as_ref().or(check.verdict.reason.as_ref()).map_or("", String::as_str)
        )
    });
    cell.diagnoses
        .iter()
        .map(|found| found.says.clone())
        .chain(cell.reason.clone())
        .chain(lines)
        .collect::<Vec<_>>()
        .join("; ")
}

/// Empty if all ran.
pub(super) fn steps_not_run(cell: &CellResult) -> String {
    match cell.not_run.len() {
        0 => String::new(),
        count => format!("{}: {}", counted(count, "step"), cell.not_run.join(", ")),
    }
}

fn of_check(check: &CheckResult, evidence_is_new: bool) -> String {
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
