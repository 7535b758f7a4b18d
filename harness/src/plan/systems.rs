//! What a cell asks of a node that its operating system, or the agent's definition for that, cannot give.

use super::{Action, Cell, Manner, NodePlan, Part, Probe};
use crate::agent::RoleName;
use crate::scenario::Effect;

pub(super) fn obstacle(cell: &Cell) -> Option<String> {
    cell.nodes
        .iter()
        .enumerate()
        .find_map(|(index, node)| undefined(cell, node).or_else(|| beyond_system(cell, index, node)))
}

fn undefined(cell: &Cell, node: &NodePlan) -> Option<String> {
    let (name, format, os) = (&cell.agent.name, node.platform.format, node.os());
    if cell.agent.on(os).is_none() {
        return Some(format!("the definition of {name} has no `{}` section", os.to_string().to_lowercase()));
    }
    let needs_packages = node.role != RoleName::Helper && !node.installs_itself();
    (needs_packages && node.agent.role(node.role).packages.of(format).is_empty())
        .then(|| format!("the definition of {name} names no {format} packages"))
}

fn beyond_system(cell: &Cell, index: usize, node: &NodePlan) -> Option<String> {
    if node.os().is_linux() {
        return None;
    }
    let steps = cell.steps.iter().filter(|step| step.nodes.contains(&index));
    let of_steps = steps.filter_map(|step| match &step.action {
        Action::Install { script: Some(_), .. } => Some("an install by `script`".into()),
        _ if matches!(step.part, Part::Circumstance | Part::Trial) => Some("a trial".into()),
        Action::Upgrade { manner: Manner::Reinstall | Manner::RollBack | Manner::Recover, .. }
        | Action::Remove { .. } => Some("the step `packages`".into()),
        Action::RestartService | Action::RestartNode | Action::Service(_) | Action::Soak(_) | Action::Compare(_) => {
            Some(format!("the step \"{}\"", step.name))
        }
        Action::Apply(_) => Some("`apply`".into()),
        Action::Kill { .. } => Some("`kill`".into()),
        Action::Equip => Some("a node's `packages`".into()),
        Action::Connect { .. } => Some("ssh among the nodes".into()),
        Action::Fault(fault) if fault.at.is_some() => Some("a fault with `at`".into()),
        Action::Fault(fault) if !matches!(fault.effect, Effect::CutLink | Effect::RestoreLink | Effect::CutPower) => {
            Some(format!("the fault \"{}\"", fault.effect))
        }
        Action::Probe(Probe::PowerShell(_)) | Action::Wait(Probe::PowerShell(_)) if node.platform.is_wine() => {
            Some("PowerShell".into())
        }
        _ => None,
    });
    let has_wheels = !(cell.wheels.requirements.is_empty() && cell.wheels.files.is_empty());
    let others = [
        (node.role == RoleName::Controller, "a controller"),
        (node.role == RoleName::Helper, "a helper"),
        (node.installs_itself(), "an agent that installs itself"),
        (has_wheels, "`serve.wheels`"),
    ];
    let wanted: String =
        others.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, what)| what.into()).chain(of_steps).next()?;
    Some(format!("{wanted} is not supported on {}", node.platform.name))
}
