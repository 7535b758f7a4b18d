//! A Debian image with no registry. This is the one build that runs on the host, since there is no
//! image yet to run it in.

use std::io::{self, Seek};
use std::process::Stdio;

use tokio::process::Command;

use super::{BuildContext, BuildError};
use crate::backend::docker::images;
use crate::cache;
use crate::command::tail;
use crate::cores::Rank;

/// `minbase` is what Debian's own container images hold; packages take those tools for granted.
const OPTIONS: [&str; 3] =
    ["--variant=minbase", "--format=tar", "--include=systemd,systemd-sysv,dbus,procps,ca-certificates"];

pub(super) fn tag(suite: &str) -> String {
    format!("bootstrap-{suite}-{}", cache::key(OPTIONS))
}

pub(crate) async fn can_bootstrap() -> bool {
    Command::new("mmdebstrap").arg("--version").output().await.is_ok_and(|output| output.status.success())
}

pub(super) async fn bootstrap(builds: &BuildContext, suite: &str, image: &str) -> Result<(), BuildError> {
    builds.require_network(&format!("bootstrap Debian {suite}"))?;
    let _core = builds.cores.acquire(Rank::Build).await;
    let _work = builds.begin(format!("bootstrap Debian {suite} with mmdebstrap"));
    let archive = root_filesystem(suite)
        .await
        .map_err(|cause| BuildError::Failed(format!("cannot bootstrap Debian {suite}: {cause}")))?;
    Ok(images::import(&builds.docker, image, archive.into()).await?)
}

/// mmdebstrap is never killed, because it has mounts to undo. It writes to files without a name, so
/// one that outlives the harness ends by itself and leaves nothing.
async fn root_filesystem(suite: &str) -> io::Result<std::fs::File> {
    let (mut archive, mut log) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let status = Command::new("mmdebstrap")
        .args(OPTIONS)
        .args(["--", suite, "-"])
        .stdin(Stdio::null())
        .stdout(archive.try_clone()?)
        .stderr(log.try_clone()?)
        .status()
        .await?;
    if !status.success() {
        log.rewind()?;
        return Err(io::Error::other(format!(
            "mmdebstrap ended with {status}\n{}",
            tail(&io::read_to_string(log)?, 8).join("\n")
        )));
    }
    archive.rewind()?;
    Ok(archive)
}
