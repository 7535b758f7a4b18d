//! The releases of an agent that installs itself: plain files, such as archives and their checksums.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{OUT, Offer, Recipe, Source, Store, recipe};
use crate::cache;
use crate::command::Command;
use crate::image::{BuildError, Builder, ShelfLife};
use crate::location::Location;
use crate::platform::Manager;
use crate::transport::Upload;
use crate::version::Version;

/// The SHA-256 of each file of a release and of each file in its archives, by size. A file on a node that is one of
/// these came with the release, as a package's file comes with its package.
pub(crate) type Unpacked = Arc<HashMap<u64, HashSet<String>>>;

/// A file with its path on the server, and the release that it belongs to unless it belongs to all.
struct File {
    release: Option<Version>,
    name: String,
    path: PathBuf,
}

/// A folder at the top that is named like a version holds that release. Any other path may have a version in it.
fn classify(name: &str) -> (Option<Version>, &str) {
    static VERSION: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"^v?(\d[\w.+~-]*)/", r"(?:^|[/_-])v?(\d+(?:\.\d+)+(?:-?(?:alpha|beta|rc)\.?\d+)?)"]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    match VERSION[0].captures(name) {
        Some(top) => (top[1].parse().ok(), &name[top[0].len()..]),
        None => (VERSION[1].captures(name).and_then(|found| found[1].parse().ok()), name),
    }
}

fn files_at(path: &Path) -> Result<Vec<File>, BuildError> {
    let unreadable = |cause| BuildError::Failed(format!("cannot read {}: {cause}", path.display()));
    let (folder, names) = match path.file_name().filter(|_| path.is_file()) {
        Some(name) => (path.with_file_name(""), vec![name.into()]),
        None => (path.into(), Location::Disk(path.into()).files().map_err(unreadable)?),
    };
    let file = |relative: std::ffi::OsString| {
        let text = relative.to_string_lossy();
        let (release, name) = classify(&text);
        File { release, name: name.into(), path: folder.join(&relative) }
    };
    Ok(names.into_iter().map(file).collect())
}

pub(super) fn releases(folder: &Path) -> Result<Vec<Version>, BuildError> {
    let mut versions: Vec<_> = files_at(folder)?.into_iter().filter_map(|file| file.release).collect();
    versions.sort();
    versions.dedup();
    Ok(versions)
}

pub(super) async fn offer(store: &Store, source: &Source, version: &Version) -> Result<Offer, BuildError> {
    let files: Vec<_> = match source {
        Source::Recipe(recipe) => build(store, recipe, version).await?,
        Source::Folder { path, .. } => {
            let own = files_at(path)?.into_iter().filter(|file| file.release.as_ref().is_none_or(|it| it == version));
            own.map(|file| (file.name, file.path)).collect()
        }
        other => unreachable!("planning refuses {other} for an agent that installs itself"),
    };
    if files.is_empty() {
        return Err(BuildError::Failed(format!("{source} has no files of version {version}")));
    }
    let offer = store.offer_of(version.clone(), files).await?;
    Ok(Offer { unpacked: unpack(store, &offer).await?, ..offer })
}

async fn build(store: &Store, recipe: &Recipe, version: &Version) -> Result<Vec<(String, PathBuf)>, BuildError> {
    let name = format!("built-{version}-files-{}-{}", store.builds.engine.architecture, recipe.key()?);
    let work = format!("build the files of {version} from {recipe}");
    let fill = async |builder: &Builder<'_>, folder: &Path| {
        builder.build(recipe.command("build.sh", &[version.as_str(), "files"])).await?;
        let names = builder.run(Command::argv(["find", OUT, "-type", "f", "-printf", "%P\\n"])).await?;
        // Numbered, so that the builder has no say in a path on the host.
        for (number, name) in names.lines().enumerate() {
            builder.get(&format!("{OUT}/{name}"), &folder.join(number.to_string())).await?;
        }
        std::fs::write(folder.join("names"), names).map_err(|cause| store.builds.cache.error(cause).into())
    };
    let start = recipe::recipe_builder(store, recipe, Manager::Apt, work);
    let folder = store.cached_folder(&name, ShelfLife::Unlimited, start, fill).await?;
    let names = std::fs::read_to_string(folder.join("names")).map_err(|cause| store.builds.cache.error(cause))?;
    Ok(names.lines().enumerate().map(|(number, name)| (name.into(), folder.join(number.to_string()))).collect())
}

async fn unpack(store: &Store, offer: &Offer) -> Result<Unpacked, BuildError> {
    let list = async {
        let builder = store.tools(Manager::Apt, format!("read the files of {}", offer.version)).await?;
        let upload = |(name, file): &(String, PathBuf)| Upload::host_file(format!("{OUT}/{name}"), file.clone());
        let read = async {
            builder.put(&offer.files.iter().map(upload).collect::<Vec<_>>()).await?;
            builder.run(Command::argv(["bash", "-c", include_str!("../../guest/tools/unpacked.sh"), "bash", OUT])).await
        };
        builder.finish(read.await).await
    };
    let name = format!("unpacked-{}", cache::key([format!("{:?}", offer.checksums)]));
    let mut sums = HashMap::<u64, HashSet<String>>::new();
    for (size, sum) in store.cached_text(&name, |_, _| true, list).await?.lines().filter_map(|it| it.split_once(' ')) {
        sums.entry(size.parse().unwrap_or_default()).or_default().insert(sum.into());
    }
    Ok(Arc::new(sums))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_belongs_to_the_release_that_its_path_names() {
        for (path, release, served) in [
            ("1.1/latest", Some("1.1"), "latest"),
            ("v2/dist/acme-2.0.tgz", Some("2"), "dist/acme-2.0.tgz"),
            (
                "beats/agent-8.15.0-linux-x86_64.tar.gz.sha512",
                Some("8.15.0"),
                "beats/agent-8.15.0-linux-x86_64.tar.gz.sha512",
            ),
            ("acme_1.76.1_amd64.tgz", Some("1.76.1"), "acme_1.76.1_amd64.tgz"),
            ("acme-v17.0.0-rc1-linux.tgz", Some("17.0.0-rc1"), "acme-v17.0.0-rc1-linux.tgz"),
            ("install.sh", None, "install.sh"),
        ] {
            assert_eq!(classify(path), (release.map(|text| text.parse().unwrap()), served));
        }
    }
}
