//! Package files from a folder on the host, such as a CI job's output.

use std::io;
use std::path::{Path, PathBuf};

use super::{OUT, PackageSet, Store};
use crate::cache;
use crate::image::BuildError;
use crate::image::ShelfLife;
use crate::location::Location;
use crate::platform::Manager;
use crate::transport::Upload;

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

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    Ok(Location::Disk(path.into()).files()?.iter().map(|name| path.join(name)).collect())
}

fn package_files(path: &Path, suffix: &str) -> io::Result<Vec<(PathBuf, String)>> {
    let files = files_at(path)?.into_iter().filter(|file| file.to_string_lossy().ends_with(suffix));
    files.map(|file| cache::digest_of(&file).map(|digest| (file, digest))).collect()
}
