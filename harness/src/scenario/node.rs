//! The keys that describe machines: `nodes`, `controller`, `network` and `serve`.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Pick, Wheel};
use crate::agent::{PackageNames, RoleName};
use crate::backend::Kind;
use crate::yaml::{self, Decode, InputError, Located, Node, decode_from_str, decode_variants, record};

record! {
    #[derive(Default)]
    struct Controller | version {
        /// Its version. Default: the newest version that the cell installs on an agent.
        version: Option<Located<Pick>>,
        /// Its platform. Default: that of the agents.
        platform: Option<Located<String>>,
        /// What it runs on. Default: docker if the agent's definition names the controller's ports, and otherwise the
        /// agents' backend.
        backend: Option<Kind>,
        /// Settings for its drop-in file, or a YAML file with them.
        config: Config,
    }
}

record! {
    #[derive(Default)]
    struct NodeSpec {
        /// `agent` (default), `controller`, a list of both, or `helper` for a node without the agent.
        role: Vec<RoleName>,
        /// Its platform. Default: the matrix's.
        platform: Option<Located<String>>,
        /// What it runs on. Default: the scenario's backend.
        backend: Option<Kind>,
        /// The version that is installed before the first step.
        version: Option<Located<Pick>>,
        /// The agent's id. Default: the node's name, with a suffix if the controller is shared.
        id: Option<String>,
        /// Makes this many nodes, NAME-1, NAME-2 and so on. A step's `node: NAME` means them all.
        count: Option<u32>,
        /// More packages. Those that the agent's source has are installed and upgraded with the agent. The others come
        /// from the distribution, before the agent.
        packages: PackageNames,
        /// Settings for the harness's drop-in file, or a YAML file with them. On a node with both roles, they are the
        /// agent's.
        config: Config,
        /// Its host name. Default: the node's name, by which the other nodes reach it in any case.
        hostname: Option<Located<String>>,
        /// The controllers that it connects to. Default: for an agent the first, and for a controller none.
        controller: Vec<Located<String>>,
        /// Facts about the node that a tree can read.
        grains: IndexMap<String, Value>,
        /// A memory limit, such as 512M or 2G.
        memory: Option<Memory>,
        /// HOST:NODE pairs of TCP ports, published on the host's loopback. Needs `network: open`.
        ports: Vec<Located<Port>>,
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Config {
    pub(crate) values: IndexMap<String, Value>,
    /// They come from a file that was written for another network.
    pub(crate) is_foreign: bool,
}

impl Config {
    /// `reserved` has the keys that a file must leave to the harness.
    pub(crate) fn usable(&self, reserved: &[String]) -> IndexMap<String, Value> {
        let mut values = self.values.clone();
        values.retain(|key, _| !(self.is_foreign && reserved.contains(key)));
        values
    }
}

impl Decode for Config {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let is_foreign = node.scalar().is_some();
        let settings = if is_foreign { yaml::load(&node.decode()?)? } else { node.clone() };
        Ok(Self { values: settings.decode()?, is_foreign })
    }

    fn schema() -> Value {
        json!({"anyOf": [IndexMap::<String, Value>::schema(), String::schema()]})
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

impl NodeSpec {
    pub(crate) fn has(&self, role: RoleName) -> bool {
        self.role.contains(&role) || self.role.is_empty() && role == RoleName::Agent
    }
}

record! {
    #[derive(Default)]
    struct Serve {
        /// The distribution's packages that nodes may install: a list, or one for each package format.
        packages: Option<PackageNames>,
        /// pip requirements, or `.whl` files.
        wheels: Vec<Wheel>,
        /// More Python versions to get wheels for, beside the agent's own.
        python: Vec<PythonVersion>,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Network {
    #[default]
    Sealed,
    Open,
}

decode_variants!(Network, "network");

/// In bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Memory(pub(crate) u64);

impl std::str::FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.to_uppercase();
        let size = upper.trim_end_matches('B').trim_end_matches('I');
        let bytes = [('M', 20), ('G', 30)].into_iter().find_map(|(unit, shift)| {
            Some((size.strip_suffix(unit)?.trim().parse::<f64>().ok()? * (1u64 << shift) as f64) as u64)
        });
        bytes
            .filter(|bytes| (64 << 20..1 << 50).contains(bytes))
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a size of 64M or more with its unit, such as 512M or 2G"))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Port {
    pub(crate) host: u16,
    pub(crate) node: u16,
}

impl std::str::FromStr for Port {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, node) = text.split_once(':').unwrap_or((text, text));
        let number = |text: &str| text.trim().parse().ok().filter(|port| *port > 0);
        let port = number(host).zip(number(node)).map(|(host, node)| Self { host, node });
        port.ok_or_else(|| format!("`{text}` is not a pair of ports, such as 8080:80"))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct PythonVersion(pub(crate) String);

impl std::str::FromStr for PythonVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let minor = text.strip_prefix("3.").and_then(|minor| minor.parse::<u8>().ok());
        minor.map(|_| Self(text.into())).ok_or_else(|| format!("`{text}` is not a Python version, such as 3.11"))
    }
}

decode_from_str!(Memory, Port, PythonVersion);
