//! The one form that is executed: nodes, and steps on them.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Action, Application, Software, Step, Want};
use crate::agent::{Definition, PackageNames, RELEASE_SERVER, RoleName, Timeouts};
use crate::backend::{Kind, NodeSpec, Origin};
use crate::command::Os;
use crate::packages::{Listing, Release, Source, Wheels};
use crate::platform::{Format, Platform, linux};
use crate::scenario::{Checks, Host, KnownFailure, Memory, Network, Port};
use crate::tree::Root;
use crate::yaml::{InputError, Located, Place};

#[derive(Debug, Clone)]
pub(crate) struct Cell {
    pub(crate) id: String,
    pub(crate) place: Place,
    /// Each axis as written, with `from` and `to` for a path.
    pub(crate) axes: IndexMap<String, String>,
    /// The versions that the path stands for.
    pub(crate) path: Vec<Release>,
    pub(crate) agent: Arc<Definition>,
    /// A controller is the first.
    pub(crate) nodes: Vec<NodePlan>,
    pub(crate) steps: Vec<Step>,
    pub(crate) network: Network,
    /// What nodes can install beside the agent.
    pub(crate) packages: Option<PackageNames>,
    pub(crate) wheels: Wheels,
    pub(crate) checks: Checks,
    pub(crate) known: Vec<Located<KnownFailure>>,
    pub(crate) timeouts: Timeouts,
    /// How many times as long as usual its nodes may take. The time-outs are already that long.
    pub(crate) slowdown: u32,
    /// It has only some of its steps, so a declared failure need not happen.
    pub(crate) is_excerpt: bool,
    /// Its containers keep no folder in memory, sync what they install, and do not restart before enrolment.
    pub(crate) is_faithful: bool,
    pub(crate) trial: Option<Trial>,
    pub(crate) skip: Option<Skip>,
    pub(crate) warnings: Vec<InputError>,
    /// What it asked of the lists of releases.
    pub(crate) wants: Vec<Want>,
}

/// What a cell with the axis `trial` is for.
#[derive(Debug, Clone)]
pub(crate) struct Trial {
    pub(crate) name: String,
    pub(crate) description: String,
    /// Its own steps come last, and other such trials may run theirs on the same nodes.
    pub(crate) is_shared: bool,
    pub(crate) has_control: bool,
    /// What any trial may install. All are served the same, so that they start from the same snapshot.
    pub(crate) served: Vec<PackageNames>,
}

/// Why a cell does not run.
#[derive(Debug, Clone)]
pub(crate) struct Skip {
    pub(crate) reason: String,
    /// It would test nothing, so no run is the poorer for leaving it out.
    pub(crate) is_pointless: bool,
}

impl Cell {
    pub(crate) fn controller(&self) -> Option<usize> {
        self.nodes.iter().position(|node| node.role == RoleName::Controller)
    }

    pub(crate) fn has_several_controllers(&self) -> bool {
        self.nodes.iter().filter(|node| node.role == RoleName::Controller).count() > 1
    }

    /// The nodes that have a machine of their own.
    pub(crate) fn machines(&self) -> impl Iterator<Item = (usize, &NodePlan)> {
        self.nodes.iter().enumerate().filter(|(index, node)| node.machine(*index) == *index)
    }

    pub(crate) fn backends(&self) -> BTreeSet<Kind> {
        self.nodes.iter().map(|node| node.backend).collect()
    }

    /// Whether the node reaches a controller in a container from another backend.
    pub(crate) fn is_relayed(&self, node: &NodePlan) -> bool {
        self.controller().is_some_and(|controller| self.nodes[controller].backend != node.backend)
    }

    /// A borrowed machine keeps its network and its repositories.
    pub(crate) fn is_sealed(&self, node: &NodePlan) -> bool {
        self.network == Network::Sealed && !node.backend.is_borrowed()
    }

    pub(crate) fn slowed_by(mut self, slowdown: u32) -> Self {
        let Timeouts { upgrade, answer, settle, rest, .. } = &mut self.timeouts;
        let of_steps = self.steps.iter_mut().flat_map(|step| &mut step.timeout);
        [upgrade, answer, settle, rest].into_iter().chain(of_steps).for_each(|limit| *limit *= slowdown);
        Self { slowdown, ..self }
    }

    /// Each release that a machine gets, in order.
    pub(crate) fn releases_of(&self, machine: usize) -> impl Iterator<Item = &Release> {
        self.steps.iter().filter(move |step| step.nodes.contains(&machine)).filter_map(|step| step.action.release())
    }

    /// The agent's packages for all the roles of a machine.
    pub(crate) fn packages_of(&self, machine: usize, format: Format) -> Vec<String> {
        let roles =
            self.nodes[machine].with_twin(machine).map(|node| self.nodes[node].agent.role(self.nodes[node].role));
        roles.flat_map(|role| role.packages.of(format)).cloned().collect::<IndexSet<_>>().into_iter().collect()
    }

    /// The distribution's packages that a machine is served.
    pub(crate) fn extras_of(&self, machine: usize, format: Format) -> Vec<String> {
        let kills =
            self.steps.iter().any(|step| matches!(step.action, Action::Kill { .. }) && step.nodes.contains(&machine));
        let for_trials = self.trial.iter().flat_map(|trial| &trial.served);
        let served = self.packages.iter().chain(for_trials).flat_map(|names| names.of(format)).cloned();
        served.chain(kills.then(|| linux::TRACER.into())).collect()
    }

