//! Agents are data. This is the format of a definition, the same for built-in agents and a user's own.

pub(crate) mod apply;
pub(crate) mod channel;
mod load;
mod loader;
mod official;
mod role;
mod via;

use std::time::Duration;

use regex::Regex;

use crate::command::Command;
use crate::location::Location;
use crate::platform::linux;
use crate::transport::Upload;
use crate::yaml::{Located, Node, record};

use apply::Applier;
pub(crate) use channel::{Call, Channel};
pub(crate) use loader::{Loader, NamePattern};
pub(crate) use official::{ByFormat, Official};
pub(crate) use role::{PackageNames, Role, RoleName, Situation};
pub(crate) use via::{Route, Via, upgrade_variables};

record! {
    struct Definition {
        name: String,
        /// The folder of scripts that `packages: source` builds with.
        recipe: Option<Location>,
        /// The recipe for `packages: debian`, if downloading the named packages is not enough.
        debian: Option<Location>,
        /// The vendor's repositories, for `packages: official`.
        official: Option<Official>,
        /// Files that every node gets, in the folder where the definition's commands start.
        files: Vec<Location>,
        timeouts: Timeouts,
        agent: Role,
        /// Left out for an agent that has none, with `channel`.
        controller: Option<Role>,
        channel: Option<Channel>,
        /// How a tree of states is applied.
        apply: Option<Located<Applier>>,
        /// The command that starts the agent's own Python, for which `serve.wheels` are chosen.
        python: Option<String>,
        /// The ways to send an upgrade. The first is the default.
        via: Vec<Via>,
        /// A line of a log or the journal that matches is a crash.
        crashes: Option<Regex>,
        loader: Option<Loader>,
        diagnoses: Vec<Rule>,
        /// As in a scenario, for races that can strike in any. Each is `intermittent` and has `observed`.
        known_failures: Vec<Node>,
    }
}

record! {
    #[derive(Copy)]
    struct Timeouts {
        /// For an upgrade's installer to end and its job to return.
        upgrade: Duration,
        /// For the agent to answer.
        answer: Duration,
        /// How long the service must stay as it is.
        settle: Duration,
    }
}

record! {
    struct Rule {
        /// The cause, in a sentence.
        says: String,
        /// Checks that must all have failed.
        failed: Vec<Located<String>>,
        /// Each must match a line, which is then quoted.
        evidence: Vec<Clue>,
        /// None may match.
        unless: Vec<Clue>,
    }
}

record! {
    struct Clue {
        /// journal, agent-log, installer-output, package-log, unit, job, or a check's id for what it observed.
        r#in: Located<String>,
        matches: Regex,
    }
}

impl Definition {
    pub(crate) fn role(&self, name: RoleName) -> &Role {
        match name {
            RoleName::Agent => &self.agent,
            RoleName::Controller => {
                self.controller.as_ref().expect("only a cell of an agent with a controller has one")
            }
        }
    }

    pub(crate) fn uploads(&self) -> std::io::Result<Vec<Upload>> {
        // The marker makes the folder exist for a definition without files.
        let mut uploads = vec![Upload::bytes(format!("{}/.name", linux::AGENT_FILES), self.name.as_str())];
        for file in &self.files {
            uploads.push(Upload::bytes(format!("{}/{}", linux::AGENT_FILES, file.name()), file.read()?).mode(0o755));
        }
        Ok(uploads)
    }
}

/// One of a definition's shell commands, about the node with this id.
pub(crate) fn command(script: &str, node_id: &str) -> Command {
    Command::sh(script).folder(linux::AGENT_FILES).env("NODE_ID", node_id)
}
