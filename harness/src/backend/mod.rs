//! Makes and removes nodes. A group is the nodes of one cell with the network between them.

mod all;
mod borrowed;
pub(crate) mod docker;
mod folders;
mod kind;
mod qemu;
pub(crate) mod relay;
pub(crate) mod vagrant;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use crate::command::Os;
use crate::transport::Transport;

pub(crate) use all::Backends;
pub(crate) use borrowed::Address;
pub(crate) use kind::{Ability, Kind};

#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot {operation}: {cause}; run `harness doctor` to check this host")]
pub(crate) struct BackendError {
    pub(crate) operation: String,
    pub(crate) cause: String,
    /// What the node would start from cannot be had here.
    pub(crate) is_unavailable: bool,
}

impl BackendError {
    fn new(operation: impl Display, cause: impl Display) -> Self {
        Self { operation: operation.to_string(), cause: cause.to_string(), is_unavailable: false }
    }
}

fn failed<E: Display>(operation: impl Display) -> impl FnOnce(E) -> BackendError {
    move |cause| BackendError::new(operation, cause)
}

/// One backend's part of a cell.
#[derive(Debug, Clone)]
pub(crate) struct Group {
    /// Its run's id, a dash and a number.
    pub(crate) id: String,
    /// Its nodes reach what the host can, and not only one another.
    pub(crate) is_open: bool,
    pub(crate) nodes: Vec<NodeSpec>,
}

impl Group {
    /// The place of a virtual machine on the group's own network, a /24.
    pub(crate) fn address(&self, node: usize) -> String {
        let (run, number) = self.id.rsplit_once('-').unwrap_or((&self.id, ""));
        let first = usize::from_str_radix(&crate::cache::key([run])[..2], 16).unwrap_or_default();
        format!("10.214.{}.{}", (first + number.parse().unwrap_or(0)) % 256, node + 10)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct NodeSpec {
    /// The name by which the rest of the group reaches it.
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// What a container calls itself, if that is not its name.
    pub(crate) hostname: Option<String>,
    /// Folders that a container may keep in memory, for speed.
    pub(crate) in_memory: Vec<String>,
    /// In bytes.
    pub(crate) memory: Option<u64>,
    /// Each TCP port on the host's loopback, with the node's port that it leads to.
    pub(crate) ports: Vec<(u16, u16)>,
    pub(crate) os: Os,
}

impl NodeSpec {
    pub(crate) fn new(name: &str, origin: Origin) -> Self {
        Self {
            name: name.into(),
            origin,
            hostname: None,
            in_memory: Vec::new(),
            memory: None,
            ports: Vec::new(),
            os: Os::Linux,
        }
    }

    /// A virtual machine cannot go without a size.
    fn megabytes(&self) -> u64 {
        self.memory.map_or(1536, |bytes| bytes >> 20)
    }
}

/// What a node starts from. Each backend takes its own kinds.
#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Image(String),
    /// A folder with `root.img`, `vmlinuz` and `initrd.img`.
    BuiltDisk(PathBuf),
    CloudImage(PathBuf),
    VagrantBox(String),
    Host(Address),
    ThisMachine,
}

#[derive(Debug, Clone)]
pub(crate) enum Access {
    Container(String),
    /// By the connection that is stored in this folder.
    Ssh(PathBuf),
    ThisMachine,
}

/// How a backend works on this host.
#[derive(Debug, Clone)]
pub(crate) struct Availability {
    pub(crate) description: String,
    /// How many times as long as usual its nodes may take.
    pub(crate) slowdown: u32,
    /// Why it cannot seal the nodes that it makes, where it cannot.
    pub(crate) cannot_seal: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum SnapshotVerb {
    Save,
    Restore,
}

/// Each backend declares its abilities in [`Kind::can`]. Planning reads those, so a method that a backend lacks is
/// not reached, and is an error if it is.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// The error says what is missing.
    async fn availability(&self) -> Result<Availability, String>;

    /// Makes the network and starts the nodes, which may still be booting.
    async fn create_group(&self, group: &Group) -> Result<(), BackendError>;

    /// What the other methods call a node.
    fn handle(&self, group: &str, node: &str) -> String {
        format!("{group}/{node}")
    }

    /// Starts a node that has stopped, and leaves a running one alone.
    async fn start_node(&self, handle: &str) -> Result<(), BackendError>;

    fn transport(&self, handle: &str, os: Os) -> Arc<dyn Transport>;

    /// How another program of the host can reach the node.
    fn access(&self, handle: &str) -> Access;

    async fn is_running(&self, handle: &str) -> Result<bool, BackendError>;

    /// Pulls or plugs in the node's cable to its group. The transport is not affected.
    async fn set_link(&self, _group: &str, node: &str, _up: bool) -> Result<(), BackendError> {
        Err(BackendError::new(format!("cut the link of {node}"), "its backend cannot"))
    }

    /// Stops it at once. What its kernel has not written is lost.
    async fn cut_power(&self, handle: &str) -> Result<(), BackendError> {
        Err(BackendError::new(format!("cut the power of {handle}"), "its backend cannot"))
    }

    /// Of its disk and memory.
    async fn snapshot(&self, handle: &str, _verb: SnapshotVerb, _name: &str) -> Result<(), BackendError> {
        Err(BackendError::new(format!("use a snapshot of {handle}"), "its backend has none"))
    }

    /// What is known of the node from outside, such as its console.
    fn log(&self, handle: &str) -> Option<PathBuf>;

    /// The groups of which anything exists, once all that was being made has appeared.
    async fn groups_of(&self, run: &str) -> Result<Vec<String>, BackendError>;

    /// A group that does not exist is no error.
    async fn destroy_group(&self, group: &str) -> Result<(), BackendError>;
}
