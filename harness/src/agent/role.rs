//! What a definition says of the agent, or of its controller: packages, service and files.

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Value, json};

use crate::platform::facts::Subject;
use crate::platform::{Code, Codes, Format, Manager};
use crate::template::{Template, Variables};
use crate::transport::Upload;
use crate::yaml::{Decode, InputError, Node, decode_variants, record};

record! {
    #[derive(Default)]
    struct Role {
        /// The name of a node of this role, where the scenario gives none.
        node: String,
        /// One service, or a list with the main one first. Default on Linux: those that its packages run.
        service: Vec<String>,
        /// Says that on Windows the service runs a wrapper such as NSSM, which starts the agent and restarts it.
        wrapped: bool,
        /// Package names: a list, or one for each package format. The first has the agent's version.
        packages: PackageNames,
        /// In place of `packages`, for an agent that installs itself: a script that installs `$VERSION` from `$URL`.
        install: Option<String>,
        /// A script that prints the version that is running, where there is no controller to ask through.
        version: Option<String>,
        /// Says that a controller is not numbered as its agents are. Its default version is then its newest.
        own_versions: bool,
        /// Says that a controller keeps agents apart by their ids, so that cells can share it.
        shared: bool,
        /// A controller's TCP ports. With them it can stay in a container while its agents are on machines.
        ports: Vec<u16>,
        /// The drop-in file that gives it its controller, its id and a node's `config`.
        settings: Option<Settings>,
        /// On Windows and macOS, what its installer needs.
        installer: Option<Installer>,
        /// A script that runs after the first install, before the service is started.
        configure: Option<String>,
        /// A script that gives a copy of an installed node keys of its own. It runs before systemd does, and
        /// `configure` runs again after it. Without it there are no snapshots.
        renew: Option<String>,
        /// The YAML file that a node's `grains` are written to.
        grains: Option<String>,
        /// Files and folders that `config-kept` compares.
        config: Vec<String>,
        /// Files among those that the agent rewrites itself. `files-kept` judges them instead.
        rewrites: Vec<String>,
        /// Files that `identity` compares.
        identity: Vec<String>,
        /// Log files that `logs` reads, beside the journal.
        logs: Vec<String>,
        /// Folders that a container may keep in memory, for speed.
        in_memory: Vec<String>,
    }
}

record! {
    struct Installer {
        /// Arguments for each kind of file, by its extension. May use `node.id` and `controller.address`.
        args: Option<Template<IndexMap<String, Vec<String>>>>,
        /// Arguments for an upgrade, in place of `args`.
        upgrade_args: Option<Template<IndexMap<String, Vec<String>>>>,
        /// The exit codes that mean success. Default: 0.
        success_codes: Option<Vec<Code>>,
        /// The exit codes that mean success with a reboot due. Default on Windows: 3010 and 1641.
        reboot_codes: Option<Vec<Code>>,
        /// How to find the release, for a product that registers another version number.
        version: Option<Renumbering>,
    }
}

record! {
    struct Renumbering {
        /// A regular expression for the registered version.
        matches: Regex,
        /// The release, with `$1` and so on for its groups.
        release: String,
    }
}

record! {
    struct Settings {
        /// The drop-in file that the harness writes, as YAML.
        path: String,
        /// Its settings, which may use `node.id`, `node.architecture` and `controller.address`. A node's `config` takes
        /// precedence.
        values: Template<IndexMap<String, Value>>,
        /// Keys that are left out of a `config` file, since they would lead a node away from its cell.
        reserved: Vec<String>,
        /// More values for a cell without a controller.
        alone: Option<Template<IndexMap<String, Value>>>,
        /// More values for a platform, and for those based on it.
        platforms: IndexMap<String, Template<IndexMap<String, Value>>>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum RoleName {
    Agent,
    Controller,
    /// A plain node, without the agent.
    Helper,
}

decode_variants!(RoleName, "role");

#[derive(Debug, Clone, Default)]
pub(crate) struct PackageNames(Vec<(Option<Format>, Vec<String>)>);

impl PackageNames {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, names)| names.is_empty())
    }

    pub(crate) fn of(&self, format: Format) -> &[String] {
        self.0.iter().find(|(only, _)| only.is_none_or(|only| only == format)).map_or(&[], |(_, names)| names)
    }
}

