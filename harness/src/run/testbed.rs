//! The nodes of one cell, and the dispatch of a step to them.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::join_all;
use tokio::task::JoinSet;

use super::node::Node;
use super::supplies::Supplies;
use super::transcript::Transcript;
use super::{Runner, Stop};
use crate::backend::NodeSpec;
use crate::cores::{Core, Cores};
use crate::event::Event;
use crate::plan::{Action, Cell, Step};
use crate::platform::linux;
use crate::results::{CheckResult, Diagnosis, Verdict};
use crate::scenario::CheckId;

pub(super) struct Testbed<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) cell: &'a Cell,
    pub(super) title: String,
    /// Its place in the plan.
    pub(super) position: usize,
    pub(super) group: String,
    pub(super) supplies: &'a Supplies,
    pub(super) nodes: Vec<Arc<Node>>,
    /// Faults that lift themselves after a time.
    pub(super) lifts: Mutex<JoinSet<Result<(), Stop>>>,
}

/// What one step found.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) checks: Vec<CheckResult>,
    pub(super) diagnoses: Vec<Diagnosis>,
    /// Later steps would mean nothing.
    pub(super) ends_cell: bool,
}

impl Findings {
    pub(super) fn of_step(step: &Step, node: &Node, verdicts: impl IntoIterator<Item = Verdict>) -> Self {
        let result = |verdict: Verdict| CheckResult {
            id: format!("{}{}", CheckId::STEP, step.name),
            node: node.plan.name.clone(),
            step: step.name.clone(),
            verdict: verdict.at(&step.place),
            hop: None,
            known: None,
        };
        Self { checks: verdicts.into_iter().map(result).collect(), ..Self::default() }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.checks.extend(other.checks);
        self.diagnoses.extend(other.diagnoses);
        self.ends_cell |= other.ends_cell;
    }
}

impl Testbed<'_> {
    pub(super) fn controller(&self) -> &Node {
        &self.nodes[Cell::CONTROLLER]
    }

    pub(super) fn announce(&self, phase: &str) {
        self.runner.events.send(Event::Phase { cell: self.title.clone(), phase: self.runner.secrets.mask(phase) });
    }

    pub(super) async fn core(&self) -> Core<'_> {
        self.runner.store.workshop.cores.acquire(Cores::BUILD + 1 + self.position).await
    }

    pub(super) async fn boot(&mut self, transcript: &Arc<Transcript>) -> Result<(), Stop> {
        self.announce("boot");
        let (backend, agent) = (&self.runner.backend, &self.cell.agent);
        let core = self.core().await;
        backend.create_group(&self.group).await?;
        let nodes = join_all(self.cell.nodes.iter().enumerate().map(async |(index, plan)| {
            let ((image, manager), role) = (&self.supplies.images[index], agent.role(plan.role).clone());
            let spec = NodeSpec { name: plan.name.clone(), image: image.id.clone(), in_memory: role.in_memory.clone() };
            let handle = backend.create_node(&self.group, &spec).await?;
            let (transport, transcript) = (backend.transport(&handle), transcript.clone());
            let node = Node {
                index,
                plan: plan.clone(),
                role,
                manager: *manager,
                handle,
                transport,
                transcript,
                history: Mutex::default(),
            };
            let files = agent.uploads().map_err(|cause| node.broken("read the agent definition's files", cause))?;
            node.put(&[linux::scripts(*manager), files].concat()).await?;
            node.must("boot systemd", &linux::await_boot()).await?;
            Ok(Arc::new(node))
        }));
        let nodes = nodes.await.into_iter().collect::<Result<_, Stop>>()?;
        drop(core);
        self.nodes = nodes;
        Ok(())
    }

    /// Runs a step on all its nodes at once. What was found is kept even if the testbed then broke.
    pub(super) async fn step(&self, step: &Step) -> (Findings, Result<(), Stop>) {
        self.announce(&step.name);
        let (mut findings, mut outcome) =
            (Findings::default(), self.controller().transcript.note(&format!("== {}", step.name)));
        let nodes = || step.nodes.iter().map(|index| &self.nodes[*index]);
        for (node, result) in nodes().zip(join_all(nodes().map(|node| Box::pin(self.step_on(step, node)))).await) {
            match result {
                Ok(found) => findings.add(found),
                Err(Stop::Step(verdict)) => {
                    findings.add(Findings { ends_cell: true, ..Findings::of_step(step, node, [*verdict]) })
                }
                Err(stop) => outcome = Err(stop),
            }
        }
        let mut lifts = self.lifts.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(lifted) = lifts.try_join_next() {
            outcome =
                outcome.and(lifted.unwrap_or_else(|cause| Err(Stop::Testbed(format!("cannot lift a fault: {cause}")))));
        }
        (findings, outcome)
    }

    async fn step_on(&self, step: &Step, node: &Arc<Node>) -> Result<Findings, Stop> {
        match &step.action {
            Action::Install(release) => self.install(node, release, step.timeout).await?,
            Action::Enrol => self.enrol(node).await?,
            Action::Baseline => self.take_baseline(node).await?,
            Action::Put(files) => node.put(files).await?,
            Action::Fault(fault) if fault.at.is_some() => node.history().armed.push(fault.clone()),
            Action::Fault(fault) => self.inflict(node, fault).await?,
            Action::Upgrade { to, via } => return self.upgrade(step, node, to, via).await,
            Action::Check(ids) => return self.examine(step, node, ids, None, None).await,
            Action::Probe(probe) => return self.probe(step, node, probe).await,
            Action::Wait(probe) => return self.wait(step, node, probe).await,
        }
        Ok(Findings::default())
    }
}
