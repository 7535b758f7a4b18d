//! What a sealed node needs beside the packages that it is to install. apt or dnf decides, in a builder of its image.

use std::fs;
use std::path::{Path, PathBuf};

use super::set::{PackageFile, Selection};
use super::{OUT, Offer, PackageSet, Store};
use crate::cache;
use crate::image::{BuildError, Builder, Image, ShelfLife};
use crate::location::Location;
use crate::platform::{Manager, linux};
use crate::transport::Upload;

/// Where the builder gets the source's own packages.
const CANDIDATES: &str = "/build/candidates";
/// In the cache entry, a line for each of the source's packages that was chosen.
const CHOSEN: &str = "chosen.txt";

/// Where the builder gets the packages that a node has installed by the time of its system's upgrade.
const INSTALLED: &str = "/build/installed";

/// An upgrade of every package to another release of the system.
#[derive(Clone, Copy)]
pub(crate) struct NewSystem<'a> {
    /// The old suite and the new one.
    pub(crate) suites: [&'a str; 2],
    /// What the node has beside its image.
    pub(crate) installed: &'a [&'a Offer],
}

/// The source's other packages that are needed, and then the distribution's, with `extras` among them.
pub(super) async fn resolve(
    store: &Store,
    Selection { named, others }: &Selection,
    extras: &[String],
    image: &Image,
    manager: Manager,
    new_system: Option<NewSystem<'_>>,
) -> Result<Vec<PathBuf>, BuildError> {
    if new_system.is_none() && extras.is_empty() && named.iter().all(|package| package.relations.is_empty()) {
        return Ok(Vec::new());
    }
    // Releases that differ in nothing but their number get the same answer, and so share an entry.
    let outline = |package: &PackageFile| {
        format!("{} {} {}", package.name, package.version, package.relations.join(", ")).replace(&named[0].version, "*")
    };
    let mut outlines: Vec<_> = others.iter().map(outline).collect();
    outlines.sort();
    let asked =
        [named.iter().map(outline).collect(), outlines, extras.into(), vec![contents(store, image, manager).await?]];
    let installed = || new_system.iter().flat_map(|it| it.installed);
    let of_system =
        new_system.map(|it| format!("{:?}", (it.suites, Vec::from_iter(installed().map(|it| &it.checksums)))));
    let name = format!("dependencies-{}", cache::key(asked.iter().map(|lines| lines.join("\n")).chain(of_system)));

    let file_name = |package: &PackageFile| Location::Disk(package.file.clone()).name();
    let mut files: Vec<_> = named.iter().chain(others).map(|it| (file_name(it), it.file.clone())).collect();
    let work = match new_system {
        Some(NewSystem { suites: [old, new], .. }) => format!("fetch the packages for an upgrade from {old} to {new}"),
        None => format!("fetch {} dependencies for {}", manager.format(), image.origin),
    };
    let fill = async |folder: &Path| {
        store.builds.require_network(&work)?;
        if manager == Manager::Dnf && !files.is_empty() {
            files.extend(store.rpm_index(&files).await?);
        }
        let uploads: Vec<_> =
            files.into_iter().map(|(name, file)| Upload::host_file(format!("{CANDIDATES}/{name}"), file)).collect();
        let pins: Vec<_> = named.iter().map(|package| (package.name.clone(), package.version.clone())).collect();
        let builder = Builder::start(&store.builds, image, manager, work).await?;
        let fetch = async {
            builder.put(&uploads).await?;
            let mut command = linux::fetch_dependencies(OUT, CANDIDATES, &pins, extras);
            if let Some(NewSystem { suites: [old, new], .. }) = new_system {
                let upload =
                    |(name, file): &(String, PathBuf)| Upload::host_file(format!("{INSTALLED}/{name}"), file.clone());
                builder.put(&installed().flat_map(|it| &it.files).map(upload).collect::<Vec<_>>()).await?;
                command = command.env("OLD_SUITE", old).env("NEW_SUITE", new).env("INSTALLED", INSTALLED);
            }
            let taken = builder.run(command).await?;
            let chosen = others.iter().filter(|package| taken.lines().any(|line| line == file_name(package)));
            fs::write(folder.join(CHOSEN), chosen.map(outline).collect::<Vec<_>>().join("\n"))
                .map_err(|cause| store.builds.cache.error(cause))?;
            PackageSet::collect(&builder, OUT, folder).await
        };
        builder.finish(fetch.await).await
    };
    let folder = store.entries.get(&name, store.builds.entry(&name, ShelfLife::Limited, fill)).await?;
    let read = || Ok((fs::read_to_string(folder.join(CHOSEN))?, PackageSet::open(&folder)?));
    let (chosen, fetched) = read().map_err(|cause| store.builds.cache.error(cause))?;
    let own = others.iter().filter(|package| chosen.lines().any(|line| line == outline(package)));
    Ok(own.map(|package| package.file.clone()).chain(fetched.paths()).collect())
}

/// A digest of the image's packages and repositories. Unlike its id, that is the same on each host that builds it.
async fn contents(store: &Store, image: &Image, manager: Manager) -> Result<String, BuildError> {
    let read = async {
        let builder =
            Builder::start(&store.builds, image, manager, format!("list the packages in {}", image.origin)).await?;
        Ok(cache::key([builder.finish(builder.run(linux::describe_system()).await).await?]))
    };
    store.cached_text(&format!("contents-{}", cache::key([&image.id])), |_, _| true, read).await
}
