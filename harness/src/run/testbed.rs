//! The nodes of one cell, and the dispatch of a step to them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use futures_util::future::join_all;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use super::node::Node;
use super::reboot::BOOTS_AGAIN;
use super::shared::Shared;
use super::supplies::Artifacts;
use super::timeline::Timeline;
use super::{Abort, Runner};
use crate::agent::Channel;
use crate::cache::Claim;
use crate::cores::{Core, Cores};
use crate::event::Event;
use crate::plan::{Action, Cell, Step};
use crate::platform::facts::Subject;
use crate::platform::linux;
use crate::results::{Applied, CheckResult, Diagnosis, Difference, Status, Verdict};
use crate::scenario::{CheckId, Effect};

pub(super) struct Testbed<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) cell: &'a Cell,
    /// `None` for a shared controller, whose progress belongs to no cell.
    pub(super) title: Option<String>,
    /// Its place in the order of the run.
    pub(super) position: usize,
    pub(super) group: String,
    pub(super) supplies: &'a Artifacts,
    pub(super) nodes: Vec<Arc<Node>>,
    pub(super) is_up: bool,
    /// A controller that other cells use too.
    pub(super) shared: Option<Arc<Shared>>,
    pub(super) has_joined: OnceCell<()>,
    /// The snapshots that this cell is to make, by their keys.
    pub(super) claims: Mutex<HashMap<String, Claim>>,
    pub(super) timeline: Timeline,
    /// Faults that lift themselves after a time.
    pub(super) lifts: Mutex<JoinSet<Result<(), Abort>>>,
}

/// What one step found.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) checks: Vec<CheckResult>,
    pub(super) diagnoses: Vec<Diagnosis>,
    pub(super) differences: Vec<Difference>,
    pub(super) applied: Vec<Applied>,
    /// Later steps would mean nothing.
    pub(super) ends_cell: bool,
}

impl Findings {
    pub(super) fn of_step(step: &Step, node: &Node, verdicts: impl IntoIterator<Item = Verdict>) -> Self {
        let id = format!("{}{}", CheckId::STEP, step.name);
        let result =
            |verdict: Verdict| CheckResult::new(id.clone(), &node.plan.name, &step.name, verdict.at(&step.place));
        Self { checks: verdicts.into_iter().map(result).collect(), ..Self::default() }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.checks.extend(other.checks);
        self.diagnoses.extend(other.diagnoses);
        self.differences.extend(other.differences);
        self.applied.extend(other.applied);
        self.ends_cell |= other.ends_cell;
    }
}

/// Turns failures into errors, once the testbed is known to have caused them.
pub(super) fn excuse(checks: &mut [CheckResult], why: &str) {
    for check in checks.iter_mut().filter(|check| check.verdict.status == Status::Failed) {
        (check.verdict.status, check.verdict.reason) = (Status::Error, Some(why.into()));
    }
}

impl<'a> Testbed<'a> {
    pub(super) fn new(
        runner: &'a Runner<'a>,
        cell: &'a Cell,
        supplies: &'a Artifacts,
        title: Option<String>,
        position: usize,
        group: String,
    ) -> Self {
        let (claims, lifts) = Default::default();
        Self {
            runner,
            cell,
            title,
            position,
            group,
            supplies,
            nodes: Vec::new(),
            is_up: false,
            shared: None,
            has_joined: OnceCell::new(),
            claims,
            timeline: Timeline::start(),
            lifts,
        }
    }

    pub(super) fn controller(&self) -> Option<&Node> {
        self.cell.controller().map(|index| self.nodes[index].as_ref())
    }

    /// The controller and the way to its agents.
    pub(super) fn channel(&self) -> (&Node, &Channel) {
        self.controller().zip(self.cell.agent.channel.as_ref()).expect("planning gives a controller to what needs one")
    }

    /// The nodes on one machine.
    pub(super) fn with_twin(&self, node: &Node) -> impl Iterator<Item = &Node> {
        node.plan.with_twin(node.index).map(|index| self.nodes[index].as_ref())
    }

    pub(super) async fn mark_logs(&self, node: &Node) -> Result<(), Abort> {
        self.mark_logs_for(node, &node.subject()).await
    }

