//! The one place that turns a cell's steps and checks into its outcome. Pure.

mod abort;
mod known;
#[cfg(test)]
mod tests;
pub(crate) mod trial;

use crate::plan::{Cell, Step};
use crate::results::{CheckResult, Known, Outcome, Status};
use crate::scenario::{KnownFailure, Trials};
use crate::yaml::Located;

pub(crate) use abort::Abort;

/// What became of one planned step.
#[derive(Debug, Clone, Default)]
pub(crate) struct StepRecord {
    pub(crate) state: StepState,
    pub(crate) checks: Vec<CheckResult>,
    /// What a trial's script printed.
    pub(crate) said: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum StepState {
    #[default]
    NotRun,
    /// It began and did not get to its end: a check failed on the way, the testbed broke, or the run was cancelled.
    Unfinished,
    /// It got to its end, and what it found ends the cell.
    Failed,
    /// It got to its end and the cell goes on, though checks may have failed.
    Done,
}

/// What a step that got to its end means for later ones, from the least to the most grave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aftermath {
    #[default]
    Harmless,
    /// Later steps count on its success.
    Unmet,
    /// The agent is dead, or the package database is unsound.
    NodeUnfit,
}

/// How the attempt to run the steps ended.
#[derive(Debug, Clone)]
pub(crate) enum Ending {
    Orderly,
    Cancelled,
    Aborted(Abort),
}

/// The state of a step that got to its end. An intermittent known failure holds nothing up on a healthy node.
pub(crate) fn state_after(cell: &Cell, step: &Step, aftermath: Aftermath, checks: &[CheckResult]) -> StepState {
    let holds_up = |check: &CheckResult| check.verdict.is_red() && !is_only_a_race(cell, check);
    let ends_cell = aftermath == Aftermath::NodeUnfit
        || (aftermath == Aftermath::Unmet || step.is_gate) && checks.iter().any(holds_up);
    if ends_cell { StepState::Failed } else { StepState::Done }
}

/// The outcome, with its reason where the checks do not tell it. `steps` has a record for each planned step. Each
/// problem that a declaration describes is marked as known.
pub(crate) fn decide(cell: &Cell, steps: &mut [StepRecord], ending: &Ending) -> (Outcome, Option<String>) {
    assert_eq!(steps.len(), cell.steps.len(), "every planned step has a record");
    steps.iter_mut().flat_map(|step| &mut step.checks).for_each(|check| mark_known(cell, check));
    let unlivable = trial::excuse_circumstance(cell, steps).filter(|_| matches!(ending, Ending::Orderly));
    let with = |status| steps.iter().flat_map(|step| &step.checks).filter(move |check| check.verdict.status == status);
    let trouble = match ending {
        Ending::Aborted(abort) => Some(abort.to_string()),
        _ => None,
    };
    // A failure that was seen stands, whatever happened to the cell afterwards.
    if with(Status::Failed).any(|check| check.known.is_none()) {
        return (Outcome::Failed, trouble);
    }
    match ending {
        Ending::Cancelled => return (Outcome::Cancelled, None),
        Ending::Aborted(Abort::Unavailable(_)) if steps.iter().all(|step| step.state == StepState::NotRun) => {
            return (Outcome::Skipped, trouble);
        }
        Ending::Aborted(Abort::Inapplicable(_)) => return (Outcome::Skipped, trouble),
        Ending::Orderly if unlivable.is_some() => return (Outcome::Skipped, unlivable),
        Ending::Aborted(_) => return (Outcome::Error, trouble),
        Ending::Orderly => {}
    }
    if let Some(check) = with(Status::Error).next() {
        return (Outcome::Error, Some(format!("the check `{}` could not run", check.id)));
    }
    let missing: Vec<_> = cell.known.iter().flat_map(|known| did_not_happen(cell, known, steps)).collect();
    if !missing.is_empty() {
        return (
            Outcome::UnexpectedPass,
            Some(format!("{}; if it is fixed, remove the declaration", missing.join("; "))),
        );
    }
    if let Some(why) = why_steps_are_unaccounted_for(cell, steps) {
        return (Outcome::Error, Some(why));
    }
    (if with(Status::Failed).next().is_some() { Outcome::KnownFailure } else { Outcome::Passed }, None)
}

/// For each of the check's problems, the first of these declarations that describes it.
fn declarations_for<'a>(
    cell: &'a Cell,
    check: &CheckResult,
    counts: fn(&KnownFailure) -> bool,
) -> Vec<Option<&'a KnownFailure>> {
    let mut found = vec![None; check.verdict.problems.len()];
    for known in cell.known.iter().filter(|known| counts(known)) {
        for (slot, is_described) in found.iter_mut().zip(known::described(known, cell, check)) {
            *slot = slot.or(is_described.then_some(&known.value));
        }
    }
    found
}

fn mark_known(cell: &Cell, check: &mut CheckResult) {
    let found = declarations_for(cell, check, |_| true);
    check.verdict.problems.iter_mut().zip(&found).for_each(|(problem, known)| problem.known = known.is_some());
    let first = found.into_iter().collect::<Option<Vec<_>>>().and_then(|all| all.first().copied());
    check.known = first.map(|known| Known { reason: known.reason.clone(), reference: known.reference.clone() });
}

fn is_only_a_race(cell: &Cell, check: &CheckResult) -> bool {
    let found = declarations_for(cell, check, |known| known.intermittent);
    !found.is_empty() && found.iter().all(Option::is_some)
}

/// A line for each check that should have failed by this declaration, had its chance, and did not.
fn did_not_happen(cell: &Cell, known: &Located<KnownFailure>, steps: &[StepRecord]) -> Vec<String> {
    // A trial's circumstance may well keep a failure of the clean hop from happening.
    let is_elsewhere =
        cell.trial.as_ref().is_some_and(|it| it.name != Trials::CLEAN && !known.when.contains_key("trial"));
    if known.intermittent || cell.is_excerpt || is_elsewhere {
        return Vec::new();
    }
    let in_scope: Vec<_> =
        steps.iter().flat_map(|step| &step.checks).filter(|check| known::applies(known, cell, check)).collect();
    let is_missing = |id: &&Located<String>| {
        let mut own = in_scope.iter().filter(|check| check.id == id.value).peekable();
        // A check that the cell never got to is not held against the declaration.
        let had_its_chance =
            own.peek().is_some() || !in_scope.is_empty() && steps.iter().all(|step| step.state != StepState::NotRun);
        had_its_chance && !own.any(|check| known::described(known, cell, check).contains(&true))
    };
    known
        .checks
        .iter()
        .filter(is_missing)
        .map(|id| format!("`{}` did not fail as {} declares", id.value, known.place))
        .collect()
}

/// Steps may be left undone only because of a failure that is declared to happen every time.
fn why_steps_are_unaccounted_for(cell: &Cell, steps: &[StepRecord]) -> Option<String> {
    let undone = steps.iter().filter(|step| matches!(step.state, StepState::NotRun | StepState::Unfinished)).count();
    let last = steps.iter().filter(|step| matches!(step.state, StepState::Failed | StepState::Unfinished));
    let failures: Vec<_> = last.flat_map(|step| &step.checks).filter(|check| check.verdict.is_red()).collect();
    match () {
        () if undone == 0 || failures.iter().any(|check| !is_only_a_race(cell, check)) => None,
        () if failures.is_empty() => {
            Some("a hop left the node unfit for later steps, and the check that would say so is switched off".into())
        }
        () => Some(format!(
            "an intermittent known failure ended the cell with {undone} of its steps untested; run it again"
        )),
    }
}
