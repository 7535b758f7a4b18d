//! Scenario files: what they may say, and how one is found and read.

mod apply;
mod checks;
mod expect;
mod fault;
mod files;
mod find;
mod guest_file;
mod host;
mod matrix;
mod node;
mod path;
mod pattern;
mod source;
mod step;
mod trial;

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::agent::{self, Definition};
use crate::backend::Kind;
use crate::platform::{Catalogue, Entry};
use crate::secrets::Secrets;
use crate::template::{self, Template, Variables};
use crate::version::{Version, Wanted};
use crate::yaml::Errors;
use crate::yaml::{self, Decode, InputError, Located, Node, Place, record};

pub(crate) use apply::{Apply, Start};
pub(crate) use checks::{Allowed, CheckId, CheckList, Checks, KnownFailure, LoaderOptions};
pub(crate) use expect::{Expect, FileExpect, Matcher, PackageExpect, ServiceExpect};
pub(crate) use fault::{Effect, Fault, Phase};
pub(crate) use files::Wheel;
pub(crate) use find::{Found, available, find};
pub(crate) use host::Host;
pub(crate) use matrix::{Matrix, Versions};
pub(crate) use node::{Controller, Memory, Network, NodeSpec, Port, Serve};
pub(crate) use path::{Pick, PlatformPath, UpgradePath};
pub(crate) use pattern::Pattern;
pub(crate) use source::SourceSpec;
pub(crate) use step::{Install, Kill, PackageChange, Reboot, Restart, ServiceState, Step, Upgrade, Wait};
pub(crate) use trial::Trials;

record! {
    struct File {
        /// One sentence about the scenario, which `harness list` shows.
        description: Option<String>,
        /// The agent to test: a built-in one's name, the path of a definition, or one such as `{package: NAME}`.
        agent: agent::Reference,
        /// Where packages come from. Default: `official`.
        packages: Option<Template<SourceSpec>>,
        /// More package sources, by name. A path uses one as `VERSION@NAME`, and `packages` as `NAME`.
        sources: Option<Template<IndexMap<String, SourceSpec>>>,
        /// Platforms of your own, by name.
        platforms: IndexMap<String, Located<Entry>>,
        /// The controller's version and settings, or `none` for a cell without one.
        controller: Option<Template<Controller>>,
        /// What the agents run on: docker (default), qemu, vagrant, ssh or local.
        backend: Option<Template<Kind>>,
        /// For the backend `ssh`: the machine to use for a node's name, for a platform, or as the `default`.
        hosts: Option<Template<IndexMap<String, Host>>>,
        /// A script that removes the agent from a borrowed machine that already has it.
        reset: Option<Template<String>>,
        /// `sealed` (default), or `open` for nodes that may reach whatever the host can.
        network: Option<Template<Network>>,
        /// More packages and wheels for sealed nodes to install.
        serve: Option<Template<Serve>>,
        /// Lets root log in from each node to every other, and writes an inventory. Default: true if a node is a
        /// helper.
        ssh: Option<bool>,
        /// The axes. Each combination of their values is a cell.
        matrix: Option<Matrix>,
        /// Platforms, or globs, whose cells may be skipped on a host that cannot provide them.
        optional: Vec<Located<Pattern>>,
        /// The nodes of each cell, by name. Default: one agent and its controller.
        nodes: Option<Template<IndexMap<String, Located<NodeSpec>>>>,
        /// Steps after the first install, before the baseline is taken.
        setup: Option<Template<Vec<Located<Step>>>>,
        /// Your states or manifests, in the form that `apply` takes. They are applied after `setup`, and the check
        /// `tree` tries them again after each hop.
        tree: Option<Template<Located<Apply>>>,
        /// Replaces the default flow of installing the path's first version and upgrading along the rest.
        steps: Option<Template<Vec<Located<Step>>>>,
        /// Steps after each hop's checks, or at the end of a cell that has no hop.
        verify: Option<Template<Vec<Located<Step>>>>,
        /// Options for the health checks, by their ids. `ID: false` switches one off.
        checks: Option<Template<Checks>>,
        /// Failures that are expected, each with its reason.
        known_failures: Vec<Located<KnownFailure>>,
        /// Deadlines and watching times, such as `90s`, in place of those of the agent's definition.
        timeouts: Option<Template<TimeoutOverrides>>,
        /// More trials for `harness explore`, by name. One with a built-in name replaces that trial, and `NAME: false`
        /// leaves it out.
        trials: Trials,
    }
}

