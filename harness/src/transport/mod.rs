//! The harness's own channel to a node: it runs commands and moves files, and survives the agent.

#[cfg(test)]
pub(crate) mod contract;
pub(crate) mod posix;
mod shell;
mod ssh;

use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;

use crate::command::{Command, Output};

pub(crate) use shell::Shell;
pub(crate) use ssh::Ssh;

/// The channel itself broke. A command that ran and failed is an [`Output`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("{node}: cannot {operation}: {cause}")]
pub(crate) struct TransportError {
    pub(crate) node: String,
    pub(crate) operation: String,
    pub(crate) cause: String,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Bytes(Vec<u8>),
    /// Streamed, so its size does not count against memory.
    HostFile(PathBuf),
}

#[derive(Debug, Clone)]
pub(crate) struct Upload {
    /// Absolute, in the guest.
    pub(crate) path: String,
    pub(crate) content: Content,
    pub(crate) mode: u32,
}

impl Upload {
    pub(crate) fn bytes(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: Content::Bytes(content.into()), mode: 0o644 }
    }

    pub(crate) fn host_file(path: impl Into<String>, file: PathBuf) -> Self {
        Self { path: path.into(), content: Content::HostFile(file), mode: 0o644 }
    }

    pub(crate) fn mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }
}

#[async_trait]
pub(crate) trait Transport: Send + Sync {
    async fn run(&self, command: &Command) -> Result<Output, TransportError>;

    /// Creates or replaces the files, owned by the administrator, and any folders they need.
    async fn put(&self, files: &[Upload]) -> Result<(), TransportError>;

    /// Copies one file's content. The guest has no say in where it lands on the host.
    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError>;

    /// A host program that runs `argv` in the guest on this process's standard streams.
    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command>;

    /// Closes a connection that is kept open. The next command makes a new one.
    async fn hang_up(&self);
}
