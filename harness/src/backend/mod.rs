//! Makes and removes nodes. A group is the nodes of one cell with the network between them.

pub(crate) mod docker;

use std::sync::Arc;

use async_trait::async_trait;

use crate::transport::Transport;

#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot {operation}: {cause}; run `harness doctor` to check this host")]
pub(crate) struct BackendError {
    pub(crate) operation: String,
    pub(crate) cause: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct NodeSpec {
    /// The name by which the rest of the group reaches it.
    pub(crate) name: String,
    pub(crate) image: String,
    /// Folders that may be kept in memory, for speed.
    pub(crate) in_memory: Vec<String>,
    /// A limit, in bytes.
    pub(crate) memory: Option<u64>,
    /// Each TCP port on the host's loopback, with the node's port that it leads to.
    pub(crate) ports: Vec<(u16, u16)>,
    /// As its group is.
    pub(crate) is_open: bool,
}

/// A group's id is its run's id, a dash and a number.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    fn name(&self) -> &'static str;

    /// The nodes of an open group reach what the host can; others reach only one another.
    async fn create_group(&self, group: &str, is_open: bool) -> Result<(), BackendError>;

    /// Starts a node and returns its handle, which its group can also reach it by. It may still be booting.
    async fn create_node(&self, group: &str, spec: &NodeSpec) -> Result<String, BackendError>;

    /// Lets the group reach another group's node by this name, until either is destroyed.
    async fn add_guest(&self, group: &str, name: &str, handle: &str) -> Result<(), BackendError>;

    /// Starts a node that has stopped, and leaves a running one alone.
    async fn start_node(&self, handle: &str) -> Result<(), BackendError>;

    fn transport(&self, handle: &str) -> Arc<dyn Transport>;

    async fn is_running(&self, handle: &str) -> Result<bool, BackendError>;

    /// Pulls or plugs in the node's cable to its group. The transport is not affected.
    async fn set_link(&self, group: &str, node: &str, up: bool) -> Result<(), BackendError>;

    /// The groups of which anything exists, once all that was being made has appeared.
    async fn groups_of(&self, run: &str) -> Result<Vec<String>, BackendError>;

    async fn destroy_group(&self, group: &str) -> Result<(), BackendError>;
}
