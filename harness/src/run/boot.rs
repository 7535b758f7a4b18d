//! Makes a cell's machines, or takes up those that an earlier command left running.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures_util::future::{OptionFuture, join_all};

use super::Abort;
use super::node::Node;
use super::testbed::Testbed;
use super::transcript::Transcript;
use crate::agent::RoleName;
use crate::backend::{Group, Kind, NodeSpec, Origin};
use crate::command::Os;
use crate::plan::NodePlan;
use crate::platform::{Manager, linux, system};
use crate::scenario::Network;
use crate::transport;

impl Testbed<'_> {
    pub(super) async fn boot(&mut self, transcript: &Arc<Transcript>, is_new: bool) -> Result<(), Abort> {
        self.announce("boot");
        self.nodes = (0..self.cell.nodes.len()).map(|index| self.node(index, transcript)).collect();
        let nodes = &self.nodes;
        if is_new {
            self.find_snapshots().await?;
            join_all(self.cell.backends().into_iter().map(|kind| self.create(kind)))
                .await
                .into_iter()
                .collect::<Result<(), _>>()?;
        }
        let own = || self.own_machines().map(|(index, _)| &nodes[index]);
        // One from a snapshot has its files, and boots at its restart.
        let bare: Vec<_> = own().filter(|node| node.history().snapshots.image.is_none()).collect();
        let core = OptionFuture::from((!bare.is_empty()).then(|| self.core())).await;
        join_all(bare.iter().map(|node| self.prepare(node, is_new))).await.into_iter().collect::<Result<(), _>>()?;
        drop(core);
        for node in own().filter(|node| self.cell.is_relayed(&node.plan)) {
            let (ports, relay) = (&self.cell.agent.role(RoleName::Controller).ports, &node.relays[0]);
            if is_new {
                let connect = nodes[0].transport.attach(&linux::connect(), false);
                let configured = connect.and_then(|connect| relay.configure(ports, connect.as_std()));
                configured.map_err(|cause| node.broken("set its relay up", cause))?;
            }
            if relay.why_down().is_some() {
                relay.restart().await?;
            }
        }
        self.is_up = true;
        Ok(())
    }

    /// All but a shared controller.
    pub(super) fn own_machines(&self) -> impl Iterator<Item = (usize, &NodePlan)> {
        self.cell.machines().filter(|(_, plan)| plan.role == RoleName::Agent || self.shared.is_none())
    }

    fn group_on(&self, kind: Kind) -> Group {
        let nodes =
            self.own_machines().filter(|(_, plan)| plan.backend == kind).map(|(index, plan)| self.spec(index, plan));
        Group { id: self.group.clone(), is_open: self.cell.network == Network::Open, nodes: nodes.collect() }
    }

    async fn create(&self, kind: Kind) -> Result<(), Abort> {
        let (backends, group) = (self.runner.backends, self.group_on(kind));
        if group.nodes.is_empty() {
            return Ok(());
        }
        Ok(backends.get(kind).create_group(&group).await?)
    }

    pub(super) async fn prepare(&self, node: &Node, is_new: bool) -> Result<(), Abort> {
        let kind = node.plan.backend;
        if !is_new && !node.backend.is_running(&node.handle).await? {
            node.transport.hang_up().await;
            node.backend.start_node(&node.handle).await?;
        }
        if kind.is_virtual() {
            node.await_connection(None, None).await?.map_err(|why| node.broken("boot", why))?;
        }
        if node.plan.platform.is_wine() {
            let linux = node.backend.transport(&node.handle, Os::Linux);
            linux.put(&system::scripts(Manager::Apt)).await?;
            linux.run(&system::await_boot(Os::Linux)).await?;
        }
        node.put(&self.own_files(node)?).await?;
        let release = system::parse_release(node.os(), &node.must("boot", &system::await_boot(node.os())).await?);
        if !is_new || kind == Kind::Docker {
            return Ok(());
        }
        node.plan.platform.admits(&release).map_err(|why| node.broken("use this machine", why))?;
        if kind.is_borrowed() {
            return self.claim_borrowed(node).await;
        }
        if node.os().is_linux() {
            node.must("set the machine up", &linux::set_up_machine(&self.hosts_file(&node.plan))).await?;
        }
        node.persist().await
    }

    /// The lines by which a virtual machine finds its neighbours and its controller.
    fn hosts_file(&self, plan: &NodePlan) -> Vec<String> {
        let group = self.group_on(plan.backend);
        let line = |(index, node): (usize, &NodeSpec)| {
            format!("{} {}", if group.nodes.len() > 1 { group.address(index) } else { "127.0.1.1".into() }, node.name)
        };
        let relayed = self.cell.is_relayed(plan).then(|| format!("127.0.0.1 {}", self.cell.nodes[0].name));
        group.nodes.iter().enumerate().map(line).chain(relayed).collect()
    }

    pub(super) fn in_memory(&self, machine: usize) -> Vec<String> {
        let plan = &self.cell.nodes[machine];
        // A node that lasts must survive the host's restart.
        if self.runner.options.long_lived.is_some() || plan.memory.is_some() {
            return Vec::new();
        }
        let folders = plan.with_twin(machine).flat_map(|node| &plan.agent.role(self.cell.nodes[node].role).in_memory);
        match plan.platform.is_wine() {
            true => folders.map(|folder| transport::path_below_wine(folder)).collect(),
            false => {
                folders.cloned().chain(linux::SCRATCH.map(Into::into)).collect::<BTreeSet<_>>().into_iter().collect()
            }
        }
    }

    fn spec(&self, index: usize, plan: &NodePlan) -> NodeSpec {
        let snapshot = self.nodes[index].history().snapshots.image.clone().map(Origin::Image);
        NodeSpec {
            in_memory: self.in_memory(index),
            ..plan.spec(snapshot.unwrap_or_else(|| self.supplies.origins[index].clone()))
        }
    }

    pub(super) fn handle(&self, plan: &NodePlan) -> String {
        match &self.shared {
            Some(shared) if plan.role == RoleName::Controller => shared.handle.clone(),
            _ => self.runner.backends.get(plan.backend).handle(&self.group, &plan.name),
        }
    }

    pub(super) fn node(&self, index: usize, transcript: &Arc<Transcript>) -> Arc<Node> {
        let (mut plan, backends) = (self.cell.nodes[index].clone(), self.runner.backends);
        if self.shared.is_some() && plan.role == RoleName::Agent {
            plan.id = format!("{}-{}", plan.id, self.group);
        }
        let (backend, handle) = (backends.get(plan.backend).clone(), self.handle(&plan));
        let is_far_end = |other: &&NodePlan| {
            self.cell.is_relayed(other) && [&other.name, &self.cell.nodes[0].name].contains(&&plan.name)
        };
        let relays =
            self.cell.nodes.iter().filter(is_far_end).map(|far| backends.relay(far.backend, &self.handle(far)));
        Arc::new(Node {
            index,
            role: plan.agent.role(plan.role).clone(),
            manager: plan.platform.manager(),
            transport: backend.transport(&handle, plan.os()),
            relays: relays.collect(),
            slowdown: self.cell.slowdown,
            transcript: transcript.clone(),
            history: Mutex::default(),
            plan,
            backend,
            handle,
        })
    }

    /// Also of machines that never came up.
    pub(super) fn save_consoles(&self, transcript: &Transcript) -> Result<(), Abort> {
        for (_, plan) in self.own_machines() {
            let log = self.runner.backends.get(plan.backend).log(&self.handle(plan));
            if let Some(Ok(bytes)) = log.map(std::fs::read) {
                transcript.save(&plan.name, "console", &String::from_utf8_lossy(&bytes))?;
            }
        }
        Ok(())
    }
}