    /// The packages that a machine has before the agent comes.
    pub(crate) fn preinstalled_on(&self, machine: usize) -> Vec<String> {
        let (node, connects) = (&self.nodes[machine], |step: &&Step| matches!(step.action, Action::Connect { .. }));
        let has_ssh = self.steps.iter().filter(connects).any(|step| step.nodes.contains(&machine));
        let for_ssh = linux::ssh_packages(node.platform.format).into_iter().filter(|_| has_ssh).map(Into::into);
        node.packages.iter().cloned().chain(for_ssh).collect()
    }

    /// The same, with what it is served if no offer of the agent's packages would bring that.
    pub(crate) fn equipment_of(&self, machine: usize) -> Vec<String> {
        let (node, mut names) = (&self.nodes[machine], self.preinstalled_on(machine));
        if node.installs_itself() || node.role == RoleName::Helper && !node.serves_releases() {
            names.extend(self.extras_of(machine, node.platform.format));
        }
        names
    }

    pub(crate) fn has_new_system(&self) -> bool {
        self.steps.iter().any(|step| step.action.new_system().is_some())
    }

    pub(crate) fn software_of(&self, machine: usize) -> impl Iterator<Item = &Software> {
        self.steps.iter().filter(move |step| step.nodes.contains(&machine)).filter_map(|step| match &step.action {
            Action::Software(software) => Some(software.as_ref()),
            _ => None,
        })
    }

    /// `NAME=VERSION` for each name such as `latest` that has been resolved.
    pub(crate) fn pins(&self) -> IndexSet<String> {
        self.wants
            .iter()
            .filter_map(|want| want.resolved.as_ref())
            .map(|(name, version)| format!("{name}={version}"))
            .collect()
    }

    /// Only a cell without Linux, whose installers need no build, can do without.
    pub(crate) fn needs_engine(&self) -> bool {
        self.nodes.iter().any(|node| node.platform.has_image()) || self.wants.iter().any(Want::needs_engine)
    }

    /// The folders and revisions that its steps apply.
    pub(crate) fn roots(&self) -> impl Iterator<Item = &Located<Root>> {
        let applications = self.steps.iter().filter_map(|step| match &step.action {
            Action::Deliver(application) => Some(application),
            _ => None,
        });
        applications.flat_map(Application::deliveries).flat_map(|delivery| &delivery.roots)
    }
}

/// A machine in one role. One with both roles is two nodes of one name.
#[derive(Debug, Clone)]
pub(crate) struct NodePlan {
    pub(crate) name: String,
    pub(crate) id: String,
    /// The scenario gave the id.
    pub(crate) has_own_id: bool,
    pub(crate) role: RoleName,
    /// As it is for this node's system.
    pub(crate) agent: Arc<Definition>,
    /// The node of the other role on the same machine.
    pub(crate) twin: Option<usize>,
    /// The controllers that it connects to.
    pub(crate) upstream: Vec<usize>,
    /// If it is not the node's name.
    pub(crate) hostname: Option<String>,
    pub(crate) platform: Platform,
    pub(crate) backend: Kind,
    /// For the backend ssh.
    pub(crate) host: Option<Host>,
    /// For a borrowed machine that already has the agent.
    pub(crate) reset: Option<String>,
    pub(crate) config: IndexMap<String, Value>,
    pub(crate) grains: IndexMap<String, Value>,
    /// More to install, from the distribution or from the agent's source.
    pub(crate) packages: Vec<String>,
    pub(crate) memory: Option<Memory>,
    pub(crate) ports: Vec<Located<Port>>,
    pub(crate) place: Place,
}

impl NodePlan {
    pub(crate) fn os(&self) -> Os {
        self.platform.os()
    }

    /// Whether its definition leaves its files and sibling packages to be read from one package.
    pub(crate) fn is_read_from_package(&self) -> bool {
        self.agent.package.is_some() && self.role == RoleName::Agent
    }

    pub(crate) fn installs_itself(&self) -> bool {
        self.agent.role(self.role).installs_itself()
    }

    pub(crate) fn serves_releases(&self) -> bool {
        self.name == RELEASE_SERVER && self.agent.agent.installs_itself()
    }

    pub(crate) fn listing(&self, source: &Source) -> Listing {
        self.listing_on(&self.platform, source)
    }

    pub(crate) fn listing_on(&self, platform: &Platform, source: &Source) -> Listing {
        let role = Some(self.agent.role(self.role)).filter(|role| role.own_versions).unwrap_or(&self.agent.agent);
        Listing::new(source, platform, role.packages.of(platform.format), role.own_versions)
    }

    pub(crate) fn spec(&self, origin: Origin) -> NodeSpec {
        let ports = self.ports.iter().map(|port| (port.host, port.node)).collect();
        NodeSpec {
            memory: self.memory.map(|memory| memory.0),
            ports,
            os: self.os(),
            hostname: self.hostname.clone(),
            ..NodeSpec::new(&self.name, origin)
        }
    }

    /// What tells one borrowed machine from another.
    pub(crate) fn borrowed(&self) -> Option<String> {
        let name = || self.host.as_ref().map_or("this machine".into(), |host| host.address.machine());
        self.backend.is_borrowed().then(name)
    }

    /// The node that stands for its machine, given its own index.
    pub(crate) fn machine(&self, index: usize) -> usize {
        self.twin.map_or(index, |twin| twin.min(index))
    }

    pub(crate) fn with_twin(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        [index].into_iter().chain(self.twin)
    }
}
