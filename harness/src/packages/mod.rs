//! Gets an agent's packages into the cache, with what a sealed node needs to install them.

mod folder;
mod recipe;
mod set;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::cache::{self, Once};
use crate::image::{BuildError, Builder, Image, Workshop};
use crate::location::Location;
use crate::platform::{Manager, linux};
use crate::version::Version;

pub(crate) use set::PackageSet;

/// Where a builder leaves packages.
const OUT: &str = "/build/out";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Recipe(Recipe),
    /// Package files that the user already has.
    Folder(PathBuf),
    /// A source that cannot be used, with the reason.
    Unavailable(String),
}

/// A folder of scripts that build a release: `setup.sh`, `versions.sh` and `build.sh`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub(crate) folder: Location,
    pub(crate) env: BTreeMap<String, String>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recipe(recipe) => write!(f, "the recipe {}", recipe.folder),
            Self::Folder(folder) => write!(f, "the folder {}", folder.display()),
            Self::Unavailable(reason) => f.write_str(reason),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Release {
    pub(crate) version: Version,
    pub(crate) source: Arc<Source>,
}

/// What a node's repository offers for one install or upgrade.
#[derive(Debug, Clone)]
pub(crate) struct Offer {
    pub(crate) files: Vec<PathBuf>,
    /// The name and package version of each package that was asked for.
    pub(crate) pins: Vec<(String, String)>,
    pub(crate) notes: Vec<String>,
}

/// How old a list of releases may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    Any,
    Recent,
    Now,
}

pub(crate) struct Store {
    pub(crate) workshop: Workshop,
    sets: Once<Result<Arc<PackageSet>, BuildError>>,
}

impl Store {
    pub(crate) fn new(workshop: Workshop) -> Self {
        Self { workshop, sets: Once::default() }
    }

    /// The versions that a source has. `main` is the package whose version is the agent's.
    pub(crate) async fn releases(
        &self,
        source: &Source,
        main: &[String],
        freshness: Freshness,
    ) -> Result<Vec<Version>, BuildError> {
        match source {
            Source::Recipe(recipe) => self.recipe_releases(recipe, freshness).await,
            Source::Folder(folder) => self.folder_releases(folder, main).await,
            Source::Unavailable(reason) => Err(BuildError::Unavailable(reason.clone())),
        }
    }

    /// The packages `names` of a release, with everything they need that `image` lacks.
    pub(crate) async fn offer(
        &self,
        release: &Release,
        names: &[String],
        image: &Image,
        manager: Manager,
    ) -> Result<Offer, BuildError> {
        let set = match release.source.as_ref() {
            Source::Recipe(recipe) => self.build(recipe, &release.version, manager).await?,
            Source::Folder(folder) => self.describe_folder(folder, manager).await?,
            Source::Unavailable(reason) => return Err(BuildError::Unavailable(reason.clone())),
        };
        let selection = set.select(names, &release.version).map_err(|name| {
            BuildError::Failed(format!(
                "{} has no {} package {name} of version {}",
                release.source,
                manager.format(),
                release.version
            ))
        })?;
        let mut files = selection.files;
        if !selection.outside.is_empty() {
            files.extend(self.requirements(selection.outside, image, manager).await?.paths());
        }
        Ok(Offer { files, pins: selection.pins, notes: set.notes.clone() })
    }

    async fn requirements(
        &self,
        wanted: BTreeSet<String>,
        image: &Image,
        manager: Manager,
    ) -> Result<Arc<PackageSet>, BuildError> {
        let wanted: Vec<String> = wanted.into_iter().collect();
        let name = format!("requirements-{}", cache::key(wanted.iter().chain([&image.id])));
        let start = Builder::start(&self.workshop, image, manager, format!("fetch dependencies for {}", image.origin));
        self.cached_set(&name, start, async |builder| {
            builder.run(linux::fetch_requirements(OUT, &wanted)).await.map(drop)
        })
        .await
    }

    /// The cache entry `name`, which `fill` makes in the builder's output folder if it is missing.
    async fn cached_set<'a>(
        &'a self,
        name: &str,
        start: impl Future<Output = Result<Builder<'a>, BuildError>>,
        fill: impl AsyncFnOnce(&Builder<'a>) -> Result<(), BuildError>,
    ) -> Result<Arc<PackageSet>, BuildError> {
        let cache = &self.workshop.cache;
        let get = async {
            let claim = cache.claim(name).await?;
            if !cache.entry(name).exists() {
                let (scratch, builder) = (claim.scratch()?, start.await?);
                let collected = async {
                    fill(&builder).await?;
                    PackageSet::collect(&builder, &scratch).await
                };
                builder.finish(collected.await).await?.save().map_err(|cause| cache.error(cause))?;
                claim.publish()?;
            }
            Ok(Arc::new(PackageSet::open(&cache.entry(name)).map_err(|cause| cache.error(cause))?))
        };
        self.sets.get(name, get).await
    }
}
