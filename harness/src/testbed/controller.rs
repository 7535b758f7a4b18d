//! The controller, and calls to an agent through it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SetOnce;

use crate::agent::channel::{Delivery, Reply, Target, parse_replies};
use crate::agent::{self, Call, Channel};
use crate::node::Node;
use crate::outcome::Abort;
use crate::platform::facts::Probe;

/// One that other cells use too. It is started beside their own steps.
#[derive(Default)]
pub(crate) struct SharedController {
    pub(crate) handle: String,
    /// Its container is there to join a cell's network. Agents may boot from then on, and be enrolled once it serves.
    pub(crate) exists: SetOnce<Result<(), Abort>>,
    pub(crate) serves: SetOnce<Result<(), Abort>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Controller<'a> {
    pub(crate) node: &'a Arc<Node>,
    pub(crate) channel: &'a Channel,
    /// How long it may take to serve.
    pub(super) patience: Duration,
    pub(super) is_shared: bool,
}

impl<'a> Controller<'a> {
    /// The deadline for starting or reloading a controller as set-up. No verdict rests on it, and a server that needs a
    /// minute of processor time must get that on a busy host too.
    pub(crate) const TO_START: Duration = Duration::from_secs(1800);

    /// Another controller of the same cell.
    pub(crate) fn at(self, node: &'a Arc<Node>) -> Self {
        Self { node, ..self }
    }

    pub(crate) async fn call_all(
        self,
        agent: &Node,
        calls: &[&Call],
        wait: Duration,
        delivery: Delivery,
    ) -> Result<Vec<Option<Reply>>, Abort> {
        let target = Target {
            id: &agent.plan.id,
            address: agent.address(),
            slowdown: agent.answer_slowdown(),
            shared: self.is_shared,
            is_controller: !agent.is_agent(),
        };
        let output = self.node.run(&self.channel.request(target, calls, wait, delivery)).await?;
        parse_replies(&output, calls.len())
            .map_err(|cause| self.node.broken(&format!("reach {}", agent.plan.name), cause))
    }

    /// `None` if the agent gave no reply in time.
    pub(crate) async fn call(
        self,
        agent: &Node,
        call: &Call,
        wait: Duration,
        delivery: Delivery,
    ) -> Result<Option<Reply>, Abort> {
        Ok(self.call_all(agent, &[call], wait, delivery).await?.pop().flatten())
    }

    /// Waits until it serves, and says why if it does not.
    pub(crate) async fn why_not_serving(self) -> Result<Option<String>, Abort> {
        let ready = agent::command(&self.channel.ready, &self.node.plan.id).timeout(self.patience);
        let why = match self.node.stopped_for_good().await? {
            Some(state) => Some(format!("its service is {state}")),
            None => Some(self.node.run(&ready).await?)
                .filter(|output| !output.succeeded())
                .map(|output| output.describe_failure()),
        };
        if why.is_some() {
            self.node.rule_out_starvation("the controller to serve").await?;
        }
        Ok(why)
    }

    pub(crate) async fn trusted_key(self, agent: &Node) -> Result<Probe<String>, Abort> {
        let output = self.node.run(&agent::command(&self.channel.trusted_key, &agent.plan.id)).await?;
        Ok(if output.succeeded() {
            Ok(output.stdout.trim().into())
        } else {
            Err(format!("cannot read the trusted key: {}", output.describe_failure()))
        })
    }
}
