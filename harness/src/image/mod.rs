//! Images for nodes and builders, cached in the engine under a name made of their inputs.

mod base;
mod bootstrap;
mod builder;
pub(crate) mod disk;
pub(crate) mod snapshot;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::backend::BackendError;
use crate::backend::docker::images;
use crate::backend::docker::{Docker, EngineInfo};
use crate::cache::{self, Cache, CacheError, Claim, Condition, Once};
use crate::command::Command;
use crate::cores::Cores;
use crate::event::{Event, Events, Waiting};
use crate::location::Location;
use crate::platform::{Manager, Platform, linux, system};
use crate::transport::{Content, TransportError, Upload};

pub(crate) use bootstrap::can_bootstrap;
pub(crate) use builder::Builder;

/// Why an image or a set of packages could not be made.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum BuildError {
    /// It cannot be had on this host, so cells that need it are skipped.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Caused(std::sync::Arc<dyn std::error::Error + Send + Sync>),
}

macro_rules! fails_a_build {
    ($($cause:ty),+) => {$(
        impl From<$cause> for BuildError {
            fn from(cause: $cause) -> Self {
                Self::Caused(std::sync::Arc::new(cause))
            }
        }
    )+};
}
fails_a_build!(BackendError, CacheError, TransportError);

#[derive(Debug, Clone)]
pub(crate) struct Image {
    pub(crate) id: String,
    /// Where it came from, for reports.
    pub(crate) origin: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShelfLife {
    /// Its name stands for its content.
    Unlimited,
    /// It holds what an archive had at the time, and is renewed after [`cache::MAX_AGE`].
    Limited,
}

/// What every build of one run shares.
pub(crate) struct BuildContext {
    pub(crate) docker: Docker,
    pub(crate) engine: EngineInfo,
    pub(crate) cache: Cache,
    pub(crate) events: Events,
    pub(crate) cores: Cores,
    pub(crate) run: String,
    pub(crate) offline: bool,
    groups: AtomicUsize,
    images: Once<Result<Image, BuildError>>,
    disks: Once<Result<PathBuf, BuildError>>,
}

/// Images belong to one cache folder, so that clearing it leaves other users' images alone.
pub(crate) fn repository(cache: &Cache) -> String {
    format!("harness-cache-{}", &cache::key([cache.root().as_os_str().as_encoded_bytes()])[..8])
}

impl BuildContext {
    pub(crate) fn new(docker: Docker, cache: Cache, events: Events, run: &str, engine: EngineInfo) -> Self {
        // Even heavy work waits for a part of its time, as for a service to stop, so there are three turns for two cores.
        let cores = Cores::new(engine.cores + engine.cores / 2);
        Self {
            docker,
            engine,
            cache,
            events,
            cores,
            run: run.into(),
            offline: false,
            groups: AtomicUsize::new(1),
            images: Once::default(),
            disks: Once::default(),
        }
    }

