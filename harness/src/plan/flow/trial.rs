//! A trial's steps, woven round the last hop of its role.

use serde_json::json;

use super::{Flow, Written};
use crate::agent::{RoleName, Via};
use crate::plan::Part;
use crate::scenario::CheckList;
use crate::yaml::{InputError, Node};

/// A trial whose `${{ }}` are filled in.
pub(in crate::plan) struct Weave {
    pub(in crate::plan) role: RoleName,
    pub(in crate::plan) before: Vec<Written>,
    pub(in crate::plan) during: Vec<Written>,
    pub(in crate::plan) via: Option<Via>,
    pub(in crate::plan) defer: Option<CheckList>,
    pub(in crate::plan) after: Vec<Written>,
}

/// `written` has the scenario's steps after its set-up. Those behind the hop are left out, since they count on a node
/// that no trial has touched.
pub(super) fn weave(
    flow: &mut Flow<'_>,
    written: Option<&[Written]>,
    trial: &Weave,
    mut verify: &[Written],
) -> Result<(), InputError> {
    let next: Written = Node::from_json(&json!({"upgrade": "next"}), &flow.path_place).decode()?;
    let default_flow = vec![next; flow.out.path.len().saturating_sub(1)];
    if written.is_none() && trial.role == RoleName::Controller {
        flow.usual_nodes = flow.controller().map(|node| vec![node]);
        // It is about upgraded agents, and here they keep their version.
        verify = &[];
    }
    let steps = written.unwrap_or(&default_flow);
    let mut hops = Vec::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.upgrade.is_some()) {
        let mut nodes = flow.machines(&flow.targets(step)?);
        nodes.retain(|node| flow.members[*node].plan.role == trial.role);
        hops.extend((!nodes.is_empty()).then_some((index, nodes)));
    }
    let (index, nodes) = hops.pop().expect("only a role that is upgraded has trials");
    steps[..index].iter().try_for_each(|step| flow.add(step, verify))?;

    let mut hop = steps[index].clone();
    if let Some(upgrade) = &mut hop.value.upgrade {
        upgrade.via = trial.via.clone().or(upgrade.via.take());
        upgrade.defer = trial.defer.clone().or(upgrade.defer.take());
    }
    add_part(flow, &trial.before, Part::Circumstance, Some(&nodes))?;
    add_part(flow, &trial.during, Part::Trial, Some(&nodes))?;
    add_part(flow, &[hop], Part::Hop, None)?;
    // `verify` needs a healthy agent, which some trials have only at their end.
    let is_healthy_later = trial.defer.is_some() || trial.before.iter().any(|step| step.service.is_some());
    flow.verify(if is_healthy_later { &[] } else { verify })?;
    add_part(flow, &trial.after, Part::Trial, Some(&nodes))?;
    flow.verify(if is_healthy_later { verify } else { &[] })
}

/// `nodes` is for the steps that name none.
fn add_part(flow: &mut Flow<'_>, steps: &[Written], part: Part, nodes: Option<&[usize]>) -> Result<(), InputError> {
    let (first, usual) = (flow.out.steps.len(), flow.usual_nodes.clone());
    flow.usual_nodes = nodes.map(Into::into).or(usual.clone());
    steps.iter().try_for_each(|step| flow.add(step, &[]))?;
    flow.usual_nodes = usual;
    for step in &mut flow.out.steps[first..] {
        step.part = part;
        step.is_gate |= part == Part::Circumstance;
    }
    Ok(())
}
