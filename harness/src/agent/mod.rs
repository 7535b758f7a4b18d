//! Agents are data. This is the format of a definition, the same for built-in agents and a user's own.

pub(crate) mod channel;
mod loader;
mod via;

use std::time::Duration;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Value, json};

use crate::command::Command;
use crate::location::Location;
use crate::platform::facts::Subject;
use crate::platform::{Format, linux};
use crate::template::{Template, Variables};
use crate::transport::Upload;
use crate::yaml::{self, Decode, Located, Mistake, Node, decode_from_str, record};

pub(crate) use channel::{Call, Channel};
pub(crate) use loader::{Loader, NamePattern};
pub(crate) use via::{Route, Via, upgrade_variables};

record! {
    struct Definition {
        name: String,
        /// The folder of scripts that `packages: source` builds with.
        recipe: Option<Location>,
        /// The vendor's repositories, for `packages: official`.
        official: Option<Official>,
        /// Files that every node gets, in the folder where the definition's commands start.
        files: Vec<Location>,
        timeouts: Timeouts,
        agent: Role,
        controller: Role,
        channel: Channel,
        /// The ways to send an upgrade. The first is the default.
        via: Vec<Via>,
        /// A line of a log or the journal that matches is a crash.
        crashes: Regex,
        loader: Option<Loader>,
        diagnoses: Vec<Rule>,
    }
}

record! {
    struct Official {
        /// What the other addresses are relative to. `HARNESS_OFFICIAL_URL` replaces it with a mirror.
        url: String,
        /// The signing key.
        key: String,
        deb: Option<String>,
        rpm: Option<String>,
        /// Default: stable.
        suite: Option<String>,
        /// Default: main.
        component: Option<String>,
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
    struct Role {
        /// The name of a node of this role, where the scenario gives none.
        node: String,
        service: String,
        /// Package names: a list, or one for each package format. The first has the agent's version.
        packages: PackageNames,
        settings: Settings,
        /// Files and folders that `config-kept` compares.
        config: Vec<String>,
        /// Files that `identity` compares.
        identity: Vec<String>,
        logs: Vec<String>,
        /// Folders that a container may keep in memory, for speed.
        in_memory: Vec<String>,
    }
}

record! {
    struct Settings {
        /// The drop-in file that the harness writes, as YAML.
        path: String,
        /// May use `node.id`, `node.architecture` and `controller.address`. A node's `config` goes on top.
        values: Template<IndexMap<String, Value>>,
        /// More values for a platform, and for those based on it.
        platforms: IndexMap<String, Template<IndexMap<String, Value>>>,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RoleName {
    Agent,
    Controller,
}

impl std::str::FromStr for RoleName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        yaml::keyword("role", text, &[("agent", Self::Agent), ("controller", Self::Controller)])
    }
}

decode_from_str!(RoleName);

#[derive(Debug, Clone)]
pub(crate) struct PackageNames(Vec<(Option<Format>, Vec<String>)>);

impl PackageNames {
    pub(crate) fn of(&self, format: Format) -> &[String] {
        self.0.iter().find(|(only, _)| only.is_none_or(|only| only == format)).map_or(&[], |(_, names)| names)
    }
}

impl Decode for PackageNames {
    fn decode(node: &Node) -> Result<Self, Mistake> {
        if !node.is_map() {
            return Ok(Self(vec![(None, node.decode()?)]));
        }
        let by_format = node
            .entries()?
            .iter()
            .map(|(key, names)| Ok((Some(Node::text(key, key.place.clone()).decode()?), names.decode()?)));
        by_format.collect::<Result<_, _>>().map(Self)
    }

    fn schema() -> Value {
        json!({"anyOf": [Vec::<String>::schema(), IndexMap::<String, Vec<String>>::schema()]})
    }
}

impl Definition {
    /// `name` is a built-in agent or the path of a definition.
    pub(crate) fn load(name: &Located<String>) -> Result<Self, Mistake> {
        let builtin = Location::builtin("agents").join(&name.to_lowercase()).join("agent.yaml");
        let location = if name.contains(['/', '.']) {
            Node::text(name, name.place.clone()).decode()?
        } else if builtin.is_file() {
            builtin
        } else {
            let files = Location::builtin("agents").files().unwrap_or_default();
            return Err(name.place.unknown(
                "agent",
                name,
                files.iter().filter_map(|file| file.strip_suffix("/agent.yaml")),
            ));
        };
        let definition: Self = yaml::load(&location)?.decode()?;
        for role in [&definition.agent, &definition.controller] {
            let platforms: Vec<_> = role.settings.platforms.keys().map(String::as_str).collect();
            role.settings_file(&settings_variables("id", "x86_64", "address"), &platforms, &IndexMap::new())?;
        }
        for via in &definition.via {
            definition.check_via(via)?;
        }
        definition.loader.iter().try_for_each(Loader::validate)?;
        Ok(definition)
    }

    pub(crate) fn role(&self, name: RoleName) -> &Role {
        match name {
            RoleName::Agent => &self.agent,
            RoleName::Controller => &self.controller,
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

pub(crate) fn settings_variables(node_id: &str, architecture: &str, controller: &str) -> Variables {
    Variables::default()
        .with("node.id", node_id)
        .with("node.architecture", architecture)
        .with("controller.address", controller)
}

/// One of a definition's shell commands, about the node with this id.
pub(crate) fn command(script: &str, node_id: &str) -> Command {
    Command::sh(script).folder(linux::AGENT_FILES).env("NODE_ID", node_id)
}

impl Role {
    /// `platforms` names the node's platform and its bases.
    pub(crate) fn settings_file(
        &self,
        variables: &Variables,
        platforms: &[&str],
        config: &IndexMap<String, Value>,
    ) -> Result<Upload, Mistake> {
        let mut values = self.settings.values.fill(variables)?;
        for (_, more) in self.settings.platforms.iter().filter(|(name, _)| platforms.contains(&name.as_str())) {
            values.extend(more.fill(variables)?);
        }
        for (key, value) in config {
            match (values.get_mut(key), value) {
                (Some(Value::Object(entries)), Value::Object(more)) => entries.extend(more.clone()),
                _ => drop(values.insert(key.clone(), value.clone())),
            }
        }
        let text = serde_yaml::to_string(&Value::Object(values.into_iter().collect()))
            .map_err(|cause| Mistake::new(cause.to_string()))?;
        Ok(Upload::bytes(&self.settings.path, text))
    }

    pub(crate) fn subject(&self, format: Format) -> Subject {
        Subject {
            service: self.service.clone(),
            packages: self.packages.of(format).to_vec(),
            config: self.config.clone(),
            identity: self.identity.clone(),
            logs: self.logs.clone(),
        }
    }
}
