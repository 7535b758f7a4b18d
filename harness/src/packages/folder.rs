//! Package files from a folder on the host, such as a CI job's output.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use futures_util::future::OptionFuture;
use regex::Regex;

use super::{OUT, PackageSet, Store};
use crate::cache;
use crate::image::BuildError;
use crate::image::ShelfLife;
use crate::location::Location;
use crate::platform::Manager;
use crate::transport::Upload;
use crate::version::Version;

/// The entry is named by the files' content, so a rebuilt package is never served from an old one.
pub(super) async fn describe_folder(store: &Store, folder: &Path, manager: Manager) -> Result<PackageSet, BuildError> {
    let (format, root) = (manager.format(), folder.to_owned());
    let unreadable = |cause| BuildError::Failed(format!("cannot read {}: {cause}", folder.display()));
    if !manager.os().is_linux() {
        return Ok(PackageSet::of_installers(files_at(folder).map_err(unreadable)?, manager));
    }
    let describe = async {
        let listed = tokio::task::spawn_blocking(move || package_files(&root, &format!(".{format}"))).await;
        let files = listed.map_err(io::Error::other).flatten().map_err(unreadable)?;
        let name = format!("folder-{}", cache::key(files.iter().map(|(_, digest)| digest)));
        // Named by content, because two subfolders may hold one name and a name may hold a space.
        let uploads: Vec<_> = files
            .into_iter()
            .map(|(path, digest)| Upload::host_file(format!("{OUT}/{digest}.{format}"), path))
            .collect();
        let start = store.tools(manager, format!("read the packages in {}", folder.display()));
        store.cached_set(&name, ShelfLife::Unlimited, start, async |builder| builder.put(&uploads).await).await
    };
    store.sets.get(&format!("{format} in {}", folder.display()), describe).await
}

/// The packages in a file or folder.
pub(crate) struct Contents {
    set: PackageSet,
    manager: Manager,
    /// For a file, the name that it has in the set.
    named: Option<String>,
}

impl Contents {
    pub(super) async fn read(store: &Store, path: &Path, manager: Manager) -> Result<Self, BuildError> {
        let digest = OptionFuture::from(path.is_file().then(|| store.checksum(path))).await.transpose()?;
        let named = digest.map(|digest| format!("{digest}.{}", manager.format()));
        Ok(Self { set: describe_folder(store, path, manager).await?, manager, named })
    }

    pub(crate) fn names(&self) -> Vec<String> {
        Vec::from_iter(self.set.all().map(|package| package.name.clone()).collect::<BTreeSet<_>>())
    }

    /// The package of the file, or of a folder, those that no other needs. Documentation and the like do not count.
    pub(crate) fn tops(&self) -> Vec<String> {
        if let Some(file) = &self.named {
            return self.set.all().filter(|it| it.file.ends_with(file)).map(|it| it.name.clone()).collect();
        }
        let is_aside = |name: &str| {
            let endings = ["-dbg", "-dbgsym", "-debuginfo", "-debugsource", "-dev", "-devel", "-doc", "-docs"];
            endings.iter().any(|ending| name.ends_with(ending))
        };
        let is_needed = |name: &String| {
            let others = self.set.all().filter(|other| other.name != *name && !is_aside(&other.name));
            let relations = others.flat_map(|other| &other.relations).flat_map(|relation| relation.split('|'));
            // Conflicts are among the relations too, and those name older versions.
            relations.filter(|it| !it.contains('<')).any(|it| it.trim().split([' ', '(', ':']).next() == Some(name))
        };
        self.names().into_iter().filter(|name| !is_aside(name) && !is_needed(name)).collect()
    }

    pub(crate) fn releases(&self, name: &str) -> Vec<Version> {
        self.set.releases_of(name, self.manager)
    }

    pub(crate) fn package_version(&self, name: &str) -> Option<&str> {
        self.set.all().find(|package| package.name == name).map(|package| package.version.as_str())
    }
}

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    Ok(Location::Disk(path.into()).files()?.iter().map(|name| path.join(name)).collect())
}

/// The files beside this one that, by their names, are the other packages of its release. It may need some of them.
fn siblings_of(file: &Path) -> io::Result<Vec<PathBuf>> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:([^_]+)_([^_]+)_([^_]+)\.deb|(.+)-([^-]+-[^-]+)\.(\w+)\.rpm)$").expect("a valid pattern")
    });
    let parts = |path: &Path| Some(NAME.captures(path.file_name()?.to_str()?)?.extract::<3>().1.map(String::from));
    let Some([name, version, machine]) = parts(file).filter(|_| file.is_file()) else { return Ok(Vec::new()) };
    let is_sibling = |[other, its_version, its_machine]: [String; 3]| {
        let is_for_any = |machine: &str| ["all", "noarch"].contains(&machine);
        other != name && its_version == version && (its_machine == machine || is_for_any(&its_machine))
    };
    let beside = std::fs::read_dir(Path::new(".").join(file).with_file_name(""))?.map(|entry| Ok(entry?.path()));
    let mut siblings = beside.collect::<io::Result<Vec<_>>>()?;
    siblings.retain(|path| parts(path).is_some_and(is_sibling));
    siblings.sort();
    Ok(siblings)
}

fn package_files(path: &Path, suffix: &str) -> io::Result<Vec<(PathBuf, String)>> {
    let files =
        files_at(path)?.into_iter().chain(siblings_of(path)?).filter(|file| file.to_string_lossy().ends_with(suffix));
    files.map(|file| cache::digest_of(&file).map(|digest| (file, digest))).collect()
}
