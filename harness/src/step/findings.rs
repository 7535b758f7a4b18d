//! What a cell's steps have found. A verdict is recorded as soon as it is reached, so no later error can drop it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::outcome::{self, Abort, Ending, StepRecord, StepState};
use crate::plan::Cell;
use crate::results::{Applied, CellResult, CheckResult, Diagnosis, Difference, HopTimeline, Outcome, Status};

pub(crate) struct Findings(Mutex<Found>);

#[derive(Clone, Default)]
pub(crate) struct Found {
    /// One for each planned step.
    pub(crate) steps: Vec<StepRecord>,
    pub(super) diagnoses: Vec<Diagnosis>,
    pub(super) differences: Vec<Difference>,
    pub(super) applied: Vec<Applied>,
    pub(super) timelines: Vec<HopTimeline>,
}

impl Findings {
    pub(crate) fn of(cell: &Cell) -> Self {
        Self(Mutex::new(Found { steps: vec![StepRecord::default(); cell.steps.len()], ..Found::default() }))
    }

    /// What was found in the steps at these positions, which are those of `cell`.
    pub(crate) fn part(&self, cell: &Cell, positions: &[usize]) -> Self {
        let mut found = self.lock().clone();
        found.steps = positions.iter().map(|at| found.steps[*at].clone()).collect();
        let is_own = |name: &String| cell.steps.iter().any(|step| step.name == *name);
        found.diagnoses.retain(|it| is_own(&it.step));
        found.differences.retain(|it| is_own(&it.step));
        found.timelines.retain(|it| is_own(&it.step));
        found.applied.retain(|it| is_own(&it.step));
        Self(Mutex::new(found))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Found> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn failures(&self) -> Vec<CheckResult> {
        self.lock()
            .steps
            .iter()
            .flat_map(|step| &step.checks)
            .filter(|check| check.verdict.status == Status::Failed)
            .cloned()
            .collect()
    }

    /// Turns the failures of these steps into errors, once the testbed is known to have caused them.
    pub(crate) fn blame_testbed(&self, steps: std::ops::Range<usize>, why: &str) {
        for check in self.lock().steps[steps]
            .iter_mut()
            .flat_map(|step| &mut step.checks)
            .filter(|check| check.verdict.status == Status::Failed)
        {
            (check.verdict.status, check.verdict.reason) = (Status::Error, Some(why.into()));
        }
    }

    /// Writes all that was found into the result, with the outcome that it comes to.
    pub(crate) fn conclude(&self, cell: &Cell, ending: &Ending, result: &mut CellResult) {
        let Found { mut steps, diagnoses, differences, applied, timelines } = self.lock().clone();
        (result.outcome, result.reason) = outcome::decide(cell, &mut steps, ending);
        (result.diagnoses, result.differences, result.applied) = (diagnoses, differences, applied);
        result.timelines = timelines;
        if let Some(trial) = &mut result.trial {
            trial.done = steps.iter().flat_map(|step| step.said.clone()).collect();
            trial.does_not_apply =
                result.outcome == Outcome::Skipped && !matches!(ending, Ending::Aborted(Abort::Unavailable(_)));
        }
        if result.logs.is_some() {
            let left = cell.steps.iter().zip(&steps).filter(|(_, record)| record.state == StepState::NotRun);
            result.not_run = left.map(|(step, _)| step.name.clone()).collect();
        }
        // Nodes work at once and finish in any order, and a result should not depend on that.
        steps.iter_mut().for_each(|step| {
            step.checks.sort_by_key(|check| cell.nodes.iter().position(|node| node.name == check.node))
        });
        result.checks = steps.into_iter().flat_map(|step| step.checks).collect();
    }
}
