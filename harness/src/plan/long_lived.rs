//! What is done again to nodes that are already up.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Action, Cell, NodePlan, Step};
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
/// State records hold it, so what goes into it must not change.
pub(crate) fn shape(cell: &Cell) -> String {
    cache::key(facets(cell).iter().map(|(_, value)| value.to_string()))
}

/// The same as a digest for each part, by its name.
pub(crate) fn parts(cell: &Cell) -> Vec<(String, String)> {
    facets(cell).into_iter().map(|(name, value)| (name, cache::key([value.to_string()]))).collect()
}

/// The names of the parts that differ from `earlier`. The first release stored none.
pub(crate) fn changed_parts(earlier: &[(String, String)], cell: &Cell) -> Vec<String> {
    let changed = parts(cell).into_iter().filter(|part| !earlier.is_empty() && !earlier.contains(part));
    changed.map(|(name, _)| name).collect::<IndexSet<_>>().into_iter().collect()
}

fn facets(cell: &Cell) -> Vec<(String, Value)> {
    let nodes = cell.nodes.iter().map(|node| {
        let ports: Vec<_> = node.ports.iter().map(|port| [port.host, port.node]).collect();
        let (served, memory) =
            (cell.packages.as_ref().map(|names| names.of(node.platform.format)), node.memory.map(|it| it.0));
        let all = json!([node.name, node.id, node.platform.name, node.config, node.grains, memory, ports, served]);
        (format!("the node `{}`", node.name), all)
    });
    let releases = cell.steps.iter().filter_map(|step| {
        Some((format!("the step \"{}\"", step.name), json!([step.nodes, step.action.release()?.version.as_str()])))
    });
    let whole = [
        ("`network`", json!(cell.network == Network::Open)),
        ("`serve.wheels`", json!(cell.wheels.requirements)),
        ("`serve.python`", json!(cell.wheels.pythons)),
    ];
    let equipped = cell.nodes.iter().filter(|node| !node.packages.is_empty());
    let packages = equipped.map(|node| (format!("the packages of `{}`", node.name), json!([node.name, node.packages])));
    let is_placed = |node: &&NodePlan| node.hostname.is_some() || cell.has_several_controllers();
    let places = cell
        .nodes
        .iter()
        .filter(is_placed)
        .map(|it| (format!("the place of `{}`", it.name), json!([it.hostname, it.upstream])));
    nodes.chain(releases).chain(packages).chain(places).chain(whole.map(|(name, value)| (name.into(), value))).collect()
}
