//! Machines that the user lends: one behind ssh, or this one. Nothing is made, and nothing destroyed.
//! When one is released, what the harness wrote there is undone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::process::Command;

use super::folders::Folders;
use super::{Access, Availability, Backend, BackendError, Group, Origin, failed};
use crate::command::Os;
use crate::host;
use crate::transport::{self, Ssh, Transport};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Address {
    /// As ssh takes it: a name, with or without a user.
    pub(crate) destination: String,
    pub(crate) port: Option<u16>,
    pub(crate) identity: Option<PathBuf>,
    pub(crate) host_key: Option<String>,
}

pub(super) struct Borrowed {
    pub(super) folders: Folders,
    pub(super) is_local: bool,
}

/// In a machine's folder: its system, and the script that undoes what the harness wrote there.
const UNDO: &str = "undo.json";

pub(super) fn undo_on_release(folder: &Path, os: Os, script: &str) -> Result<(), BackendError> {
    let write = || std::fs::write(folder.join(UNDO), serde_json::to_vec(&(os, script))?);
    write().map_err(failed("record how to clean the borrowed machine"))
}

impl Borrowed {
    /// It is tried once, so that a machine that has gone for good does not stay on the record.
    async fn undo(&self, handle: &str) -> Result<(), BackendError> {
        let Ok(stored) = std::fs::read(self.folders.of(handle).join(UNDO)) else { return Ok(()) };
        let operation = format!("take the harness's settings and files off the borrowed machine {handle}");
        let (os, script): (Os, String) = serde_json::from_slice(&stored).map_err(failed(&operation))?;
        match self.transport(handle, os).run(&crate::command::Command::sh(&script)).await.map_err(failed(&operation))? {
            output if output.succeeded() => Ok(()),
            output => Err(BackendError::new(operation, output.describe_failure())),
        }
    }
}

pub(super) async fn require_ssh() -> Result<(), String> {
    host::run(Command::new("ssh").arg("-V"))
        .await
        .map(drop)
        .map_err(|cause| format!("{cause}; install OpenSSH's client"))
}

#[async_trait]
impl Backend for Borrowed {
    async fn availability(&self) -> Result<Availability, String> {
        let description = if self.is_local { "this machine, with --allow-local" } else { "the machines that you name" };
        if !self.is_local {
            require_ssh().await?;
        }
        Ok(Availability { description: description.into(), slowdown: 1, cannot_seal: None })
    }

    async fn create_group(&self, group: &Group) -> Result<(), BackendError> {
        let create = || {
            self.folders.create(group)?;
            for node in &group.nodes {
                let Origin::Host(address) = &node.origin else { continue };
                let (folder, mut ssh) = (self.folders.of(&group.id).join(&node.name), Ssh::new(&address.destination));
                if let Some(port) = address.port {
                    ssh = ssh.with("-p", port);
                }
                if let Some(identity) = &address.identity {
                    ssh = ssh.with("-i", std::path::absolute(identity)?.display());
                }
                match &address.host_key {
                    Some(key) => ssh.trusting(&folder, Some(key))?.save(&folder)?,
                    None => ssh.with("-o", "StrictHostKeyChecking=yes").save(&folder)?,
                }
            }
            std::io::Result::Ok(())
        };
        create().map_err(failed("record the borrowed machines"))
    }

    async fn start_node(&self, _handle: &str) -> Result<(), BackendError> {
        Ok(())
    }

    fn transport(&self, handle: &str, os: Os) -> Arc<dyn Transport> {
        transport::to_machine(handle, (!self.is_local).then(|| self.folders.of(handle)), os)
    }

    fn access(&self, handle: &str) -> Access {
        if self.is_local { Access::ThisMachine } else { Access::Ssh(self.folders.of(handle)) }
    }

    async fn is_running(&self, handle: &str) -> Result<bool, BackendError> {
        Ok(self.is_local || Ssh::answers(&self.folders.of(handle)).await)
    }

    /// The harness has no view of a borrowed machine's console.
    fn log(&self, _handle: &str) -> Option<PathBuf> {
        None
    }

    async fn groups_of(&self, run: &str) -> Result<Vec<String>, BackendError> {
        self.folders.groups_of(run)
    }

    async fn destroy_group(&self, group: &str) -> Result<(), BackendError> {
        let mut undone = Ok(());
        for handle in self.folders.handles(group).map_err(failed(format!("list the machines of {group}")))? {
            undone = undone.and(self.undo(&handle).await);
        }
        let released = self.folders.disconnect(group).await.and_then(|_| self.folders.remove(group));
        released.map_err(failed(format!("let go of the machines of {group}"))).and(undone)
    }
}
