//! Which cells can use one controller between them.

use super::{Action, Cell};
use crate::backend::Kind;
use crate::scenario::Network;

impl Cell {
    /// A cell of only its controller and that one's set-up, if nothing in this cell could change the
    /// controller or tell that others use it.
    pub(crate) fn shareable_controller(&self) -> Option<Self> {
        let controller =
            self.controller().filter(|_| self.agent.controller.as_ref().is_some_and(|role| role.shared))?;
        let mut steps: Vec<_> = self.steps.iter().filter(|step| step.nodes.contains(&controller)).cloned().collect();
        let only_sets_up = steps
            .iter()
            .all(|step| matches!(step.action, Action::Install { script: None, .. } | Action::Restart | Action::Enrol));
        let is_anonymous = self.nodes.iter().all(|node| !node.has_own_id && node.twin.is_none());
        steps.iter_mut().for_each(|step| step.nodes = vec![0]);
        let is_sealed_container = self.network == Network::Sealed && self.nodes[controller].backend == Kind::Docker;
        (only_sets_up && is_anonymous && is_sealed_container).then(|| Self {
            nodes: vec![self.nodes[controller].clone()],
            steps,
            ..self.clone()
        })
    }
}
