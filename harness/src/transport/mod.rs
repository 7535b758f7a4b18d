//! The harness's own channel to a node: it runs commands and moves files, and survives the agent.

#[cfg(test)]
pub(crate) mod contract;
mod direct;
mod frame;
pub(crate) mod posix;
mod session;
mod shell;
mod ssh;
pub(crate) mod streams;
mod windows;
mod wine;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;

use crate::command::{Command, Os, Output};

pub(crate) use ssh::Ssh;
pub(crate) use wine::on_linux as path_below_wine;

/// To the machine whose [`Ssh`] is stored in `folder`, or without one, to this machine.
pub(crate) fn to_machine(node: &str, folder: Option<PathBuf>, os: Os) -> Arc<dyn Transport> {
    match os {
        Os::Windows => Arc::new(windows::Windows {
            node: node.into(),
            carrier: Arc::new(direct::Direct { node: node.into(), folder }),
        }),
        _ => Arc::new(posix::Posix::new(shell::Shell { node: node.into(), folder, os }, os)),
    }
}

/// To the Windows that Wine makes of a Linux node.
pub(crate) fn into_wine(node: &str, linux: Arc<dyn Transport>) -> Arc<dyn Transport> {
    Arc::new(windows::Windows { node: node.into(), carrier: Arc::new(wine::Wine { node: node.into(), linux }) })
}

/// The channel itself broke. A command that ran and failed is an [`Output`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("{node}: cannot {operation}: {cause}")]
pub(crate) struct TransportError {
    pub(crate) node: String,
    pub(crate) operation: String,
    pub(crate) cause: String,
}

impl TransportError {
    fn new(node: &str, operation: &str, cause: impl ToString) -> Self {
        Self { node: node.into(), operation: operation.into(), cause: cause.to_string() }
    }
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
    pub(crate) path: OsString,
    pub(crate) content: Content,
    pub(crate) mode: u32,
}

impl Upload {
    pub(crate) fn bytes(path: impl Into<OsString>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: Content::Bytes(content.into()), mode: 0o644 }
    }

    pub(crate) fn host_file(path: impl Into<OsString>, file: PathBuf) -> Self {
        Self { path: path.into(), content: Content::HostFile(file), mode: 0o644 }
    }

    /// The path as text, for messages and for Windows, whose names are all Unicode.
    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// The path of a file in a folder of the guest.
    pub(crate) fn below(folder: &str, name: &OsStr) -> OsString {
        [folder.as_ref(), name].join("/".as_ref())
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

    /// Closes the connections and sessions that are kept open. The next command makes a new one.
    async fn hang_up(&self);
}
