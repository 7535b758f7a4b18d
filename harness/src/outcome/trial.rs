//! Whose fault a trial's failure is, and whether it happens again.

use std::collections::HashSet;

use super::StepRecord;
use crate::plan::{Cell, Part};
use crate::results::{CellResult, CheckResult, Outcome, Problem, Status};

/// A circumstance that cannot be brought about is no failure of the upgrade. Returns the reason to skip the trial.
pub(super) fn excuse_circumstance(cell: &Cell, steps: &mut [StepRecord]) -> Option<String> {
    let own = cell.steps.iter().zip(steps).filter(|(step, _)| step.part == Part::Circumstance);
    let failed = own.flat_map(|(_, record)| &mut record.checks).filter(|check| check.verdict.status == Status::Failed);
    let mut reasons = Vec::new();
    for check in failed.filter(|check| check.known.is_none()) {
        reasons.push(unlivable(check, &check.verdict.text()));
        check.verdict.excuse("it is the old version's");
    }
    reasons.into_iter().next()
}

fn unlivable(check: &CheckResult, what: &str) -> String {
    format!("the old version alone cannot live in this circumstance: in \"{}\", {what}", check.step)
}

/// What two runs of a trial agree in when they have the same problem.
fn likeness(check: &CheckResult, problem: &Problem) -> [String; 4] {
    [check.step.clone(), check.id.clone(), problem.kind.clone(), problem.subject_without_numbers()]
}

fn likenesses(result: &CellResult) -> HashSet<[String; 4]> {
    result.new_problems().map(|(check, problem)| likeness(check, problem)).collect()
}

/// Takes from a trial's result each problem that its control has too. With none left, the trial is skipped.
pub(crate) fn apply_control(result: &mut CellResult, control: &CellResult) {
    let (shared, mut reason) = (likenesses(control), None);
    // What follows from a service that is down takes many forms, so those are not compared one by one.
    let is_down = |check: &CheckResult| {
        let mut failed = control.with_status(Status::Failed).filter(|it| it.known.is_none() && it.step == check.step);
        failed.any(|it| {
            it.verdict.problems.iter().any(|problem| ["state", "crashing", "ended"].contains(&&*problem.kind))
        })
    };
    for check in result.checks.iter_mut().filter(|it| it.verdict.status == Status::Failed && it.known.is_none()) {
        let is_of_service = ["service-state", "agent-answers", "logs"].contains(&&*check.id) && is_down(check);
        let is_old = |problem: &Problem| problem.known || is_of_service || shared.contains(&likeness(check, problem));
        let new: Vec<_> = check.verdict.problems.iter().filter(|problem| !is_old(problem)).cloned().collect();
        if new.is_empty() {
            reason.get_or_insert(unlivable(check, &check.verdict.text()));
            check.verdict.excuse("it also happens without the upgrade");
        } else {
            check.verdict.problems = new;
        }
    }
    if result.new_problems().next().is_none() {
        (result.outcome, result.reason, result.diagnoses) = (Outcome::Skipped, reason, Vec::new());
        result.trial.iter_mut().for_each(|trial| trial.does_not_apply = true);
    }
}

pub(crate) fn is_confirmed(first: &CellResult, second: &CellResult) -> bool {
    !likenesses(first).is_disjoint(&likenesses(second))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Verdict;

    /// Each failure is a step, a check's id, a kind and a subject.
    fn failed(failures: &[[&str; 4]]) -> CellResult {
        let check = |[step, id, kind, subject]: &[&str; 4]| {
            CheckResult::new(id.to_string(), "node", step, Verdict::failed(kind, "", *subject).about(subject))
        };
        CellResult { outcome: Outcome::Failed, checks: failures.iter().map(check).collect(), ..CellResult::default() }
    }

    fn left(trial: &[[&str; 4]], control: &[[&str; 4]]) -> (Outcome, Vec<String>) {
        let mut result = failed(trial);
        apply_control(&mut result, &failed(control));
        (result.outcome, result.new_problems().map(|(_, problem)| problem.text.clone()).collect())
    }

    #[test]
    fn a_control_excuses_only_what_it_shows_in_the_same_step() {
        let (leak, crash) = (["soak", "step:soak", "grows", "memory"], ["soak", "step:soak", "ended", "crash"]);
        let (lost, logged) = (["upgrade", "files-kept", "gone", "/a"], ["soak", "logs", "crash", "log"]);
        assert_eq!(left(&[crash, logged], &[crash]), (Outcome::Skipped, vec![]));
        assert_eq!(left(&[crash, logged], &[leak]), (Outcome::Failed, vec!["crash".into(), "log".into()]));
        assert_eq!(left(&[lost, crash], &[crash]), (Outcome::Failed, vec!["/a".into()]));
        assert_eq!(left(&[lost], &[]), (Outcome::Failed, vec!["/a".into()]));
    }

    #[test]
    fn another_failure_confirms_nothing_and_another_pid_does() {
        let with = |subject| failed(&[["upgrade", "stale-processes", "survivor", subject]]);
        assert!(is_confirmed(&with("pid 12 (a)"), &with("pid 345 (a)")));
        assert!(!is_confirmed(&with("pid 12 (a)"), &with("pid 12 (b)")) && !is_confirmed(&with("a"), &failed(&[])));
    }
}