    /// `subject` is about to be installed. A machine has one set of marks, so both its roles' logs are marked together.
    pub(super) async fn mark_logs_for(&self, node: &Node, subject: &Subject) -> Result<(), Abort> {
        if !node.os().is_linux() {
            return node.mark_from_outside(subject).await;
        }
        let logs: Vec<_> = self.with_twin(node).flat_map(|node| node.role.logs.clone()).collect();
        node.must("mark the end of the logs", &linux::mark_logs(&logs)).await?;
        node.persist().await
    }

    pub(super) fn announce(&self, phase: &str) {
        self.timeline.enter(phase);
        if let Some(cell) = self.title.clone() {
            self.runner.events.send(Event::Phase { cell, phase: phase.into() });
        }
    }

    pub(super) async fn core(&self) -> Core<'_> {
        let asked = Instant::now();
        let core = self.runner.store.builds.cores.acquire(Cores::BUILD + 1 + self.position).await;
        self.timeline.note_wait(asked.elapsed());
        core
    }

    /// Runs a step on all its nodes at once. What was found is kept even if the testbed then broke.
    pub(super) async fn step(&self, step: &Step) -> (Findings, Result<(), Abort>) {
        let nodes = || {
            step.nodes.iter().map(|index| &self.nodes[*index]).filter(|node| node.is_agent() || self.shared.is_none())
        };
        if nodes().any(|node| self.recall(step, node).is_none()) {
            self.announce(&step.name);
        }
        let (mut findings, mut outcome) =
            (Findings::default(), self.nodes[0].transcript.note(&format!("== {}", step.name)));
        for (node, result) in nodes().zip(join_all(nodes().map(|node| Box::pin(self.step_on(step, node)))).await) {
            match result {
                Ok(found) => findings.add(found),
                Err(Abort::Step(verdict)) => {
                    findings.add(Findings { ends_cell: true, ..Findings::of_step(step, node, [*verdict]) })
                }
                Err(stop) => outcome = Err(stop),
            }
        }
        // Without its relay an agent is silent through no fault of its own.
        if let Some(why) = self.nodes.iter().flat_map(|node| &node.relays).find_map(|relay| relay.why_down())
            && !findings.checks.iter().any(|check| check.verdict.expected.as_deref() == Some(BOOTS_AGAIN))
        {
            excuse(&mut findings.checks, "the relay to the controller was lost");
            outcome = outcome
                .and(Err(Abort::Testbed(format!("the relay between a machine and its controller has ended: {why}"))));
        }
        let is_unhealthy = |check: &CheckResult| matches!(check.verdict.status, Status::Failed | Status::Error);
        findings.ends_cell |= step.is_gate && findings.checks.iter().any(is_unhealthy);
        let mut lifts = self.lifts.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(lifted) = lifts.try_join_next() {
            outcome = outcome
                .and(lifted.unwrap_or_else(|cause| Err(Abort::Testbed(format!("cannot lift a fault: {cause}")))));
        }
        (findings, outcome)
    }

    async fn step_on(&self, step: &Step, node: &Arc<Node>) -> Result<Findings, Abort> {
        if let Some(findings) = self.recall(step, node) {
            return Ok(findings);
        }
        match &step.action {
            Action::Restart => self.restart(node).await?,
            Action::Install { release, script } => self.install(node, release, script.as_ref(), step.timeout).await?,
            Action::Deliver(application) => self.deliver(node, application).await?,
            Action::Apply(application) => return self.apply(step, node, application).await,
            Action::Enrol => self.enrol(node).await?,
            Action::Baseline => self.take_baseline(node).await?,
            Action::Put(files) => node.put(files).await?,
            Action::Fault(fault) if fault.at.is_some() => node.history().armed.push(fault.clone()),
            Action::Fault(fault) if fault.effect == Effect::CutPower => {
                self.cycle_power(node).await?;
                return self.examine_after_boot(step, node).await;
            }
            Action::Reboot(when) => return self.reboot(step, node, *when).await,
            Action::Fault(fault) => self.inflict(node, fault).await?,
            Action::Upgrade { to, via } => return self.upgrade(step, node, to, via).await,
            Action::Software(software) => return self.install_software(step, node, software).await,
            Action::Check(ids) => return self.examine(step, node, ids, None, None).await,
            Action::Kill { script, kill } => return self.kill_at_each_point(step, node, script, kill).await,
            Action::Probe(probe) => return self.probe(step, node, probe).await,
            Action::Wait(probe) => return self.wait(step, node, probe).await,
        }
        Ok(Findings::default())
    }
}
