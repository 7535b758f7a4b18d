//! Images for nodes and builders, cached in the engine under a name made of their inputs.

mod bootstrap;
mod builder;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::backend::BackendError;
use crate::backend::docker::{Docker, EngineInfo};
use crate::cache::{self, Cache, CacheError, Once};
use crate::command::Command;
use crate::cores::Cores;
use crate::event::{Event, Events};
use crate::platform::{Manager, Platform, linux};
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
}

macro_rules! fails_a_build {
    ($($cause:ty),+) => {$(
        impl From<$cause> for BuildError {
            fn from(cause: $cause) -> Self {
                Self::Failed(cause.to_string())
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

/// What every build of one run shares.
pub(crate) struct Workshop {
    pub(crate) docker: Docker,
    pub(crate) engine: EngineInfo,
    pub(crate) cache: Cache,
    pub(crate) events: Events,
    pub(crate) cores: Cores,
    pub(crate) run: String,
    groups: AtomicUsize,
    images: Once<Result<Image, BuildError>>,
}

/// Images belong to one cache folder, so that clearing it leaves other users' images alone.
pub(crate) fn repository(cache: &Cache) -> String {
    format!("harness-cache-{}", &cache::key([cache.root().as_os_str().as_encoded_bytes()])[..8])
}

impl Workshop {
    pub(crate) fn new(docker: Docker, cache: Cache, events: Events, run: &str, engine: EngineInfo) -> Self {
        let cores = Cores::new(engine.cores);
        Self {
            docker,
            engine,
            cache,
            events,
            cores,
            run: run.into(),
            groups: AtomicUsize::new(1),
            images: Once::default(),
        }
    }

    pub(crate) fn new_group(&self) -> String {
        format!("{}-{}", self.run, self.groups.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn announce(&self, work: String) {
        self.events.send(Event::Preparing(work));
    }

    /// The platform's image, made bootable.
    pub(crate) async fn node_image(&self, platform: &Platform) -> Result<Image, BuildError> {
        let manager = platform.manager().map_err(BuildError::Unavailable)?;
        let base = self.images.get(&format!("base {platform:?}"), self.base_image(platform)).await?;
        let inputs = linux::scripts(manager);
        let inputs = inputs
            .iter()
            .filter(|file| ["bootable.sh", "init.sh", "manager.sh"].iter().any(|name| file.path.ends_with(name)));
        self.derive(&platform.name, &base, manager, &inputs.cloned().collect::<Vec<_>>(), linux::make_bootable()).await
    }

    /// `base` after `command` has run in it with `files` present.
    pub(crate) async fn derive(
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
            let builder = Builder::start(self, base, manager, format!("make the image {name}")).await?;
            let made = async {
                builder.put(files).await?;
                builder.run(command).await?;
                Ok(self.docker.commit(builder.handle(), image).await?)
            };
            builder.finish(made.await).await
        };
        self.images.get(&tag, self.cached(&tag, &base.origin, make)).await
    }

    async fn cached(
        &self,
        tag: &str,
        origin: &str,
        make: impl AsyncFnOnce(&str) -> Result<(), BuildError>,
    ) -> Result<Image, BuildError> {
        let name = self.image_name(tag);
        let _claim = self.cache.claim(&format!("image-{tag}")).await?;
        if self.docker.image_id(&name).await?.is_none() {
            make(&name).await?;
        }
        self.existing(&name, origin)
            .await?
            .ok_or_else(|| BuildError::Failed(format!("the image {name} was removed while it was being made")))
    }

    fn image_name(&self, tag: &str) -> String {
        format!("{}:{tag}", repository(&self.cache))
    }

    async fn existing(&self, name: &str, origin: &str) -> Result<Option<Image>, BuildError> {
        Ok(self.docker.image_id(name).await?.map(|id| Image { id, origin: origin.into() }))
    }

    /// The distribution's own image where the engine has it or a registry answers; else a bootstrap.
    async fn base_image(&self, platform: &Platform) -> Result<Image, BuildError> {
        let official = platform.entry.image.as_deref();
        let fallback = platform
            .entry
            .bootstrap
            .as_deref()
            .map(|suite| (suite, bootstrap::tag(suite), format!("Debian {suite} made by mmdebstrap")));
        let local = official.map(|name| (name.to_owned(), name)).into_iter();
        for (name, origin) in
            local.chain(fallback.as_ref().map(|(_, tag, origin)| (self.image_name(tag), origin.as_str())))
        {
            if let Some(image) = self.existing(&name, origin).await? {
                return Ok(image);
            }
        }
        let mut refusal = format!("{} names no image", platform.name);
        if let Some(name) = official {
            self.announce(format!("pull {name}"));
            let pulled = self.docker.pull(name).await?;
            match (self.existing(name, name).await?, pulled) {
                (Some(image), _) => return Ok(image),
                (None, pulled) => {
                    refusal = format!("the image {name} cannot be pulled: {}", pulled.err().unwrap_or_default())
                }
            }
        }
        let Some((suite, tag, origin)) = fallback else { return Err(BuildError::Unavailable(refusal)) };
        if !can_bootstrap().await {
            return Err(BuildError::Unavailable(format!(
                "{refusal}; install mmdebstrap to build it without a registry"
            )));
        }
        self.cached(&tag, &origin, async |name| self.bootstrap(suite, name).await).await
    }
}
