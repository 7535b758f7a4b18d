//! Every backend, since one cell may have nodes on several.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use strum::IntoEnumIterator;

use super::borrowed::{self, Borrowed};
use super::docker::{Docker, EngineInfo};
use super::folders::Folders;
use super::qemu::Qemu;
use super::relay::Relay;
use super::vagrant::Vagrant;
use super::{Availability, Backend, BackendError, Kind};
use crate::cache::Once;
use crate::command::Os;

pub(crate) struct Backends {
    pub(crate) docker: Docker,
    pub(crate) engine: EngineInfo,
    pub(crate) has_engine: bool,
    state: PathBuf,
    all: BTreeMap<Kind, Arc<dyn Backend>>,
    availabilities: Once<Result<Availability, String>>,
}

impl Backends {
    /// Guests have the engine's architecture, since that is what packages are built for.
    pub(crate) async fn new(docker: Docker, state: &Path) -> Result<Self, BackendError> {
        Ok(Self::with(docker.info().await?, docker, state))
    }

    /// For cells that make no container and build nothing, as on a CI runner with Windows or macOS.
    pub(crate) fn without_engine(state: &Path) -> Self {
        let engine = EngineInfo {
            architecture: std::env::consts::ARCH.into(),
            cores: crate::host::cores(),
            ..EngineInfo::default()
        };
        Self { has_engine: false, ..Self::with(engine, Docker::absent(), state) }
    }

    fn with(engine: EngineInfo, docker: Docker, state: &Path) -> Self {
        let make = |kind| -> Arc<dyn Backend> {
            let folders = Folders::new(state, kind);
            match kind {
                Kind::Docker => Arc::new(docker.clone()),
                Kind::Qemu => Arc::new(Qemu::new(folders, &engine.architecture)),
                Kind::Vagrant => Arc::new(Vagrant::new(folders)),
                Kind::Ssh | Kind::Local => Arc::new(Borrowed { folders, is_local: kind == Kind::Local }),
            }
        };
        let all = Kind::iter().map(|kind| (kind, make(kind))).collect();
        Self { docker, engine, has_engine: true, state: state.into(), all, availabilities: Once::default() }
    }

    fn present(&self) -> impl Iterator<Item = &Arc<dyn Backend>> {
        self.all.iter().filter(|(kind, _)| self.has_engine || **kind != Kind::Docker).map(|(_, backend)| backend)
    }

    pub(crate) fn get(&self, kind: Kind) -> &Arc<dyn Backend> {
        &self.all[&kind]
    }

    pub(crate) async fn availability(&self, kind: Kind) -> Result<Availability, String> {
        self.availabilities.get(&kind.to_string(), self.get(kind).availability()).await
    }

    /// A node has one if its controller is in a container and it is not.
    pub(crate) fn relay(&self, kind: Kind, handle: &str) -> Relay {
        Relay::of(&Folders::new(&self.state, kind).of(handle))
    }

    /// The script runs on a borrowed machine when its group is destroyed, also by a later process.
    pub(crate) fn undo_on_release(&self, kind: Kind, handle: &str, os: Os, script: &str) -> Result<(), BackendError> {
        borrowed::undo_on_release(&Folders::new(&self.state, kind).of(handle), os, script)
    }

    /// With the error of a backend that could not tell, so that what the others have is still removed.
    pub(crate) async fn groups_of(&self, run: &str) -> (BTreeSet<String>, Result<(), BackendError>) {
        let (mut groups, mut outcome) = (BTreeSet::new(), Ok(()));
        for backend in self.present() {
            outcome = outcome.and(backend.groups_of(run).await.map(|found| groups.extend(found)));
        }
        (groups, outcome)
    }

    pub(crate) async fn destroy_group(&self, group: &str) -> Result<(), BackendError> {
        join_all(self.present().map(|backend| backend.destroy_group(group))).await.into_iter().collect()
    }
}
