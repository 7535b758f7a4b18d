//! A planned step, and each kind of action that one can have.

use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use crate::agent::{Call, Via};
use crate::packages::Release;
use crate::platform::{Codes, Platform};
use crate::scenario::{CheckId, Effect, Expect, Fault, Kill, Reboot, ServiceState};
use crate::transport::Upload;
use crate::tree::Root;
use crate::yaml::{Located, Place};

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) place: Place,
    /// Indices into the cell's nodes.
    pub(crate) nodes: Vec<usize>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) action: Action,
    pub(crate) expect: Option<Box<Expect>>,
    /// It runs at the same time as the step before it.
    pub(crate) with_previous: bool,
    /// Any check that fails in it ends the cell.
    pub(crate) is_gate: bool,
    /// A snapshot may stand in for it.
    pub(crate) is_cached: bool,
    pub(crate) part: Part,
    pub(crate) recall: Option<Recall>,
}

/// A step with `as_before` runs twice. The number pairs its two runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recall {
    Before(usize),
    After(usize),
}

/// Where a step of a trial comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Scenario,
    /// The trial's `before`. If it fails, there is nothing to try.
    Circumstance,
    /// The scenario's upgrade that the trial is about.
    Hop,
    /// The trial's `during` and `after`.
    Trial,
}

impl Step {
    pub(crate) fn new(name: String, action: Action, nodes: Vec<usize>, place: &Place) -> Self {
        let place = place.clone();
        Self {
            name,
            place,
            nodes,
            timeout: None,
            action,
            expect: None,
            with_previous: false,
            is_gate: false,
            is_cached: false,
            part: Part::Scenario,
            recall: None,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Action {
    Install {
        release: Release,
        /// In place of the package manager.
        script: Option<Script>,
    },
    /// Installs a node's own `packages`, or starts the server of releases.
    Equip,
    /// Lets its nodes reach one another by ssh.
    Connect {
        inventory: String,
    },
    /// Of a container that is not enrolled yet. Its processes and keys are lost, as they are in a snapshot.
    Restart,
    /// Starts the service, has the controller trust the node, and waits until it answers.
    Enrol,
    /// Records what a later `check` step compares with. An upgrade takes its own.
    Baseline,
    Upgrade {
        to: Release,
        via: Box<Via>,
        manner: Manner,
        /// The checks that a later step judges.
        deferred: Vec<CheckId>,
        /// The node on which the via runs, if that is another one.
        sender: Option<usize>,
        /// The release of the operating system that the node is upgraded to as well.
        system: Option<Box<Platform>>,
    },
    Remove {
        purges: bool,
    },
    RestartService,
    /// A container is shut down and started again, and a machine is rebooted.
    RestartNode,
    Service(ServiceState),
    /// `None` stands for the cell's usual time.
    Soak(Option<Duration>),
    /// With the node of this index.
    Compare(usize),
    Software(Box<Software>),
    /// Puts an application's files on the node that serves them.
    Deliver(Application),
    Apply(Application),
    /// Ends a cell in which a tree was applied on the controller's own machine.
    ConfirmController,
    Kill {
        script: String,
        kill: Kill,
    },
    /// A script that runs once on the harness's own machine, for all the step's nodes.
    OnHost(String),
    Probe(Probe),
    Wait(Probe),
    Put(Vec<Upload>),
    Check(Vec<CheckId>),
    Fault(Fault),
    Reboot(Reboot),
}

/// What the package manager is to do with a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Upgrade,
    Reinstall,
    /// This and the next are judged against the node as it was before the last upgrade.
    RollBack,
    Recover,
}

impl Action {
    pub(crate) fn release(&self) -> Option<&Release> {
        match self {
            Self::Install { release, .. } | Self::Upgrade { to: release, .. } => Some(release),
            _ => None,
        }
    }

    pub(crate) fn new_system(&self) -> Option<&Platform> {
        if let Self::Upgrade { system, .. } = self { system.as_deref() } else { None }
    }

    /// Whether it is a part of an `apply` step that leads up to the step's own application.
    pub(super) fn only_prepares(&self) -> bool {
        matches!(self, Self::Deliver(_) | Self::Apply(Application { is_previous: true, .. }))
    }

    /// Whether it ends with a new boot, and the health checks.
    pub(super) fn boots(&self) -> bool {
        matches!(
            self,
            Self::Reboot(_) | Self::RestartNode | Self::Fault(Fault { effect: Effect::CutPower, at: None, .. })
        )
    }

    pub(super) fn needs_enrolment(&self) -> bool {
        match self {
            Self::Baseline | Self::Upgrade { .. } | Self::Check(_) | Self::ConfirmController => true,
            Self::Remove { .. } | Self::RestartService | Self::Service(_) | Self::Soak(_) | Self::Compare(_) => true,
            Self::Probe(probe) | Self::Wait(probe) => matches!(probe, Probe::Remote(_)),
            Self::Deliver(application) | Self::Apply(application) => !application.masterless,
            Self::Install { .. }
            | Self::Equip
            | Self::Connect { .. }
            | Self::Restart
            | Self::Enrol
            | Self::Kill { .. }
            | Self::Put(_)
            | Self::Reboot(_)
            | Self::RestartNode
            | Self::OnHost(_) => false,
            Self::Fault(fault) => fault.effect.is_on_controller(),
            Self::Software(software) => software.is_by_channel,
        }
    }
}

/// A package that is not the agent's.
#[derive(Debug, Clone)]
pub(crate) struct Software {
    pub(crate) package: String,
    pub(crate) release: Release,
    pub(crate) via: Via,
    pub(super) is_by_channel: bool,
    pub(crate) arguments: Vec<String>,
    pub(crate) codes: Codes,
}

#[derive(Debug, Clone)]
pub(crate) struct Script {
    pub(crate) text: String,
    pub(crate) args: Vec<String>,
}

/// One revision of a tree, and how to apply it.
#[derive(Debug, Clone)]
pub(crate) struct Application {
    pub(crate) tree: Delivery,
    /// Also without roots, so that the data of an earlier application is taken away.
    pub(crate) pillar: Option<Delivery>,
    pub(crate) states: Vec<String>,
    pub(crate) options: IndexMap<String, Value>,
    pub(crate) masterless: bool,
    pub(crate) idempotent: bool,
    pub(crate) is_previous: bool,
    /// It is the scenario's `tree`: a failed state does not end the cell, and each hop applies it again.
    pub(crate) is_under_test: bool,
}

impl Application {
    /// The same with its files below another folder.
    pub(crate) fn moved_below(&self, folder: &str) -> Self {
        let moved = |delivery: &Delivery| Delivery { to: format!("{folder}{}", delivery.to), ..delivery.clone() };
        Self { tree: moved(&self.tree), pillar: self.pillar.as_ref().map(moved), ..self.clone() }
    }

    pub(crate) fn deliveries(&self) -> impl Iterator<Item = &Delivery> {
        [&self.tree].into_iter().chain(&self.pillar)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Delivery {
    pub(crate) roots: Vec<Located<Root>>,
    /// A folder on the node.
    pub(crate) to: String,
}

/// Something whose result `expect` can look at.
#[derive(Debug, Clone)]
pub(crate) enum Probe {
    Run(String),
    PowerShell(String),
    Remote(Call),
    /// Only the node's files, services and packages.
    Look,
}
