//! Gets an agent's packages into the cache, with what a sealed node needs to install them.

mod checkout;
mod dependencies;
mod folder;
mod installers;
mod loose;
mod recipe;
mod repository;
mod set;
pub(crate) mod wheels;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::cache::{self, Once};
use crate::command::Command;
use crate::image::ShelfLife;
use crate::image::{BuildContext, BuildError, Builder, Image};
use crate::location::Location;
use crate::platform::{Manager, Platform};
use crate::state::write_atomically;
use crate::transport::Upload;
use crate::version::Version;

pub(crate) use dependencies::NewSystem;
pub(crate) use folder::Contents;
pub(crate) use loose::Unpacked;
pub(crate) use repository::{Key, Repository, Variant};
use set::{PackageSet, Selection};
pub(crate) use wheels::Wheels;

/// Where a builder leaves packages.
const OUT: &str = "/build/out";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Recipe(Recipe),
    /// Package files that the user already has: a folder of them, or one.
    Folder {
        path: PathBuf,
        is_file: bool,
    },
    Repository(Repository),
    /// A working tree, whose one version is `dev`.
    Checkout {
        recipe: Recipe,
        tree: PathBuf,
        /// Without one, the files are taken as they are now.
        rev: Option<String>,
    },
}

/// A folder of scripts that build a release: `setup.sh`, `versions.sh` and `build.sh`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub(crate) folder: Location,
    pub(crate) env: BTreeMap<String, String>,
}

impl Source {
    /// A package file, or a folder of them.
    pub(crate) fn of_path(path: &Path) -> Self {
        Self::Folder { path: path.into(), is_file: path.is_file() }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recipe(recipe) => recipe.fmt(f),
            Self::Folder { path: file, is_file: true } => write!(f, "the file {}", file.display()),
            Self::Folder { path: folder, .. } => write!(f, "the folder {}", folder.display()),
            Self::Repository(repository) => repository.fmt(f),
            Self::Checkout { tree, rev: None, .. } => write!(f, "the checkout {}", tree.display()),
            Self::Checkout { tree, rev: Some(rev), .. } => write!(f, "the checkout {} at {rev}", tree.display()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Release {
    pub(crate) version: Version,
    pub(crate) source: Arc<Source>,
}

/// A source's packages for one kind of node.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Listing {
    pub(crate) source: Arc<Source>,
    pub(crate) manager: Manager,
    /// The package whose versions are the releases. It is empty for an agent that installs itself from plain files.
    pub(crate) main: String,
}

impl Listing {
    /// `is_apart` is for a controller whose versions are not the agent's: a recipe is then told its `ROLE`.
    pub(crate) fn new(source: &Source, platform: &Platform, names: &[String], is_apart: bool) -> Self {
        let source = match source {
            Source::Repository(repository) => Source::Repository(repository.for_platform(platform)),
            Source::Recipe(recipe) => Source::Recipe(recipe.for_node(platform, is_apart)),
            other => other.clone(),
        };
        let main = names.first().cloned().unwrap_or_default();
        Self { source: Arc::new(source), manager: platform.manager(), main }
    }
}

/// What a node's repository offers for one install or upgrade.
#[derive(Debug, Clone)]
pub(crate) struct Offer {
    /// What the agent should call itself. For `dev`, that is how its build was named.
    pub(crate) version: Version,
    /// Each file's name in the repository, and its place in the cache.
    pub(crate) files: Vec<(String, PathBuf)>,
    /// The SHA-256 of each file, by its name.
    pub(crate) checksums: Vec<(String, String)>,
    /// The name and package version of each package that was asked for.
    pub(crate) pins: Vec<(String, String)>,
    pub(crate) notes: Vec<String>,
    /// For an agent that installs itself, what its files hold once they are unpacked.
    pub(crate) unpacked: Unpacked,
}

/// What an offer is to hold.
#[derive(Clone, Copy)]
pub(crate) struct Order<'a> {
    pub(crate) listing: &'a Listing,
    pub(crate) release: &'a Version,
    pub(crate) names: &'a [String],
    /// More packages, of which those that the source has are pinned too.
    pub(crate) optional: &'a [String],
    /// The distribution's packages.
    pub(crate) extras: &'a [String],
    /// All that the packages need and this image lacks comes with them.
    pub(crate) image: Option<&'a Image>,
    /// Also pins those of the source's packages that they need and that have the same version.
    pub(crate) with_siblings: bool,
    pub(crate) new_system: Option<NewSystem<'a>>,
}

pub(crate) struct Store {
    pub(crate) builds: BuildContext,
    entries: Once<Result<PathBuf, BuildError>>,
    /// What was read from the host or a repository, which may change while the run must not.
    sets: Once<Result<PackageSet, BuildError>>,
    texts: Once<Result<String, BuildError>>,
    unlisted: Mutex<HashMap<Listing, BuildError>>,
    downloading: tokio::sync::Mutex<()>,
    /// By recipe, what the last build of a checkout has left for the next.
    kept: Mutex<HashMap<String, Arc<tempfile::TempPath>>>,
}

impl Store {
    pub(crate) fn new(builds: BuildContext) -> Self {
        Self {
            builds,
            entries: Once::default(),
            sets: Once::default(),
            texts: Once::default(),
            unlisted: Mutex::default(),
            downloading: Default::default(),
            kept: Mutex::default(),
        }
    }

