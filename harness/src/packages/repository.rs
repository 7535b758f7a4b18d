//! Packages from a signed apt or dnf repository. apt and rpm themselves do the verifying, in a builder.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use globset::Glob;
use tokio::sync::OnceCell;

use super::{Order, PackageSet, Store};
use crate::cache;
use crate::command::Command;
use crate::image::ShelfLife;
use crate::image::{BuildError, Builder, Image};
use crate::location::Location;
use crate::platform::{Manager, Platform, linux};
use crate::transport::Upload;
use crate::version::{Fit, Version};
use crate::words::counted;

const DEADLINE: Duration = Duration::from_secs(1800);

/// How many downloads run at the same time.
const AT_ONCE: usize = 6;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Repository {
    pub(crate) deb: Option<String>,
    pub(crate) rpm: Option<String>,
    /// The address of an installer, with `{release}` in it.
    pub(crate) msi: Option<String>,
    pub(crate) pkg: Option<String>,
    pub(crate) deb_key: Key,
    pub(crate) rpm_key: Key,
    pub(crate) suite: Option<String>,
    pub(crate) component: Option<String>,
    /// Empty where all platforms get the same packages.
    pub(crate) variants: Vec<Variant>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) platforms: Glob,
    pub(crate) suite: Option<String>,
    pub(crate) rpm: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    File(Location),
    Url(String),
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the repository {}", self.addresses().join(" or "))
    }
}

pub(super) fn without_login(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let host = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", &rest[host.rfind('@').map_or(0, |at| at + 1)..])
}

/// One side of a repository, ready to be asked.
struct Access {
    manager: Manager,
    url: String,
    files: Vec<Upload>,
    command: Command,
    /// Changes with the address and the key, so that nothing verified under one key is trusted under another.
    key: String,
}

impl Access {
    /// By checksum: a staging repository may publish other bytes under the same version.
    fn entry(&self, [name, version, checksum]: &[&str; 3]) -> String {
        format!("download-{}", cache::key([self.key.as_str(), name, version, checksum]))
    }
}

impl Repository {
    /// Where its packages are, without any login. Stored plans are keyed on these.
    pub(crate) fn addresses(&self) -> Vec<String> {
        let installers = self.msi.iter().chain(&self.pkg).filter(|_| self.deb.is_none() && self.rpm.is_none());
        let mut urls: Vec<_> =
            self.deb.iter().chain(&self.rpm).chain(installers).map(|url| without_login(url)).collect();
        urls.dedup();
        urls
    }

    /// With the addresses of this platform's packages. Unchanged if it has none for it.
    pub(super) fn for_platform(&self, platform: &Platform) -> Self {
        if !platform.os().is_linux() {
            let pkg = self.pkg.as_ref().map(|url| url.replace("{architecture}", platform.mac_architecture()));
            let own = if platform.manager() == Manager::Msi { &self.msi } else { &pkg };
            let (deb, rpm) = if own.is_some() { (None, None) } else { (self.deb.clone(), self.rpm.clone()) };
            return Self {
                deb,
                rpm,
                msi: self.msi.clone().filter(|_| platform.manager() == Manager::Msi),
                pkg: pkg.filter(|_| platform.manager() == Manager::Pkg),
                ..self.clone()
            };
        }
        let fits =
            |variant: &&Variant| platform.lineage().any(|own| variant.platforms.compile_matcher().is_match(&own.name));
        let Some(Variant { suite, rpm, .. }) = self.variants.iter().find(fits).cloned() else { return self.clone() };
        Self {
            suite: suite.or(self.suite.clone()),
            rpm: rpm.or(self.rpm.clone()),
            variants: Vec::new(),
            ..self.clone()
        }
    }

