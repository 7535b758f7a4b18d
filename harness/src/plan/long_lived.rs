//! What is done again to nodes that are already up.

use serde_json::{Value, json};

use super::{Action, Cell, Step};
use crate::cache;
use crate::scenario::Network;

impl Step {
    /// Whether `provision` runs it.
    pub(crate) fn is_repeatable(&self) -> bool {
        matches!(&self.action, Action::Deliver(application) | Action::Apply(application) if !application.is_previous)
            || matches!(self.action, Action::ConfirmController)
    }
}

/// With only the steps that apply the current tree.
pub(crate) fn for_provisioning(mut cell: Cell) -> Cell {
    cell.steps.retain(Step::is_repeatable);
    Cell { is_excerpt: true, ..cell }
}

/// With only the steps that wait until nodes that were stopped serve and answer again.
pub(crate) fn for_restart(mut cell: Cell) -> Cell {
    cell.steps.retain(|step| matches!(step.action, Action::Enrol));
    cell.known.clear();
    cell
}

/// Changes with what `provision` cannot bring to running nodes. Versions must be as written, not resolved.
pub(crate) fn shape(cell: &Cell) -> String {
    let nodes = cell.nodes.iter().map(|node| {
        let ports: Vec<_> = node.ports.iter().map(|port| [port.host, port.node]).collect();
        let served = cell.packages.as_ref().map(|names| names.of(node.platform.format));
        json!([
            node.name,
            node.id,
            node.platform.name,
            node.config,
            node.grains,
            node.memory.map(|it| it.0),
            ports,
            served
        ])
    });
    let releases =
        cell.steps.iter().filter_map(|step| Some(json!([step.nodes, step.action.release()?.version.as_str()])));
    let whole = [json!(cell.network == Network::Open), json!(cell.wheels.requirements), json!(cell.wheels.pythons)];
    cache::key(nodes.chain(releases).chain(whole).map(|part: Value| part.to_string()))
}
