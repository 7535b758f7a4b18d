//! Packages from a signed apt or dnf repository. apt and rpm themselves do the verifying, in a builder.

use std::fmt;
use std::time::Duration;

use globset::Glob;

use super::{PackageSet, Store};
use crate::cache;
use crate::command::Command;
use crate::image::ShelfLife;
use crate::image::{BuildError, Builder};
use crate::location::Location;
use crate::platform::{Manager, Platform};
use crate::transport::Upload;
use crate::version::{Fit, Version};

const DEADLINE: Duration = Duration::from_secs(1800);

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

/// Those of `names` that the repository has of the release, and what they require from it.
pub(super) async fn download(
    store: &Store,
    repository: &Repository,
    names: &[String],
    release: &Version,
    manager: Manager,
) -> Result<PackageSet, BuildError> {
    let access = repository.access(manager, &store.builds.engine.architecture)?;
    let (index, mut set) = (index(store, &access).await?, PackageSet::default());
    let best = |name: &str| {
        let builds = rows(&index).filter(|[other, ..]| *other == name);
        builds.max_by_key(|[_, version, _]| (release.fit(&manager.version(version)), manager.version(version)))
    };
    let named = names.iter().filter_map(|name| best(name));
    let named: Vec<_> =
        named.filter(|[_, version, _]| release.fit(&manager.version(version)) > Fit::OtherRelease).collect();
    let related = related(store, &access, &named).await?;
    let others = related.lines().filter(|name| names.iter().all(|own| own != name)).filter_map(best);
    for [name, version, checksum] in named.iter().copied().chain(others) {
        // By checksum: a staging repository may publish other bytes under the same version.
        let entry = format!("download-{}", cache::key([&access.key, name, version, checksum]));
        let start = fetcher(store, &access, format!("download {name} {version} from {}", access.url));
        let get = access.command.clone().arguments(["get", name, version, checksum]);
        set.add(
            store
                .cached_set(&entry, ShelfLife::Unlimited, start, async |builder| builder.run(get).await.map(drop))
                .await?,
        );
    }
    Ok(set)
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