    /// `exact` is given when only those matter.
    pub(crate) async fn releases(
        &self,
        listing: &Listing,
        exact: Option<&[Version]>,
    ) -> Result<Vec<Version>, BuildError> {
        let (main, manager) = (&listing.main, listing.manager);
        let releases = match listing.source.as_ref() {
            Source::Recipe(recipe) => recipe::recipe_releases(self, recipe, exact).await,
            Source::Folder { path, .. } if main.is_empty() => loose::releases(path),
            Source::Folder { path: folder, .. } => folder::describe_folder(self, folder, manager)
                .await
                .map(|set| set.called(main, manager).releases_of(main, manager)),
            Source::Repository(repository) if !manager.os().is_linux() => {
                installers::installer_releases(self, repository, manager, exact).await
            }
            Source::Repository(repository) => repository::repository_releases(self, repository, main, manager).await,
            Source::Checkout { .. } => Ok(vec![Version::dev()]),
        };
        releases.inspect_err(|error| {
            drop(self.unlisted.lock().unwrap_or_else(PoisonError::into_inner).insert(listing.clone(), error.clone()))
        })
    }

    pub(crate) async fn contents(&self, path: &Path, manager: Manager) -> Result<Contents, BuildError> {
        Contents::read(self, path, manager).await
    }

    pub(crate) fn why_unlisted(&self, listing: &Listing) -> Option<BuildError> {
        self.unlisted.lock().unwrap_or_else(PoisonError::into_inner).get(listing).cloned()
    }