record! {
    #[derive(Default)]
    struct TimeoutOverrides {
        /// The deadline for an upgrade's installer to end and its job to return.
        upgrade: Option<Duration>,
        /// The deadline for the agent to answer.
        answer: Option<Duration>,
        /// How long the service must keep one state before it is checked.
        settle: Option<Duration>,
        /// How long the node is watched at rest, before a hop and after it.
        rest: Option<Duration>,
        /// How long the step `soak` watches the service.
        soak: Option<Duration>,
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Scenario {
    /// The first part of every cell's id.
    pub(crate) name: String,
    pub(crate) file: File,
    pub(crate) place: Place,
    pub(crate) agent: Arc<Definition>,
    /// Its definition's options for the checks, and the command line's.
    pub(crate) usual_checks: Checks,
    /// The built-in ones, its definition's and its own.
    pub(crate) trials: Trials,
    /// Set when each cell stands for all its trials, or if this is not empty, for those that it names.
    pub(crate) explores: Option<Vec<Located<Pattern>>>,
    pub(crate) sources: IndexMap<String, SourceSpec>,
    pub(crate) hosts: IndexMap<String, Host>,
    /// Only the command line can say so.
    pub(crate) allows_local: bool,
    /// In UTC, for the `until` of known failures.
    pub(crate) today: jiff::civil::Date,
    /// Whether a step may run on the host. Only the command line can say so.
    pub(crate) allows_host_steps: bool,
    /// The command line asks for nodes without any shortcut.
    pub(crate) is_faithful: bool,
    /// Its cells are planned here and run elsewhere, so none is skipped for what this host lacks.
    pub(crate) is_for_other_hosts: bool,
    /// What names such as `latest` stand for, where the source has that release.
    pub(crate) pins: Vec<(Wanted, Version)>,
    /// What the command line added, which some cell must make use of.
    pub(crate) flags: Vec<Located<Flag>>,
    pub(crate) platforms: Catalogue,
    pub(crate) secrets: Secrets,
    /// The axes that it reads with `${{ matrix.NAME }}`.
    pub(crate) axes_read: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Flag {
    /// From --packages or --source.
    Source(crate::packages::Source),
    Pin(Wanted),
    /// The machine that --host names.
    Host(String),
    /// The platform that --box is for.
    Box(String),
}

impl Scenario {
    pub(crate) fn load(found: &Found) -> Result<Self, InputError> {
        Self::from_node(&found.name, &yaml::load(&found.location)?)
    }

    /// As much of a scenario as can be read, so that the mistakes of that part can be found too. A key that has a
    /// mistake is left out.
    pub(crate) fn salvage(name: &str, node: &Node) -> Option<Self> {
        let with = |entries: Vec<_>| Node { kind: yaml::Kind::Map(entries.into()), place: node.place.clone() };
        let (agent, others): (Vec<_>, Vec<_>) =
            node.entries().ok()?.iter().cloned().partition(|(key, _)| key.value == "agent");
        let is_sound = |entry: &(Located<String>, Node)| {
            Self::from_node(name, &with([agent.clone(), vec![entry.clone()]].concat())).is_ok()
        };
        Self::from_node(name, &with([agent.clone(), others.into_iter().filter(is_sound).collect()].concat())).ok()
    }

    pub(crate) fn from_node(name: &str, node: &Node) -> Result<Self, InputError> {
        let node = &yaml::extended(node, "scenarios", &find::read_base, &["matrix", "packages"])?;
        let mut errors = Errors::default();
        errors.note(yaml::refuse_curly_quotes(node));
        let file = errors.note(node.decode::<File>());
        errors.finish()?;
        let mut file = file.expect("a file without a value has an error");
        let agent = agent::load(&file.agent)?;
        file.known_failures.extend(checks::races_of(&agent)?);
        let secrets = Secrets::named_in(node);
        let variables = secrets.add_to(Variables::default());
        let sources = file.sources.as_ref().map(|sources| sources.fill(&variables));
        let hosts = file.hosts.as_ref().map(|hosts| hosts.fill(&variables));
        Ok(Self {
            sources: sources.transpose()?.unwrap_or_default(),
            hosts: hosts.transpose()?.unwrap_or_default(),
            allows_local: false,
            today: jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date(),
            allows_host_steps: false,
            is_faithful: false,
            is_for_other_hosts: false,
            pins: Vec::new(),
            flags: Vec::new(),
            name: name.into(),
            usual_checks: checks::options_of(&agent)?,
            trials: Trials::of(&agent)?.under(&file.trials)?.fit_for(&agent),
            explores: None,
            agent: Arc::new(agent),
            platforms: Catalogue::with(&file.platforms)?,
            secrets,
            axes_read: template::names_in(node)
                .iter()
                .filter_map(|name| Some(name.strip_prefix("matrix.")?.into()))
                .collect(),
            place: node.place.clone(),
            file,
        })
    }
}

/// Finds the mistakes of an agent definition that no scenario names yet, and returns its name.
pub(crate) fn validate_agent(name: &Located<String>) -> Result<String, InputError> {
    let agent = agent::load(&agent::Reference(Node::text(name, name.place.clone())))?;
    checks::options_of(&agent).and(checks::races_of(&agent)).and(Trials::of(&agent)).map(|_| agent.name)
}

const EXTENDS: &str = "Another scenario to start from, by name or path. Mappings are merged with its own, \
    and `matrix`, `packages` and all other values replace its own.";

/// The JSON Schema of a scenario file, or of an agent definition.
pub(crate) fn schema(of_agent: bool) -> Value {
    let (title, mut schema) = if of_agent {
        ("harness agent definition", agent::file_schema())
    } else {
        let mut schema = File::schema();
        schema["properties"][yaml::EXTENDS] = json!({"type": "string", "description": EXTENDS});
        schema["required"] = json!([]);
        schema["anyOf"] = json!([{"required": ["agent"]}, {"required": [yaml::EXTENDS]}]);
        ("harness scenario", schema)
    };
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    schema
}
