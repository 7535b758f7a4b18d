//! One cell's machines and network: making them, starting them from snapshots, and reaching their controller.

mod artifacts;
pub(crate) mod boot;
mod controller;
mod offers;
pub(crate) mod settings;
pub(crate) mod snapshot;
mod timeline;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use crate::agent::RoleName;
use crate::backend::{Backends, Kind};
use crate::cores::{Core, Rank};
use crate::guest::Transcript;
use crate::node::Node;
use crate::outcome::Abort;
use crate::packages::Store;
use crate::plan::{Cell, NodePlan};
use crate::platform::facts::Subject;
use crate::tree::Trees;

pub(crate) use artifacts::Artifacts;
pub(crate) use controller::{Controller, SharedController};
pub(crate) use timeline::Timeline;

/// What all the cells of a run share.
#[derive(Clone, Copy)]
pub(crate) struct Resources<'a> {
    pub(crate) store: &'a Store,
    pub(crate) backends: &'a Backends,
    pub(crate) trees: &'a Trees,
}

/// What one cell is given before its machines are made.
pub(crate) struct Allocation<'a> {
    pub(crate) artifacts: &'a Artifacts,
    pub(crate) group: String,
    /// Its place in the order of the run. Earlier cells get a core first.
    pub(crate) position: usize,
    /// For one of the last cells of the run: how long it is expected to take, without its waits for a core.
    pub(crate) expected: Option<Duration>,
    pub(crate) shared: Option<Arc<SharedController>>,
    /// Its nodes must survive a restart of the host, so nothing of theirs is kept in memory.
    pub(crate) is_long_lived: bool,
}

pub(crate) struct Testbed<'a> {
    pub(crate) resources: Resources<'a>,
    pub(crate) cell: &'a Cell,
    pub(crate) given: Allocation<'a>,
    pub(crate) nodes: Vec<Arc<Node>>,
    pub(crate) timeline: Timeline,
    has_joined: OnceCell<()>,
}

impl<'a> Testbed<'a> {
    /// Makes no machine yet.
    pub(crate) fn new(
        resources: Resources<'a>,
        cell: &'a Cell,
        given: Allocation<'a>,
        timeline: Timeline,
        transcript: &Arc<Transcript>,
    ) -> Self {
        let backends = resources.backends;
        let handle = |plan: &NodePlan| match &given.shared {
            Some(shared) if plan.role == RoleName::Controller => shared.handle.clone(),
            _ => backends.get(plan.backend).handle(&given.group, &plan.name),
        };
        let node = |(index, plan): (usize, &NodePlan)| {
            let mut node = Node::new(
                index,
                plan.clone(),
                backends.get(plan.backend).clone(),
                handle(plan),
                transcript.clone(),
                cell.slowdown,
            );
            if given.shared.is_some() && node.is_agent() {
                node.plan.id = format!("{}-{}", plan.id, given.group);
            }
            let is_far_end =
                |other: &&NodePlan| cell.is_relayed(other) && [&other.name, &cell.nodes[0].name].contains(&&plan.name);
            node.relays
                .extend(cell.nodes.iter().filter(is_far_end).map(|far| backends.relay(far.backend, &handle(far))));
            Arc::new(node)
        };
        let nodes = cell.nodes.iter().enumerate().map(node).collect();
        Self { resources, cell, given, nodes, timeline, has_joined: OnceCell::new() }
    }

    /// `None` in a cell without one.
    pub(crate) fn controller(&self) -> Option<Controller<'_>> {
        let (node, channel) =
            self.cell.controller().map(|index| &self.nodes[index]).zip(self.cell.agent.channel.as_ref())?;
        Some(Controller { node, channel, patience: self.cell.timeouts.answer, is_shared: self.given.shared.is_some() })
    }

    /// For a step that needs the controller.
    pub(crate) fn channel(&self) -> Controller<'_> {
        self.controller().expect("planning gives a controller to what needs one")
    }

    /// The controllers that the node connects to.
    pub(crate) fn upstream(&self, node: &Node) -> Vec<Controller<'_>> {
        node.plan.upstream.iter().map(|index| self.channel().at(&self.nodes[*index])).collect()
    }

    /// False only for a controller that other cells use too.
    pub(crate) fn owns(&self, node: &Node) -> bool {
        node.plan.role != RoleName::Controller || self.given.shared.is_none()
    }

    /// One node for each machine that is the cell's own.
    pub(crate) fn machines(&self) -> impl Iterator<Item = &Node> {
        self.cell.machines().map(|(index, _)| self.nodes[index].as_ref()).filter(|node| self.owns(node))
    }

    /// The nodes on one machine.
    pub(crate) fn with_twin(&self, node: &Node) -> impl Iterator<Item = &Node> {
        node.plan.with_twin(node.index).map(|index| self.nodes[index].as_ref())
    }

    /// Hold it during work that keeps a processor busy.
    pub(crate) async fn core(&self) -> Core {
        let (asked, _waiting) = (Instant::now(), self.timeline.waiting("a free CPU core"));
        let rank = self.given.expected.map_or(Rank::InOrder(self.given.position), |expected| {
            Rank::WorkLeft(Reverse(expected.saturating_sub(self.timeline.worked())))
        });
        let core = self.resources.store.builds.cores.acquire(rank).await;
        self.timeline.note_wait(asked.elapsed());
        core
    }

    /// `subject` is about to be installed. A machine has one set of marks, so both its roles' logs are marked together.
    pub(crate) async fn mark_logs(&self, node: &Node, subject: &Subject) -> Result<(), Abort> {
        let logs: Vec<_> = self.with_twin(node).flat_map(|node| node.subject().logs).collect();
        node.guest.mark_logs(subject, &logs).await?;
        node.persist().await
    }

    /// Long-lived nodes must survive a restart of their host.
    fn is_faithful(&self) -> bool {
        self.cell.is_faithful || self.given.is_long_lived
    }

    /// The folders that a container keeps in memory.
    pub(crate) fn in_memory(&self, machine: &Node) -> Vec<String> {
        if self.is_faithful() || machine.plan.memory.is_some() {
            return Vec::new();
        }
        machine.guest.in_memory(self.with_twin(machine).flat_map(|node| node.role().in_memory.clone()).collect())
    }

    /// Call before an agent starts that knows its controller's name. The controller need not serve yet.
    pub(crate) async fn join_controller(&self) -> Result<(), Abort> {
        let Some(shared) = &self.given.shared else { return Ok(()) };
        let join = || async {
            let _waiting = self.timeline.waiting("the shared controller to boot");
            shared.exists.wait().await.clone()?;
            if self.machines().any(|node| node.plan.backend == Kind::Docker) {
                self.resources
                    .backends
                    .docker
                    .add_guest(&self.given.group, &self.nodes[0].plan.name, &shared.handle)
                    .await?;
            }
            Ok(())
        };
        self.has_joined.get_or_try_init(join).await.copied()
    }
}
