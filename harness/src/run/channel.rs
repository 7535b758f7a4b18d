//! Questions to an agent, through its controller.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Abort;
use super::node::Node;
use super::testbed::Testbed;
use crate::agent::channel::{Delivery, Reply, Target, parse_replies};
use crate::agent::{self, Call, Loader};
use crate::check::Answer;
use crate::check::loader::{Inventory, Loaded};
use crate::platform::facts::{Probe, Scope};
use crate::template::as_text;

/// How long one question waits before the harness looks whether an answer can still come.
const PATIENCE: Duration = Duration::from_secs(10);
const WHILE_STOPPED: Duration = Duration::from_secs(3);
/// How many more deadlines a silent agent is given for one of them to pass on a host that is not starved.
const SECOND_LOOKS: usize = 3;

impl Testbed<'_> {
    pub(super) async fn call_all(
        &self,
        node: &Node,
        calls: &[&Call],
        wait: Duration,
        delivery: Delivery,
    ) -> Result<Vec<Option<Reply>>, Abort> {
        let (controller, channel) = self.channel();
        let target = Target {
            id: &node.plan.id,
            address: node.address(),
            slowdown: node.answer_slowdown(),
            shared: self.shared.is_some(),
        };
        let output = controller.run(&channel.request(target, calls, wait, delivery)).await?;
        parse_replies(&output, calls.len())
            .map_err(|cause| controller.broken(&format!("reach {}", node.plan.name), cause))
    }

    pub(super) async fn call(
        &self,
        node: &Node,
        call: &Call,
        wait: Duration,
        delivery: Delivery,
    ) -> Result<Option<Reply>, Abort> {
        Ok(self.call_all(node, &[call], wait, delivery).await?.pop().flatten())
    }

    /// The service's state, if it is stopped and has no process left that could answer.
    pub(super) async fn stopped_for_good(&self, node: &Node) -> Result<Option<String>, Abort> {
        let facts = node.survey(Scope::Service).await?;
        let processes = if node.plan.platform.is_wine() { Ok(Vec::new()) } else { facts.processes };
        let (Ok(service), Ok(processes)) = (facts.service, processes) else { return Ok(None) };
        let stopped = ["inactive", "failed"].contains(&service.active.as_str())
            && !processes.iter().any(|process| process.in_service);
        Ok(stopped.then_some(service.active))
    }

    pub(super) fn why_not_asked(&self, node: &Node) -> Option<&'static str> {
        match self.controller() {
            None => Some("this cell has no controller to ask through"),
            Some(_) => (!node.is_agent()).then_some("a controller is not asked; its agents are"),
        }
    }

    /// Waits until the controller serves, and says why if it does not.
    pub(super) async fn why_not_serving(&self) -> Result<Option<String>, Abort> {
        let (controller, channel) = self.channel();
        let ready = agent::command(&channel.ready, &controller.plan.id).timeout(self.cell.timeouts.answer);
        let why = match self.stopped_for_good(controller).await? {
            Some(state) => Some(format!("its service is {state}")),
            None => Some(controller.run(&ready).await?)
                .filter(|output| !output.succeeded())
                .map(|output| output.describe_failure()),
        };
        if why.is_some() {
            controller.rule_out_starvation("the controller to serve").await?;
        }
        Ok(why)
    }

    pub(super) async fn ask_version(&self, node: &Node) -> Result<Answer, Abort> {
        if let Some(why) = self.why_not_asked(node) {
            return Ok(Answer::NotAsked(why));
        }
        let timed_out =
            || Answer::Silent(format!("no answer: timed out after {} s", self.cell.timeouts.answer.as_secs()));
        if let Some(answer) = self.await_answer(node).await? {
            return Ok(answer);
        }
        let Err(starved) = node.rule_out_starvation("an answer").await else { return Ok(timed_out()) };
        // More waiting can prove that the agent is silent. An answer that comes now is late, and never passes.
        for _ in 0..SECOND_LOOKS {
            match self.await_answer(node).await? {
                Some(Answer::Silent(why)) => return Ok(Answer::Silent(why)),
                Some(_) => break,
                None if node.rule_out_starvation("an answer").await.is_ok() => return Ok(timed_out()),
                None => {}
            }
        }
        Err(starved)
    }

    /// `None` if the deadline passed while the service had not stopped.
    async fn await_answer(&self, node: &Node) -> Result<Option<Answer>, Abort> {
        let (limit, started) = (self.cell.timeouts.answer, Instant::now());
        let is_stopped = |state| Answer::Silent(format!("no answer: its service is {state}"));
        loop {
            let asked = self.call(
                node,
                &self.channel().1.version,
                (PATIENCE * node.answer_slowdown()).min(limit),
                Delivery::UntilAnswered,
            );
            // A stopped service is still asked for a while: the verdict rests on the channel, not on systemd.
            let stopped = async {
                tokio::time::sleep(WHILE_STOPPED * node.slowdown).await;
                match self.stopped_for_good(node).await? {
                    Some(state) => Ok::<_, Abort>(state),
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                reply = asked => if let Some(reply) = reply? { return Ok(Some(Answer::Given(reply))) },
                state = stopped => return Ok(Some(is_stopped(state?))),
            }
            if started.elapsed() >= limit {
                return Ok(self.stopped_for_good(node).await?.map(is_stopped));
            }
        }
    }

    /// `None` for a node that no controller knows.
    pub(super) async fn trusted_key(&self, node: &Node) -> Result<Option<Probe<String>>, Abort> {
        if self.why_not_asked(node).is_some() {
            return Ok(None);
        }
        let (controller, channel) = self.channel();
        let output = controller.run(&agent::command(&channel.trusted_key, &node.plan.id)).await?;
        Ok(Some(if output.succeeded() {
            Ok(output.stdout.trim().into())
        } else {
            Err(format!("cannot read the trusted key: {}", output.describe_failure()))
        }))
    }

    pub(super) async fn list_loaded(&self, node: &Node, loader: &Loader) -> Result<Loaded, Abort> {
        let _core = self.core().await;
        let calls: Vec<_> = loader.lists.values().filter_map(|list| list.call.as_ref()).collect();
        let mut replies = match calls.is_empty() {
            true => Vec::new().into_iter(),
            false => self.call_all(node, &calls, self.cell.timeouts.answer, Delivery::Once).await?.into_iter(),
        };
        let mut inventory = Inventory::new();
        for (kind, list) in &loader.lists {
            let names = match &list.run {
                None if list.call.is_none() => BTreeSet::new(),
                Some(script) => match node.run(&node.own_command(script)).await? {
                    output if output.succeeded() => output.stdout.lines().map(Into::into).collect(),
                    output => {
                        return Ok(Loaded::Unknown(format!("cannot list its {kind}: {}", output.describe_failure())));
                    }
                },
                None => match replies.next().flatten() {
                    Some(Reply { success: true, value: serde_json::Value::Array(names) }) => {
                        names.iter().map(as_text).collect()
                    }
                    Some(reply) => {
                        return Ok(Loaded::Refused(format!("it cannot list its {kind}: {}", as_text(&reply.value))));
                    }
                    None => {
                        node.rule_out_starvation(&format!("the list of {kind}")).await?;
                        return Ok(Loaded::Refused(format!("timed out: it did not list its {kind}")));
                    }
                },
            };
            inventory.insert(kind.clone(), names);
        }
        for (kind, list) in loader.lists.iter().filter(|(_, list)| list.call.is_none() && list.run.is_none()) {
            let children = list.parents_of.iter().flat_map(|other| &inventory[other]);
            inventory[kind] = children.filter_map(|name| Some(name.split_once('.')?.0.into())).collect();
        }
        Ok(Loaded::Listed(inventory))
    }
}
