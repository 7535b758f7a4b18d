//! The one form that is executed: nodes, and steps on them.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use super::Want;
use crate::agent::{Call, Definition, RoleName, Timeouts, Via};
use crate::packages::Release;
use crate::platform::Platform;
use crate::scenario::{CheckId, Checks, Expect, Fault, KnownFailure};
use crate::transport::Upload;
use crate::yaml::{Located, Place};

#[derive(Debug, Clone)]
pub(crate) struct Cell {
    pub(crate) id: String,
    /// Each axis as written, with `from` and `to` for a path.
    pub(crate) axes: IndexMap<String, String>,
    /// The versions that the path stands for.
    pub(crate) path: Vec<Release>,
    pub(crate) agent: Arc<Definition>,
    /// The controller is the first.
    pub(crate) nodes: Vec<NodePlan>,
    pub(crate) steps: Vec<Step>,
    pub(crate) checks: Checks,
    pub(crate) known: Vec<Located<KnownFailure>>,
    pub(crate) timeouts: Timeouts,
    /// Why it cannot run.
    pub(crate) skip: Option<String>,
    /// What it asked of the lists of releases.
    pub(crate) wants: Vec<Want>,
}

impl Cell {
    pub(crate) const CONTROLLER: usize = 0;

    /// Each release that a node gets, in order.
    pub(crate) fn releases_of(&self, node: usize) -> impl Iterator<Item = &Release> {
        self.steps.iter().filter(move |step| step.nodes.contains(&node)).filter_map(|step| match &step.action {
            Action::Install(release) | Action::Upgrade { to: release, .. } => Some(release),
            _ => None,
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct NodePlan {
    pub(crate) name: String,
    pub(crate) id: String,
    pub(crate) role: RoleName,
    pub(crate) platform: Platform,
    pub(crate) config: IndexMap<String, Value>,
}

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) place: Place,
    /// Indices into the cell's nodes.
    pub(crate) nodes: Vec<usize>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) action: Action,
    pub(crate) expect: Option<Expect>,
}

#[derive(Debug, Clone)]
pub(crate) enum Action {
    Install(Release),
    /// Starts the service, has the controller trust the node, and waits until it answers.
    Enrol,
    /// Records what a later `check` step compares with. An upgrade takes its own.
    Baseline,
    Upgrade {
        to: Release,
        via: Box<Via>,
    },
    Probe(Probe),
    Wait(Probe),
    Put(Vec<Upload>),
    Check(Vec<CheckId>),
    Fault(Fault),
}

/// Something whose result `expect` can look at.
#[derive(Debug, Clone)]
pub(crate) enum Probe {
    Run(String),
    Remote(Call),
    /// Only the node's files, services and packages.
    Look,
}
