//! Outside Docker, a group is a private folder with one for each node. It is made before anything else
//! and removed after everything else, so it is the record of what may exist.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::relay::Relay;
use super::{BackendError, Group, Kind, failed};
use crate::command::Os;
use crate::host;
use crate::transport::{self, Ssh, Transport};

#[derive(Debug, Clone)]
pub(super) struct Folders(PathBuf);

impl Folders {
    pub(super) fn new(state: &Path, kind: Kind) -> Self {
        Self(state.join("machines").join(kind.to_string()))
    }

    /// Of a group, or of a node by its handle.
    pub(super) fn of(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(super) fn create(&self, group: &Group) -> io::Result<()> {
        group.nodes.iter().try_for_each(|node| host::create_private_folder(&self.of(&group.id).join(&node.name)))
    }

    pub(super) fn ssh(&self, handle: &str, os: Os) -> Arc<dyn Transport> {
        transport::to_machine(handle, Some(self.of(handle)), os)
    }

    pub(super) fn groups_of(&self, run: &str) -> Result<Vec<String>, BackendError> {
        let mut groups = subfolders(&self.0).map_err(failed(format!("read {}", self.0.display())))?;
        groups.retain(|group| group.rsplit_once('-').is_some_and(|(owner, _)| owner == run));
        Ok(groups)
    }

    pub(super) fn handles(&self, group: &str) -> io::Result<Vec<String>> {
        Ok(subfolders(&self.of(group))?.iter().map(|node| format!("{group}/{node}")).collect())
    }

    /// Ends the connections to a group's nodes, and returns their handles.
    pub(super) async fn disconnect(&self, group: &str) -> io::Result<Vec<String>> {
        let handles = self.handles(group)?;
        for handle in &handles {
            Relay::of(&self.of(handle)).stop().await?;
            Ssh::hang_up(&self.of(handle)).await;
        }
        Ok(handles)
    }

    pub(super) fn remove(&self, group: &str) -> io::Result<()> {
        if self.of(group).exists() { fs::remove_dir_all(self.of(group)) } else { Ok(()) }
    }
}

fn subfolders(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    if folder.exists() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            names.extend(entry.path().is_dir().then(|| entry.file_name().display().to_string()));
        }
    }
    Ok(names)
}