    fn access(&self, manager: Manager, architecture: &str) -> Result<Access, BuildError> {
        if !self.variants.is_empty() {
            let names: Vec<_> = self.variants.iter().map(|variant| variant.platforms.glob()).collect();
            return Err(BuildError::Unavailable(format!("{self} is known to serve only {}", names.join(", "))));
        }
        let url = if manager == Manager::Apt { &self.deb } else { &self.rpm };
        let url =
            url.as_ref().ok_or_else(|| BuildError::Failed(format!("{self} has no {} packages", manager.format())))?;
        let unreadable = |file: &Location, cause| BuildError::Failed(format!("cannot read {file}: {cause}"));
        let read = |file: &Location| file.read().map_err(|cause| unreadable(file, cause));
        let (key_url, key) = match if manager == Manager::Apt { &self.deb_key } else { &self.rpm_key } {
            Key::Url(url) => (url.as_str(), None),
            Key::File(file) => ("", Some(read(file)?)),
        };
        let env = [
            ("URL", url.as_str()),
            ("KEY_URL", key_url),
            ("SUITE", self.suite.as_deref().unwrap_or("stable")),
            ("COMPONENT", self.component.as_deref().unwrap_or("main")),
        ];
        let format = manager.format().to_string();
        let inputs = env
            .iter()
            .map(|(_, value)| value.as_bytes())
            .chain([format.as_bytes(), architecture.as_bytes()])
            .chain(key.as_deref());
        let (digest, mut files) =
            (cache::key(inputs), Vec::from_iter(key.clone().map(|key| Upload::bytes("/build/key", key))));
        for name in ["repository.sh", "rpm_repository.py"] {
            files.push(Upload::bytes(format!("/build/{name}"), read(&Location::builtin("guest/tools").join(name))?));
        }
        let command = Command::argv(["bash", "/build/repository.sh", &format]).timeout(DEADLINE);
        let command = env.into_iter().fold(command, |command, (name, value)| command.env(name, value));
        Ok(Access { manager, url: without_login(url), files, command, key: digest })
    }
}

pub(super) async fn repository_releases(
    store: &Store,
    repository: &Repository,
    main: &str,
    manager: Manager,
) -> Result<Vec<Version>, BuildError> {
    let index = index(store, &repository.access(manager, &store.builds.engine.architecture)?).await?;
    Ok(Version::of_packages(
        rows(&index).filter(|[name, ..]| *name == main).map(|[_, version, _]| manager.version(version)),
    ))
}

/// Those of the order's packages that the repository has of the release, and what they require from it.
pub(super) async fn download(
    store: &Store,
    repository: &Repository,
    order: Order<'_>,
) -> Result<PackageSet, BuildError> {
    let (manager, release, names) = (order.listing.manager, order.release, [order.names, order.optional].concat());
    let access = repository.access(manager, &store.builds.engine.architecture)?;
    let index = index(store, &access).await?;
    let best = |name: &str| {
        let builds = rows(&index).filter(|[other, ..]| *other == name);
        builds.max_by_key(|[_, version, _]| (release.fit(&manager.version(version)), manager.version(version)))
    };
    let named = names.iter().filter_map(|name| best(name));
    let named: Vec<_> =
        named.filter(|[_, version, _]| release.fit(&manager.version(version)) > Fit::OtherRelease).collect();
    let related = related(store, &access, &named).await?;
    let others = related.lines().filter(|name| named.iter().all(|[own, ..]| own != name)).filter_map(best);
    let all: Vec<_> = named.iter().copied().chain(others).collect();

    // One at a time, so that no builder holds a core while it waits for a file that another has yet to start on.
    let _turn = store.downloading.lock().await;
    let missing = all.iter().filter(|package| !store.builds.cache.entry(&access.entry(package)).exists()).count();
    if let Some(image) = order.image.filter(|_| missing > 0 && order.new_system.is_none()) {
        confirm_dependencies(store, &access, image, &named, &all).await?;
    }
    fetch_all(store, &access, &all, missing).await
}