    pub(crate) fn new_group(&self) -> String {
        format!("{}-{}", self.run, self.groups.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn announce(&self, work: String) {
        self.events.send(Event::Note(work));
    }

    /// Announces work that is under way until the result is dropped.
    pub(crate) fn begin(&self, work: impl Into<String>) -> Waiting {
        self.events.waiting(None, work)
    }

    /// Call before anything that reaches a network. `work` completes "cannot …".
    pub(crate) fn require_network(&self, work: &str) -> Result<(), BuildError> {
        if self.offline {
            Err(BuildError::Failed(format!(
                "cannot {work}: it is not whole in the cache, and --offline forbids the network"
            )))
        } else {
            Ok(())
        }
    }

    /// Another run may have the entry. Only a wait that is longer than a look at the entry is announced.
    async fn claim(&self, name: &str) -> Result<Claim, CacheError> {
        if let Ok(claim) = tokio::time::timeout(Duration::from_secs(3), self.cache.claim(name)).await {
            return claim;
        }
        let _waiting = self.begin(format!("wait until the cache's entry {name} has been made"));
        self.cache.claim(name).await
    }

    /// The cache entry `name`. Where it is missing, damaged or too old for `shelf_life`, `fill` makes it in an empty folder.
    pub(crate) async fn entry(
        &self,
        name: &str,
        shelf_life: ShelfLife,
        fill: impl AsyncFnOnce(&Path) -> Result<(), BuildError>,
    ) -> Result<PathBuf, BuildError> {
        let claim = self.claim(name).await?;
        match claim.condition().await {
            Condition::Fresh => return Ok(self.cache.entry(name)),
            Condition::Old if shelf_life == ShelfLife::Unlimited || self.offline => return Ok(self.cache.entry(name)),
            Condition::Damaged => self.announce(format!("the cache's entry {name} is damaged, and is made again")),
            Condition::Old | Condition::Missing => {}
        }
        fill(&claim.scratch()?).await?;
        claim.publish()?;
        Ok(self.cache.entry(name))
    }

    /// The platform's image, made bootable.
    pub(crate) async fn node_image(&self, platform: &Platform) -> Result<Image, BuildError> {
        // Wine's image is one of Linux.
        let manager = platform
            .lineage()
            .map(Platform::manager)
            .find(|manager| manager.os().is_linux())
            .expect("only a platform with an image is asked for one");
        platform.fits(&self.engine.architecture).map_err(BuildError::Unavailable)?;
        let mut image = match &platform.base {
            Some(base) => Box::pin(self.node_image(base)).await?,
            None => {
                let base = self.images.get(&format!("base {platform:?}"), base::base_image(self, platform)).await?;
                let mut inputs = system::scripts(manager);
                inputs.retain(|file| {
                    ["bootable.sh", "init.sh", "system.sh"].iter().any(|name| file.name().ends_with(name))
                });
                self.derive(&platform.name, &base, manager, &inputs, linux::make_bootable()).await?
            }
        };
        if let Some(script) = &platform.entry.prepare {
            image = self.with_script(&platform.name, &image, manager, script).await?;
        }
        Ok(image)
    }

    /// The platform with what `script` installs, to build or fetch in.
    pub(crate) async fn builder_image(&self, platform: &Platform, script: &Location) -> Result<Image, BuildError> {
        self.with_script("builder", &self.node_image(platform).await?, Manager::Apt, script).await
    }

    async fn with_script(
        &self,
        name: &str,
        base: &Image,
        manager: Manager,
        script: &Location,
    ) -> Result<Image, BuildError> {
        let content =
            script.read_script().map_err(|cause| BuildError::Failed(format!("cannot read {script}: {cause}")))?;
        let command = Command::argv(["bash", "/build/prepare.sh"]).timeout(Duration::from_secs(3600));
        self.derive(name, base, manager, &[Upload::bytes("/build/prepare.sh", content)], command).await
    }

    /// `base` after `command` has run in it with `files` present.
    async fn derive(
        &self,
        name: &str,
        base: &Image,
        manager: Manager,
        files: &[Upload],
        command: Command,
    ) -> Result<Image, BuildError> {
        let contents = files.iter().filter_map(|file| match &file.content {
            Content::Bytes(bytes) => Some(bytes.as_slice()),
            Content::HostFile(_) => None,
        });
        let tag =
            format!("{name}-{}", cache::key(contents.chain([base.id.as_bytes(), command.to_string().as_bytes()])));
        let make = async |image: &str| {
            let work = format!("make the image {name}");
            self.require_network(&work)?;
            let builder = Builder::start_with(self, base, manager, work, files).await?;
            let made = async {
                builder.run(command).await?;
                Ok(images::commit(&self.docker, builder.handle(), image).await?)
            };
            builder.finish(made.await).await
        };
        self.images.get(&tag, self.cached(&tag, &base.origin, ShelfLife::Unlimited, make)).await
    }

    async fn cached(
        &self,
        tag: &str,
        origin: &str,
        shelf_life: ShelfLife,
        make: impl AsyncFnOnce(&str) -> Result<(), BuildError>,
    ) -> Result<Image, BuildError> {
        let name = self.image_name(tag);
        let _claim = self.claim(&format!("image-{tag}")).await?;
        if images::image_id(&self.docker, &name).await?.is_none()
            || shelf_life == ShelfLife::Limited && self.is_due(&name)?
        {
            make(&name).await?;
            self.note_fetched(&name)?;
        }
        self.existing(&name, origin)
            .await?
            .ok_or_else(|| BuildError::Failed(format!("the image {name} was removed while it was being made")))
    }

    /// Whether the image should be fetched again. The age of one that has no record counts from now.
    fn is_due(&self, image: &str) -> Result<bool, BuildError> {
        match self.cache.read_text(&fetched(image)).and_then(|(text, _)| text.parse().ok()) {
            Some(made) => Ok(cache::is_old(made) && !self.offline),
            None => self.note_fetched(image).map(|()| false),
        }
    }

    fn note_fetched(&self, image: &str) -> Result<(), BuildError> {
        let now = jiff::Timestamp::now().to_string();
        Ok(crate::state::write_atomically(&self.cache.entry(&fetched(image)), now.as_bytes())
            .map_err(|cause| self.cache.error(cause))?)
    }

    fn image_name(&self, tag: &str) -> String {
        format!("{}:{tag}", repository(&self.cache))
    }

    async fn existing(&self, name: &str, origin: &str) -> Result<Option<Image>, BuildError> {
        Ok(images::image_id(&self.docker, name).await?.map(|id| Image { id, origin: origin.into() }))
    }
}

/// The cache entry that says when an image was pulled or built.
fn fetched(image: &str) -> String {
    format!("fetched-{}", cache::key([image]))
}