    pub(crate) async fn offer(&self, order: Order<'_>) -> Result<Offer, BuildError> {
        let Order { listing, release, names, optional, extras, image, with_siblings, new_system } = order;
        let (source, manager, mut version) = (&listing.source, listing.manager, release.clone());
        if let Some(error) = self.why_unlisted(listing) {
            return Err(error);
        }
        if listing.main.is_empty() {
            return loose::offer(self, source, release).await;
        }
        let set = match source.as_ref() {
            Source::Recipe(recipe) => recipe::build(self, recipe, &version, manager).await?,
            Source::Folder { path: folder, .. } => folder::describe_folder(self, folder, manager).await?,
            Source::Repository(repository) if !manager.os().is_linux() => {
                installers::download_installer(self, repository, &version, manager).await?
            }
            Source::Repository(repository) => repository::download(self, repository, order).await?,
            Source::Checkout { recipe, tree, rev } => {
                let set = checkout::build_checkout(self, recipe, tree, rev.as_deref(), manager)
                    .await?
                    .called(&names[0], manager);
                version = set.releases_of(&names[0], manager).pop().unwrap_or(version);
                set
            }
        };
        let lacks = |name| {
            BuildError::Failed(format!("{source} has no {} package {name} of version {version}", manager.format()))
        };
        let set = set.called(&names[0], manager);
        // One installer may register several products.
        let own = optional.iter().filter(|name| !names.contains(name) && set.all().any(|it| it.name == **name));
        let of_files =
            &if manager.os().is_linux() { names.iter().chain(own).cloned().collect() } else { names[..1].to_vec() };
        let selection = set.select(of_files, &version, manager).map_err(lacks)?;
        let (main, mut files) =
            (&selection.named[0].version, Vec::from_iter(selection.named.iter().map(|it| it.file.clone())));
        let version = Version::of_package(manager.version(main));
        let mut pins: Vec<_> = match manager {
            // Windows Installer registers no revision.
            Manager::Msi => names.iter().map(|name| (name.clone(), version.to_string())).collect(),
            Manager::Pkg => names.iter().map(|name| (name.clone(), main.clone())).collect(),
            _ => selection.named.iter().map(|package| (package.name.clone(), package.version.clone())).collect(),
        };
        if let Some(image) = image.filter(|_| manager.os().is_linux()) {
            files.extend(dependencies::resolve(self, &selection, extras, image, manager, new_system).await?);
        }
        for sibling in selection.others.iter().filter(|other| with_siblings && other.version == *main) {
            // One that the image has at this version is not fetched, though an earlier install may have replaced it.
            match files.contains(&sibling.file) {
                true => pins.push((sibling.name.clone(), sibling.version.clone())),
                false => files.push(sibling.file.clone()),
            }
        }
        Ok(Offer { pins, notes: set.notes, ..self.as_repository(version, files, manager).await? })
    }

    /// The distribution's packages `names`, with all that they need and `image` lacks.
    pub(crate) async fn equipment(
        &self,
        names: &[String],
        image: &Image,
        manager: Manager,
    ) -> Result<Offer, BuildError> {
        let none = Selection { named: Vec::new(), others: Vec::new() };
        let files = dependencies::resolve(self, &none, names, image, manager, None).await?;
        self.as_repository(Version::dev(), files, manager).await
    }

    async fn as_repository(
        &self,
        version: Version,
        files: Vec<PathBuf>,
        manager: Manager,
    ) -> Result<Offer, BuildError> {
        let mut files: Vec<_> = files.into_iter().map(|file| (Location::Disk(file.clone()).name(), file)).collect();
        if manager == Manager::Dnf && !files.is_empty() {
            files.extend(self.rpm_index(&files).await?);
        }
        self.offer_of(version, files).await
    }

    async fn offer_of(&self, version: Version, files: Vec<(String, PathBuf)>) -> Result<Offer, BuildError> {
        let mut checksums = Vec::new();
        for (name, file) in &files {
            checksums.push((name.clone(), self.checksum(file).await?));
        }
        Ok(Offer { version, checksums, files, pins: Vec::new(), notes: Vec::new(), unpacked: Unpacked::default() })
    }

    /// A file is read once in a run.
    pub(crate) async fn checksum(&self, file: &Path) -> Result<String, BuildError> {
        let read = async {
            let path = file.to_owned();
            let digest = tokio::task::spawn_blocking(move || cache::digest_of(&path))
                .await
                .map_err(std::io::Error::other)
                .flatten();
            digest.map_err(|cause| BuildError::Failed(format!("cannot read {}: {cause}", file.display())))
        };
        self.texts.get(&format!("checksum of {}", file.display()), read).await
    }

