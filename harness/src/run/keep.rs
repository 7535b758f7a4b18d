//! Records the nodes that outlive their run.

use super::testbed::Testbed;
use super::{Abort, outcome};
use crate::backend::Kind;
use crate::plan::{Action, Step};
use crate::results::{CellResult, Status};
use crate::secrets;
use crate::state::{Kept, KeptNode, LongLived};

/// `earlier` is the record of nodes that were up already. `ended_well` is false after an error or an interrupt.
pub(super) fn record(
    testbed: &Testbed<'_>,
    earlier: Option<&Kept>,
    ended_well: bool,
    result: &mut CellResult,
) -> Result<(), Abort> {
    let (runner, cell) = (testbed.runner, testbed.cell);
    result.kept = cell.machines().map(|(_, node)| format!("{}/{}", testbed.group, node.name)).collect();
    let is_green = ended_well && !outcome::judge(cell, result).0.is_red();
    if let Some(earlier) = earlier {
        let mut kept = earlier.clone();
        // A restart applies nothing, so it does not change what the last application showed.
        if let Some(long_lived) = kept.long_lived.as_mut().filter(|_| cell.steps.iter().any(Step::is_repeatable)) {
            long_lived.is_green = is_green;
        }
        return Ok(runner.state.save(&kept)?);
    }

    let (begun, left) = cell.steps.split_at(cell.steps.len() - result.not_run.len());
    let broke_off = !ended_well
        || result.with_status(Status::Failed).any(|check| begun.last().is_some_and(|last| last.name == check.step));
    let unfinished = left.iter().chain(begun.last().filter(|_| broke_off));
    let long_lived = runner.options.long_lived.clone().map(|lasting| LongLived {
        is_enrolled: !unfinished.clone().any(|step| matches!(step.action, Action::Enrol)),
        is_green,
        never_run: left
            .iter()
            .filter(|step| !matches!(step.action, Action::Deliver(_) | Action::Apply(_)))
            .map(|step| secrets::mask(&step.name))
            .collect(),
        ..lasting
    });
    let nodes = cell.machines().map(|(index, plan)| KeptNode {
        name: plan.name.clone(),
        platform: plan.platform.name.clone(),
        is_agent: testbed.with_twin(&testbed.nodes[index]).any(|node| node.is_agent()),
        backend: (plan.backend != Kind::Docker).then(|| plan.backend.to_string()),
        os: plan.os(),
        handle: testbed.nodes[index].handle.clone(),
    });
    Ok(runner.state.keep(&testbed.group, &result.id, nodes.collect(), long_lived)?)
}
