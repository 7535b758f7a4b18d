//! Every backend, since one cell may have nodes on several.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;

use super::borrowed::Borrowed;
use super::docker::{Docker, EngineInfo};
use super::folders::Folders;
use super::qemu::Qemu;
use super::relay::Relay;
use super::vagrant::Vagrant;
use super::{Backend, BackendError, Kind, Prospect};
use crate::cache::Once;

pub(crate) struct Backends {
    pub(crate) docker: Docker,
    pub(crate) engine: EngineInfo,
    state: PathBuf,
    /// In the order of [`Kind`].
    all: [Arc<dyn Backend>; 5],
    prospects: Once<Result<Prospect, String>>,
}

impl Backends {
    /// Guests have the engine's architecture, since that is what packages are built for.
    pub(crate) async fn new(docker: Docker, state: &Path) -> Result<Self, BackendError> {
        let engine = docker.info().await?;
        let all = Kind::all().map(|kind| -> Arc<dyn Backend> {
            let folders = Folders::new(state, kind);
            match kind {
                Kind::Docker => Arc::new(docker.clone()),
                Kind::Qemu => Arc::new(Qemu::new(folders, &engine.architecture)),
                Kind::Vagrant => Arc::new(Vagrant::new(folders)),
                Kind::Ssh | Kind::Local => Arc::new(Borrowed { folders, is_local: kind == Kind::Local }),
            }
        });
        Ok(Self { docker, engine, state: state.into(), all, prospects: Once::default() })
    }

    pub(crate) fn get(&self, kind: Kind) -> &Arc<dyn Backend> {
        &self.all[kind as usize]
    }

    pub(crate) async fn prospect(&self, kind: Kind) -> Result<Prospect, String> {
        self.prospects.get(&kind.to_string(), self.get(kind).prospect()).await
    }

    /// A node has one if its controller is in a container and it is not.
    pub(crate) fn relay(&self, kind: Kind, handle: &str) -> Relay {
        Relay::of(&Folders::new(&self.state, kind).of(handle))
    }

    /// With the error of a backend that could not tell, so that what the others have is still removed.
    pub(crate) async fn groups_of(&self, run: &str) -> (BTreeSet<String>, Result<(), BackendError>) {
        let (mut groups, mut outcome) = (BTreeSet::new(), Ok(()));
        for backend in &self.all {
            outcome = outcome.and(backend.groups_of(run).await.map(|found| groups.extend(found)));
        }
        (groups, outcome)
    }

    pub(crate) async fn destroy_group(&self, group: &str) -> Result<(), BackendError> {
        join_all(self.all.iter().map(|backend| backend.destroy_group(group))).await.into_iter().collect()
    }
}