/// Asks the package manager of the node's image whether it could install `named`, given `all` and the distribution.
async fn confirm_dependencies(
    store: &Store,
    access: &Access,
    image: &Image,
    named: &[[&str; 3]],
    all: &[[&str; 3]],
) -> Result<(), BuildError> {
    let work = format!("meet the dependencies of {} {} on {}", named[0][0], named[0][1], image.origin);
    store.builds.require_network(&work)?;
    let lines =
        |packages: &[[&str; 3]]| packages.iter().map(|[name, version, _]| format!("{name} {version}\n")).collect();
    let command = Command { env: access.command.env.clone(), ..linux::try_dependencies([named, all].map(lines)) };
    let builder = Builder::start(&store.builds, image, access.manager, work).await?;
    builder.finish(builder.run(command).await.map(drop)).await
}

/// `missing` is how many of them the cache lacks.
async fn fetch_all(
    store: &Store,
    access: &Access,
    packages: &[[&str; 3]],
    missing: usize,
) -> Result<PackageSet, BuildError> {
    let (shared, done) = (OnceCell::new(), AtomicUsize::new(0));
    let start = async || {
        let builder =
            fetcher(store, access, format!("download {} from {}", counted(missing, "package"), access.url)).await?;
        builder.run(access.command.clone().arguments(["prepare"])).await.map(|_| builder)
    };
    let get = async |package: [&str; 3]| {
        let ([name, version, checksum], entry) = (package, access.entry(&package));
        let fill = async |folder: &Path| {
            let (builder, out) =
                (shared.get_or_init(start).await.as_ref().map_err(Clone::clone)?, format!("/build/{entry}"));
            builder.run(access.command.clone().arguments(["get", name, version, checksum, &out])).await?;
            PackageSet::collect(builder, &out, folder).await?;
            let count = done.fetch_add(1, Ordering::Relaxed) + 1;
            store.builds.announce(format!("downloaded {count} of {}: {name} {version}", missing.max(count)));
            Ok(())
        };
        let folder = store.entries.get(&entry, store.builds.entry(&entry, ShelfLife::Unlimited, fill)).await?;
        Ok::<_, BuildError>(PackageSet::open(&folder).map_err(|cause| store.builds.cache.error(cause))?)
    };
    let sets = stream::iter(packages.iter().copied()).map(get).buffer_unordered(AT_ONCE).try_collect::<Vec<_>>().await;
    let sets = match shared.get() {
        Some(Ok(builder)) => builder.finish(sets).await?,
        _ => sets?,
    };
    Ok(PackageSet::joined(sets))
}

/// The names of the repository's packages that these depend on, however indirectly, one a line.
async fn related(store: &Store, access: &Access, packages: &[[&str; 3]]) -> Result<String, BuildError> {
    if packages.is_empty() {
        return Ok(String::new());
    }
    let fetch = async {
        let builder = fetcher(store, access, format!("list the dependencies in {}", access.url)).await?;
        let pins = packages.iter().flat_map(|[name, version, _]| [*name, *version]);
        builder.finish(builder.run(access.command.clone().arguments(["related"]).arguments(pins)).await).await
    };
    let name = format!("related-{}", cache::key(packages.concat().into_iter().chain([access.key.as_str()])));
    store.cached_text(&name, |_, age| age < cache::MAX_AGE, fetch).await
}

/// Read anew in every run that may use the network.
async fn index(store: &Store, access: &Access) -> Result<String, BuildError> {
    let fetch = async {
        let builder = fetcher(store, access, format!("list the packages of {}", access.url)).await?;
        builder.finish(builder.run(access.command.clone().arguments(["list"])).await).await
    };
    store.cached_text(&format!("repository-{}", access.key), |_, _| false, fetch).await
}

async fn fetcher<'a>(store: &'a Store, access: &Access, work: String) -> Result<Builder<'a>, BuildError> {
    store.builds.require_network(&work)?;
    let builder = store.tools(access.manager, work).await?;
    builder.put(&access.files).await?;
    Ok(builder)
}

/// Name, package version and checksum.
fn rows(index: &str) -> impl Iterator<Item = [&str; 3]> {
    index.lines().filter_map(|line| line.split('\t').collect::<Vec<_>>().try_into().ok())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_login_in_an_address_is_never_shown() {
        assert_eq!(super::without_login("https://me:p@ss@mirror.test/a@b"), "https://mirror.test/a@b");
    }
}
