//! Agents are data. This is the format of a definition, the same for built-in agents and a user's own.

pub(crate) mod apply;
pub(crate) mod channel;
pub(crate) mod inspection;
pub(crate) mod layout;
mod load;
mod loader;
mod official;
mod role;
mod via;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;

use crate::command::{Command, Os};
use crate::location::Location;
use crate::platform::system;
use crate::transport::Upload;
use crate::yaml::{Decode, InputError, Located, Node, record};

use apply::Applier;
pub(crate) use channel::{Call, Channel};
pub(crate) use load::{Reference, file_schema, is_package_name, load};
pub(crate) use loader::{Intended, Loader, NamePattern};
pub(crate) use official::{ByFormat, Official};
pub(crate) use role::{PackageNames, Role, RoleName, Situation};
pub(crate) use via::{Route, Via, upgrade_variables};

record! {
    struct Definition {
        /// The agent's name in reports. Default: the name of its first package.
        name: String,
        /// A package from which the agent's units, configuration, logs and sibling packages are read.
        package: Option<String>,
        /// The folder of scripts that `packages: source` builds with.
        recipe: Option<Location>,
        /// The recipe for `packages: debian`, if downloading the named packages is not enough.
        debian: Option<Location>,
        /// The vendor's repositories, for `packages: official`.
        official: Option<Official>,
        /// Files that every node gets, in the folder where the definition's commands start.
        files: Vec<Location>,
        /// Deadlines and watching times. The defaults are 5m for `upgrade`, 1m for `answer`, 3s for `settle`, 2s for
        /// `rest` and 2m for `soak`.
        timeouts: Timeouts,
        /// What runs on the managed nodes.
        agent: Role,
        /// What runs on the controller. Leave it and `channel` out for an agent that has none.
        controller: Option<Role>,
        /// The way from the controller to an agent.
        channel: Option<Channel>,
        /// How a tree of states is applied.
        apply: Option<Located<Applier>>,
        /// The command that starts the agent's own Python, for which `serve.wheels` are chosen.
        python: Option<String>,
        /// The ways to send an upgrade. The first is the default.
        via: Vec<Via>,
        /// The name of the via for a new release of the operating system. Default: shell.
        os_via: Option<Located<String>>,
        /// A regular expression. A line of a log or the journal that matches it is a crash.
        crashes: Option<Regex>,
        /// How to list what the agent loads, for the check `loader`.
        loader: Option<Loader>,
        /// Options for the checks, as in a scenario. A scenario's own options take precedence.
        checks: Option<Node>,
        /// Rules that name the cause of a failure.
        diagnoses: Vec<Rule>,
        /// Races that can strike in any scenario, written as in one. Each needs `intermittent` and `observed`.
        known_failures: Vec<Node>,
        /// As in a scenario: more trials, or others in place of built-in ones.
        trials: Option<Node>,
        /// What differs for an agent on Windows. It is laid over the rest, as with `extends`.
        windows: Option<Variant>,
        /// The same for macOS.
        macos: Option<Variant>,
    }
}

/// A whole definition, once [`load()`] has laid it over its own.
#[derive(Debug, Clone)]
pub(crate) struct Variant(Arc<Definition>);

impl Decode for Variant {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let definition = load::checked(node)?;
        if definition.agent.service.len() != 1 {
            return Err(node.place.error("on Windows and macOS, an agent has exactly one `service`"));
        }
        Ok(Self(Arc::new(definition)))
    }

    fn schema() -> serde_json::Value {
        serde_json::json!({"type": "object"})
    }
}

record! {
    #[derive(Copy)]
    struct Timeouts {
        /// The deadline for an upgrade's installer to end and its job to return.
        upgrade: Duration,
        /// The deadline for the agent to answer.
        answer: Duration,
        /// How long the service must keep one state before it is checked.
        settle: Duration,
        /// How long the node is watched at rest, before a hop and after it.
        rest: Duration,
        /// How long the step `soak` watches the service.
        soak: Duration,
    }
}

record! {
    struct Rule {
        /// The cause, in a sentence.
        says: String,
        /// Checks that must all have failed.
        failed: Vec<Located<String>>,
        /// Clues that must each match a line, which the report then quotes.
        evidence: Vec<Clue>,
        /// Clues of which none may match.
        unless: Vec<Clue>,
    }
}

record! {
    struct Clue {
        /// journal, agent-log, installer-output, package-log, unit, job, or a check's id for what it observed.
        r#in: Located<String>,
        /// A regular expression for a line there.
        matches: Regex,
    }
}

impl Definition {
    pub(crate) fn role(&self, name: RoleName) -> &Role {
        static PLAIN: LazyLock<Role> = LazyLock::new(Role::default);
        match name {
            RoleName::Helper => &PLAIN,
            RoleName::Agent => &self.agent,
            RoleName::Controller => {
                self.controller.as_ref().expect("only a cell of an agent with a controller has one")
            }
        }
    }

    /// `None` if it says nothing of that system.
    pub(crate) fn on(self: &Arc<Self>, os: Os) -> Option<&Arc<Self>> {
        match os {
            Os::Linux => Some(self),
            Os::Windows => self.windows.as_ref().map(|variant| &variant.0),
            Os::MacOs => self.macos.as_ref().map(|variant| &variant.0),
        }
    }

    pub(crate) fn uploads(&self, os: Os) -> std::io::Result<Vec<Upload>> {
        let path = |name: &str| system::path(os, &format!("{FILES}/{name}"));
        // The marker makes the folder exist for a definition without files.
        let mut uploads = vec![Upload::bytes(path(".name"), self.name.as_str())];
        for file in &self.files {
            uploads.push(Upload::bytes(path(&file.name()), file.read()?).mode(0o755));
        }
        Ok(uploads)
    }
}

/// Where a definition's files are, and where its commands start.
const FILES: &str = "agent";

/// One of a definition's shell commands, about the node with this id, for a controller.
pub(crate) fn command(script: &str, node_id: &str) -> Command {
    command_on(Os::Linux, script, node_id).probe()
}

pub(crate) fn command_on(os: Os, script: &str, node_id: &str) -> Command {
    Command::sh(script).folder(&system::path(os, FILES)).env("NODE_ID", node_id)
}

/// Where an agent that installs itself finds each release's files. The host is a helper node.
pub(crate) const RELEASE_SERVER: &str = "releases";

pub(crate) fn release_url() -> String {
    format!("http://{RELEASE_SERVER}")
}

/// A role's `install` script as a command line that works from any folder.
pub(crate) fn own_installer(script: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let start = ["env".into(), format!("--chdir={}", system::path(Os::Linux, FILES)), format!("URL={}", release_url())];
    let variables = variables.iter().map(|(name, value)| format!("{name}={value}"));
    start.into_iter().chain(variables).chain(["sh", "-ec", script].map(Into::into)).collect()
}
