//! A disk for QEMU, made of a platform's container image with a kernel and sshd added.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ShelfLife;
use super::{BuildContext, BuildError, Builder, Image};
use crate::cache;
use crate::command::Command;
use crate::location::Location;
use crate::platform::Manager;
use crate::transport::Upload;

/// The cache entry, with `root.img`, `vmlinuz` and `initrd.img`.
pub(crate) async fn disk(builds: &BuildContext, platform: &str, image: &Image) -> Result<PathBuf, BuildError> {
    let script = Location::builtin("guest/disk/build.sh").read().expect("it is embedded");
    let name = format!("disk-{}", cache::key([&script, image.id.as_bytes()]));
    let fill = async |folder: &Path| {
        let work = format!("build a disk of {platform}");
        builds.require_network(&work)?;
        let (folder, builder) = (folder.to_owned(), Builder::start(builds, image, Manager::Apt, work).await?);
        let archive = folder.join("disk.tar");
        let build = async {
            builder.put(&[Upload::bytes("/build/disk.sh", script)]).await?;
            builder.build(Command::argv(["bash", "disk.sh"]).timeout(Duration::from_secs(3600))).await?;
            builder.get("/build/disk.tar", &archive).await
        };
        builder.finish(build.await).await?;
        let unpack = move || tar::Archive::new(File::open(&archive)?).unpack(folder).and(fs::remove_file(archive));
        let unpacked = tokio::task::spawn_blocking(unpack).await.map_err(std::io::Error::other).flatten();
        Ok(unpacked.map_err(|cause| builds.cache.error(cause))?)
    };
    builds.disks.get(&name, builds.entry(&name, ShelfLife::Unlimited, fill)).await
}
