//! Makes a cell's machines, or takes up those that an earlier command left running.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;

use super::Stop;
use super::node::Node;
use super::testbed::Testbed;
use super::transcript::Transcript;
use crate::agent::RoleName;
use crate::backend::NodeSpec;
use crate::plan::NodePlan;
use crate::platform::linux;
use crate::scenario::Network;
use crate::state::Kept;

impl Testbed<'_> {
    pub(super) async fn boot(&mut self, transcript: &Arc<Transcript>, kept: Option<&Kept>) -> Result<(), Stop> {
        self.announce("boot");
        let core = self.core().await;
        if kept.is_none() {
            self.runner.backend.create_group(&self.group, self.cell.network == Network::Open).await?;
        }
        let machines = join_all(self.cell.machines().map(async |(index, plan)| {
            if let Some(handle) = self.shared.as_ref().filter(|_| plan.role == RoleName::Controller) {
                self.runner.backend.add_guest(&self.group, &plan.name, handle).await?;
                return Ok(vec![self.node(index, handle, transcript)?]);
            }
            let handle = match kept.and_then(|kept| kept.nodes.iter().find(|node| node.name == plan.name)) {
                Some(node) => self.runner.backend.start_node(&node.handle).await.map(|()| node.handle.clone())?,
                None => self.runner.backend.create_node(&self.group, &self.spec(index, plan)).await?,
            };
            let nodes = plan.with_twin(index).map(|index| self.node(index, &handle, transcript));
            let nodes = nodes.collect::<Result<Vec<_>, Stop>>()?;
            let node = &nodes[0];
            let files =
                self.cell.agent.uploads().map_err(|cause| node.broken("read the agent definition's files", cause))?;
            node.put(&[linux::scripts(node.manager), files].concat()).await?;
            node.must("boot systemd", &linux::await_boot()).await?;
            Ok(nodes)
        }));
        let nodes = machines.await.into_iter().collect::<Result<Vec<_>, Stop>>()?.concat();
        drop(core);
        self.nodes = nodes;
        Ok(())
    }

    fn spec(&self, index: usize, plan: &NodePlan) -> NodeSpec {
        let roles = plan.with_twin(index).map(|node| self.cell.agent.role(self.cell.nodes[node].role));
        // A node that lasts must survive the host's restart.
        let in_memory = roles.flat_map(|role| role.in_memory.clone()).filter(|_| self.runner.options.lasting.is_none());
        NodeSpec {
            name: plan.name.clone(),
            image: self.supplies.images[index].id.clone(),
            in_memory: in_memory.filter(|_| plan.memory.is_none()).collect(),
            memory: plan.memory.map(|memory| memory.0),
            ports: plan.ports.iter().map(|port| (port.host, port.node)).collect(),
            is_open: self.cell.network == Network::Open,
        }
    }

    fn node(&self, index: usize, handle: &str, transcript: &Arc<Transcript>) -> Result<Arc<Node>, Stop> {
        let mut plan = self.cell.nodes[index].clone();
        if self.shared.is_some() && plan.role == RoleName::Agent {
            plan.id = format!("{}-{}", plan.id, self.group);
        }
        Ok(Arc::new(Node {
            index,
            plan: plan.clone(),
            role: self.cell.agent.role(plan.role).clone(),
            manager: plan.platform.manager().map_err(Stop::Unavailable)?,
            handle: handle.into(),
            transport: self.runner.backend.transport(handle),
            transcript: transcript.clone(),
            history: Mutex::default(),
        }))
    }
}