    /// dnf reads no folder without an index, and a node has no tool to make one.
    async fn rpm_index(&self, packages: &[(String, PathBuf)]) -> Result<Vec<(String, PathBuf)>, BuildError> {
        const FILES: [&str; 4] = ["repomd.xml", "primary.xml.gz", "filelists.xml.gz", "other.xml.gz"];
        // An entry can be built again with other bytes, which its files' times then show.
        let stamp =
            |(_, path): &(String, PathBuf)| format!("{path:?} {:?}", path.metadata().and_then(|file| file.modified()));
        let name = format!("index-{}", cache::key(packages.iter().map(stamp)));
        let fill = async |builder: &Builder<'_>, folder: &Path| {
            builder
                .put(
                    &packages
                        .iter()
                        .map(|(name, path)| Upload::host_file(format!("{OUT}/{name}"), path.clone()))
                        .collect::<Vec<_>>(),
                )
                .await?;
            builder.run(Command::argv(["createrepo_c", "--simple-md-filenames", "--no-database", OUT])).await?;
            for file in FILES {
                builder.get(&format!("{OUT}/repodata/{file}"), &folder.join(file)).await?;
            }
            Ok(())
        };
        let folder = self
            .cached_folder(&name, ShelfLife::Unlimited, self.tools(Manager::Dnf, "index rpm packages".into()), fill)
            .await?;
        Ok(FILES.map(|file| (format!("repodata/{file}"), folder.join(file))).into())
    }

    /// A builder that can read, verify and index packages of both formats.
    async fn tools(&self, manager: Manager, work: String) -> Result<Builder<'_>, BuildError> {
        let image =
            self.builds.builder_image(&Platform::default_linux(), &Location::builtin("guest/tools/setup.sh")).await?;
        Builder::start(&self.builds, &image, manager, work).await
    }

    /// The cache entry `name`, of the packages that `fill` leaves in the builder's output folder.
    async fn cached_set<'a>(
        &'a self,
        name: &str,
        shelf_life: ShelfLife,
        start: impl Future<Output = Result<Builder<'a>, BuildError>>,
        fill: impl AsyncFnOnce(&Builder<'a>) -> Result<(), BuildError>,
    ) -> Result<PackageSet, BuildError> {
        let fill = async |builder: &Builder<'a>, folder: &Path| {
            fill(builder).await?;
            PackageSet::collect(builder, OUT, folder).await
        };
        Ok(PackageSet::open(&self.cached_folder(name, shelf_life, start, fill).await?)
            .map_err(|cause| self.builds.cache.error(cause))?)
    }

    /// The cache entry `name`. If it is missing, a builder is started and `fill` makes it.
    async fn cached_folder<'a>(
        &'a self,
        name: &str,
        shelf_life: ShelfLife,
        start: impl Future<Output = Result<Builder<'a>, BuildError>>,
        fill: impl AsyncFnOnce(&Builder<'a>, &Path) -> Result<(), BuildError>,
    ) -> Result<PathBuf, BuildError> {
        let in_builder = async |folder: &Path| {
            let builder = start.await?;
            builder.finish(fill(&builder, folder).await).await
        };
        self.entries.get(name, self.builds.entry(name, shelf_life, in_builder)).await
    }

    /// A list that changes over time. It is fetched at most once in a run, and not at all while the
    /// stored one `serves` or the run is offline.
    async fn cached_text(
        &self,
        name: &str,
        serves: impl FnOnce(&str, Duration) -> bool,
        fetch: impl Future<Output = Result<String, BuildError>>,
    ) -> Result<String, BuildError> {
        let cache = &self.builds.cache;
        if let Some((text, _)) = cache.read_text(name).filter(|(text, age)| self.builds.offline || serves(text, *age)) {
            return Ok(text);
        }
        let refresh = async {
            let text = fetch.await?;
            write_atomically(&cache.entry(name), text.as_bytes()).map_err(|cause| cache.error(cause))?;
            Ok(text)
        };
        self.texts.get(name, refresh).await
    }
}
