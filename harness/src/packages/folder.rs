//! Package files from a folder on the host, such as a CI job's output.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{OUT, PackageSet, Store};
use crate::cache;
use crate::image::{BuildError, Builder};
use crate::location::Location;
use crate::platform::{Manager, Platform};
use crate::transport::Upload;
use crate::version::Version;

impl Store {
    pub(super) async fn folder_releases(&self, folder: &Path, main: &[String]) -> Result<Vec<Version>, BuildError> {
        Ok(self.describe_folder(folder, Manager::Apt).await?.releases_of(main).collect())
    }

    /// The entry is named by the files' content, so a rebuilt package is never served from an old one.
    pub(super) async fn describe_folder(&self, folder: &Path, manager: Manager) -> Result<Arc<PackageSet>, BuildError> {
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
            let start = async {
                let image = self.workshop.node_image(&Platform::default_linux()).await?;
                Builder::start(&self.workshop, &image, manager, format!("read the packages in {}", folder.display()))
                    .await
            };
            self.cached_set(&name, start, async |builder| builder.put(&uploads).await).await
        };
        self.sets.get(&format!("{format} in {}", folder.display()), describe).await
    }
}

fn package_files(folder: &Path, suffix: &str) -> io::Result<Vec<(PathBuf, String)>> {
    let names = Location::Disk(folder.into()).files()?.into_iter().filter(|name| name.ends_with(suffix));
    names.map(|name| Ok((folder.join(&name), sha256(&folder.join(&name))?))).collect()
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (std::fs::File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            count => hash.update(&buffer[..count]),
        }
    }
}
