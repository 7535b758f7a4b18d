//! Records the nodes that outlive their run.

use super::Runner;
use crate::backend::Kind;
use crate::outcome::{Abort, StepState};
use crate::plan::{Action, Step};
use crate::results::{CellResult, Outcome};
use crate::secrets;
use crate::state::{Kept, KeptNode, LongLived};
use crate::step::Findings;
use crate::testbed::Testbed;

/// `earlier` is the record of nodes that were up already. `result` has its outcome so far.
pub(super) fn record(
    runner: &Runner<'_>,
    testbed: &Testbed<'_>,
    earlier: Option<&Kept>,
    findings: &Findings,
    result: &mut CellResult,
) -> Result<(), Abort> {
    let (cell, group) = (testbed.cell, &testbed.given.group);
    result.kept = cell.machines().map(|(_, node)| format!("{group}/{}", node.name)).collect();
    let is_green = matches!(result.outcome, Outcome::Passed | Outcome::KnownFailure);
    if let Some(earlier) = earlier {
        let mut kept = earlier.clone();
        // A restart applies nothing, so it does not change what the last application showed.
        if let Some(record) = kept.long_lived.as_mut().filter(|_| cell.steps.iter().any(Step::is_repeatable)) {
            record.is_green = is_green;
        }
        return Ok(runner.state.save(&kept)?);
    }
    let steps: Vec<_> = cell.steps.iter().zip(findings.lock().steps.iter().map(|record| record.state)).collect();
    let is_left_to_provision =
        |step: &Step| matches!(step.action, Action::Deliver(_) | Action::Apply(_) | Action::ConfirmController);
    let long_lived = runner.options.long_lived.clone().map(|record| LongLived {
        is_enrolled: steps
            .iter()
            .all(|(step, state)| !matches!(step.action, Action::Enrol) || *state == StepState::Done),
        is_green,
        never_run: steps
            .iter()
            .filter(|(step, state)| *state == StepState::NotRun && !is_left_to_provision(step))
            .map(|(step, _)| secrets::mask(&step.name))
            .collect(),
        ..record
    });
    let nodes = testbed.machines().map(|node| KeptNode {
        name: node.plan.name.clone(),
        platform: node.plan.platform.name.clone(),
        is_agent: testbed.with_twin(node).any(|node| node.is_agent()),
        backend: (node.plan.backend != Kind::Docker).then(|| node.plan.backend.to_string()),
        os: node.os(),
        handle: node.handle.clone(),
    });
    Ok(runner.state.keep(group, &result.id, nodes.collect(), long_lived)?)
}