impl Decode for PackageNames {
    fn decode(node: &Node) -> Result<Self, InputError> {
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

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

/// What a node's settings depend on.
pub(crate) struct Situation<'a> {
    pub(crate) id: &'a str,
    pub(crate) architecture: &'a str,
    /// Its address.
    pub(crate) controller: Option<&'a str>,
    /// The node's platform and its bases.
    pub(crate) platforms: Vec<&'a str>,
    pub(crate) config: &'a IndexMap<String, Value>,
    pub(crate) grains: &'a IndexMap<String, Value>,
}

impl Situation<'_> {
    fn variables(&self) -> Variables {
        // Without an address, an agent would look for a controller under its default name.
        Variables::default()
            .with("node.id", self.id)
            .with("node.architecture", self.architecture)
            .with("controller.address", self.controller.unwrap_or("127.0.0.1"))
    }
}

impl Role {
    pub(crate) fn reserved_keys(&self) -> &[String] {
        self.settings.as_ref().map_or(&[], |settings| &settings.reserved)
    }

    pub(crate) fn installs_itself(&self) -> bool {
        self.install.is_some()
    }

    /// The files that configure a node of this role.
    pub(crate) fn settings_files(&self, node: &Situation<'_>) -> Result<Vec<Upload>, InputError> {
        let mut files = Vec::new();
        if let Some(settings) = &self.settings {
            files.push(Upload::bytes(&settings.path, as_yaml(settings.values_for(node)?)?));
        }
        if let Some(path) = self.grains.as_ref().filter(|_| !node.grains.is_empty()) {
            files.push(Upload::bytes(path, as_yaml(node.grains.clone())?));
        }
        Ok(files)
    }

    /// Finds now the mistakes that [`Self::settings_files`] would meet in the middle of a run.
    pub(super) fn validate(&self) -> Result<(), InputError> {
        let platforms =
            self.settings.iter().flat_map(|settings| settings.platforms.keys()).map(String::as_str).collect();
        let none = &IndexMap::new();
        let node =
            Situation { id: "id", architecture: "x86_64", controller: None, platforms, config: none, grains: none };
        self.installer_arguments(&node, "", false)
            .and(self.installer_arguments(&node, "", true))
            .and(self.settings_files(&node))
            .map(drop)
    }

    pub(crate) fn installer_arguments(
        &self,
        node: &Situation<'_>,
        file: &str,
        is_upgrade: bool,
    ) -> Result<Vec<String>, InputError> {
        let Some(template) =
            self.installer.as_ref().and_then(|it| it.upgrade_args.as_ref().filter(|_| is_upgrade).or(it.args.as_ref()))
        else {
            return Ok(Vec::new());
        };
        let extension = file.rsplit('.').next().unwrap_or_default().to_lowercase();
        Ok(template.fill(&node.variables())?.swap_remove(&extension).unwrap_or_default())
    }

    pub(crate) fn codes(&self, manager: Manager) -> Codes {
        let installer = self.installer.as_ref();
        Codes::new(
            manager,
            installer.and_then(|it| it.success_codes.as_deref()),
            installer.and_then(|it| it.reboot_codes.as_deref()),
        )
    }

    pub(crate) fn subject(&self, format: Format) -> Subject {
        Subject {
            service: self.service.first().cloned().unwrap_or_default(),
            siblings: self.service.iter().skip(1).cloned().collect(),
            is_wrapped: self.wrapped,
            packages: self.packages.of(format).to_vec(),
            config: self.config.clone(),
            rewrites: self.rewrites.clone(),
            identity: self.identity.clone(),
            logs: self.logs.clone(),
            renumbering: self.installer.as_ref().and_then(|it| it.version.clone()).map(|it| (it.matches, it.release)),
        }
    }
}

impl Settings {
    fn values_for(&self, node: &Situation<'_>) -> Result<IndexMap<String, Value>, InputError> {
        let variables = node.variables();
        let of_platform = self.platforms.iter().filter(|(name, _)| node.platforms.contains(&name.as_str()));
        let mut values = self.values.fill(&variables)?;
        for more in self.alone.iter().filter(|_| node.controller.is_none()).chain(of_platform.map(|(_, more)| more)) {
            values.extend(more.fill(&variables)?);
        }
        for (key, value) in node.config {
            match (values.get_mut(key), value) {
                (Some(Value::Object(entries)), Value::Object(more)) => entries.extend(more.clone()),
                _ => drop(values.insert(key.clone(), value.clone())),
            }
        }
        Ok(values)
    }
}

fn as_yaml(values: IndexMap<String, Value>) -> Result<String, InputError> {
    serde_yaml::to_string(&Value::Object(values.into_iter().collect()))
        .map_err(|cause| InputError::new(cause.to_string()))
}
