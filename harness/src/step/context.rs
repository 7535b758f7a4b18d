//! What a step may touch.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::task::JoinSet;

use super::findings::Findings;
use super::sending::Sending;
use crate::check;
use crate::cores::Core;
use crate::event::{Phase, Stage, Waiting};
use crate::node::Node;
use crate::outcome::{Abort, Aftermath};
use crate::plan::{Action, Cell, Part, Step};
use crate::platform::facts::Probe;
use crate::results::{CheckResult, Verdict};
use crate::scenario::CheckId;
use crate::testbed::Testbed;
use crate::testbed::snapshot::Claims;

/// What the steps of one cell share.
pub(crate) struct Steps<'a> {
    pub(crate) testbed: &'a Testbed<'a>,
    pub(crate) findings: &'a Findings,
    pub(super) claims: Claims,
    /// Faults that lift themselves after a time.
    pub(super) lifts: Mutex<JoinSet<Result<(), Abort>>>,
    /// The names and checksums of the files that were last put on the server of releases.
    pub(super) published: tokio::sync::Mutex<Vec<(String, String)>>,
}

impl<'a> Steps<'a> {
    pub(crate) fn new(testbed: &'a Testbed<'a>, findings: &'a Findings, claims: Claims) -> Self {
        Self { testbed, findings, claims, lifts: Mutex::default(), published: Default::default() }
    }
}

/// What the nodes of one step share.
#[derive(Default)]
pub(super) struct Progress {
    /// Its position among the cell's steps.
    pub(super) index: usize,
    pub(super) aftermath: Mutex<Aftermath>,
    pub(super) core: tokio::sync::Mutex<Weak<Core>>,
    pub(super) ssh_key: tokio::sync::OnceCell<String>,
    pub(super) sending: Sending,
}

/// One step on one node.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) testbed: &'a Testbed<'a>,
    pub(super) cell: &'a Cell,
    pub(super) step: &'a Step,
    pub(super) node: &'a Arc<Node>,
    pub(super) steps: &'a Steps<'a>,
    pub(super) progress: &'a Progress,
}

impl<'a> Context<'a> {
    /// The same step on another node.
    pub(super) fn on(self, node: &'a Arc<Node>) -> Self {
        Self { node, ..self }
    }

    pub(super) fn enter(self, stage: Stage) {
        let (phase, nodes) = (Phase::Step(self.step.name.clone(), Some(stage)), vec![self.node.plan.name.clone()]);
        self.testbed.timeline.enter(phase, nodes, Some((self.progress.index + 1, self.cell.steps.len())));
    }

    /// Tells the user what this node waits for, until the result is dropped.
    pub(super) fn waiting(self, what: &str) -> Option<Waiting> {
        self.testbed.timeline.waiting(format!("{what} on {}", self.node.plan.name))
    }

    /// One core for all the step's nodes, for work in which one node may wait for another.
    pub(super) async fn shared_core(self) -> Arc<Core> {
        let mut held = self.progress.core.lock().await;
        let core = match held.upgrade() {
            Some(core) => core,
            None => Arc::new(self.testbed.core().await),
        };
        *held = Arc::downgrade(&core);
        core
    }

    /// The names of all the step's nodes.
    pub(super) fn names(self) -> Vec<&'a str> {
        self.step.nodes.iter().map(|node| self.cell.nodes[*node].name.as_str()).collect()
    }

    /// The checks that this step leaves to a later one.
    pub(super) fn deferred(self) -> &'a [CheckId] {
        if let Action::Upgrade { deferred, .. } = &self.step.action { deferred } else { &[] }
    }

    /// For a step that finds nothing to act on. That skips a trial, and is a failure of any other cell.
    pub(super) fn does_not_apply(self, why: &str) -> Abort {
        match self.step.part {
            Part::Circumstance | Part::Trial => Abort::Inapplicable(why.into()),
            Part::Scenario | Part::Hop => Verdict::failed("absent", "the step has something to act on", why).into(),
        }
    }

    pub(super) fn result(self, id: impl ToString, verdict: Verdict) -> CheckResult {
        CheckResult::new(id.to_string(), &self.node.plan.name, &self.step.name, verdict)
    }

    pub(super) fn record_check(self, check: CheckResult) {
        self.steps.findings.lock().steps[self.progress.index].checks.push(check);
    }

    pub(super) fn record_unless_off(self, id: CheckId, verdict: Probe<Verdict>) {
        let is_off = self.cell.checks.off.contains(&id);
        let verdict = if is_off { check::switched_off() } else { verdict.unwrap_or_else(Verdict::error) };
        self.record_check(self.result(id, verdict));
    }

    /// Records verdicts on the step itself.
    pub(super) fn record(self, verdicts: impl IntoIterator<Item = Verdict>) {
        for verdict in verdicts {
            self.record_check(
                self.result(format!("{}{}", CheckId::STEP, self.step.name), verdict.at(&self.step.place)),
            );
        }
    }

    /// Says what the step leaves for later ones. The gravest of its nodes' reports counts.
    pub(super) fn leaves(self, aftermath: Aftermath) {
        let mut gravest = self.progress.aftermath.lock().unwrap_or_else(PoisonError::into_inner);
        *gravest = aftermath.max(*gravest);
    }
}
