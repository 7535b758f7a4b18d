//! Package files from a folder on the host, such as a CI job's output.

use std::io;
use std::path::{Path, PathBuf};

use super::{OUT, PackageSet, Store};
use crate::cache;
use crate::image::BuildError;
use crate::location::Location;
use crate::platform::Manager;
use crate::transport::Upload;

impl Store {
    /// The entry is named by the files' content, so a rebuilt package is never served from an old one.
    pub(super) async fn describe_folder(&self, folder: &Path, manager: Manager) -> Result<PackageSet, BuildError> {
        let (format, root) = (manager.format(), folder.to_owned());
        let describe = async {
            let listed = tokio::task::spawn_blocking(move || package_files(&root, &format!(".{format}"))).await;
            let files = listed
                .map_err(io::Error::other)
                .flatten()
                .map_err(|cause| BuildError::Failed(format!("cannot read {}: {cause}", folder.display())))?;
            let name = format!("folder-{}", cache::key(files.iter().map(|(_, digest)| digest)));
            // Named by content, because two subfolders may hold one name and a name may hold a space.
            let uploads: Vec<_> = files
                .into_iter()
                .map(|(path, digest)| Upload::host_file(format!("{OUT}/{digest}.{format}"), path))
                .collect();
            let start = self.tools(manager, format!("read the packages in {}", folder.display()));
            self.cached_set(&name, start, async |builder| builder.put(&uploads).await).await
        };
        self.sets.get(&format!("{format} in {}", folder.display()), describe).await
    }
}

fn package_files(folder: &Path, suffix: &str) -> io::Result<Vec<(PathBuf, String)>> {
    let names = Location::Disk(folder.into()).files()?.into_iter().filter(|name| name.ends_with(suffix));
    names.map(|name| Ok((folder.join(&name), cache::digest_of(&folder.join(&name))?))).collect()
}
