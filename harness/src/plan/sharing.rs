//! Which cells can use one controller between them.

use super::{Action, Cell, Step};
use crate::backend::Kind;
use crate::scenario::Network;

/// A cell of only its controller and that one's set-up, if nothing in this cell could change the
/// controller or tell that others use it.
pub(crate) fn shareable_controller(cell: &Cell) -> Option<Cell> {
    let controller = cell.controller().filter(|_| cell.agent.controller.as_ref().is_some_and(|role| role.shared))?;
    let mut steps: Vec<_> = cell.steps.iter().filter(|step| step.nodes.contains(&controller)).cloned().collect();
    let only_sets_up = steps
        .iter()
        .all(|step| matches!(step.action, Action::Install { script: None, .. } | Action::Restart | Action::Enrol));
    let is_sender =
        |step: &Step| matches!(step.action, Action::Upgrade { sender: Some(node), .. } if node == controller);
    let only_sets_up = only_sets_up && !cell.steps.iter().any(is_sender) && !cell.nodes[controller].installs_itself();
    let is_anonymous = cell.nodes.iter().all(|node| !node.has_own_id && node.twin.is_none())
        && !cell.has_several_controllers()
        && cell.nodes[controller].hostname.is_none();
    steps.iter_mut().for_each(|step| step.nodes = vec![0]);
    let is_sealed_container = cell.network == Network::Sealed && cell.nodes[controller].backend == Kind::Docker;
    (only_sets_up && is_anonymous && is_sealed_container).then(|| Cell {
        nodes: vec![cell.nodes[controller].clone()],
        steps,
        ..cell.clone()
    })
}
