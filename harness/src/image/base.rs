//! The image that a platform starts from: pulled, built from a Dockerfile, or bootstrapped.

use std::io::{self, Seek};

use super::{BuildContext, BuildError, Image, bootstrap, can_bootstrap};
use crate::backend::docker::images;
use crate::cache;
use crate::cores::Cores;
use crate::location::Location;
use crate::platform::Platform;

const MAX_CONTEXT: u64 = 256 << 20;

/// The distribution's own image where the engine has it or a registry answers; else a bootstrap.
pub(super) async fn base_image(builds: &BuildContext, platform: &Platform) -> Result<Image, BuildError> {
    if let Some(dockerfile) = &platform.entry.dockerfile {
        return built_from(builds, dockerfile).await;
    }
    let official = platform.entry.image.as_deref().unwrap_or_default();
    let fallback = platform
        .entry
        .bootstrap
        .as_deref()
        .map(|suite| (suite, bootstrap::tag(suite), format!("Debian {suite} made by mmdebstrap")));
    let bootstrapped = fallback.iter().map(|(_, tag, origin)| (builds.image_name(tag), origin.as_str()));
    for (name, origin) in [(official.to_owned(), official)].into_iter().chain(bootstrapped) {
        if let Some(image) = builds.existing(&name, origin).await? {
            return Ok(image);
        }
    }
    let refusal = match pulled(builds, official).await? {
        Ok(image) => return Ok(image),
        Err(refusal) => format!("the image {official} cannot be pulled: {refusal}"),
    };
    let Some((suite, tag, origin)) = fallback else { return Err(BuildError::Unavailable(refusal)) };
    if !can_bootstrap().await {
        return Err(BuildError::Unavailable(format!("{refusal}; install mmdebstrap to build it without a registry")));
    }
    builds.cached(&tag, &origin, async |name| bootstrap::bootstrap(builds, suite, name).await).await
}

async fn pulled(builds: &BuildContext, name: &str) -> Result<Result<Image, String>, BuildError> {
    builds.require_network(&format!("pull {name}"))?;
    builds.announce(format!("pull {name}"));
    let refusal = images::pull(&builds.docker, name).await?.err();
    Ok(builds.existing(name, name).await?.ok_or_else(|| refusal.unwrap_or_default()))
}

async fn built_from(builds: &BuildContext, dockerfile: &Location) -> Result<Image, BuildError> {
    let work = format!("build the image of {dockerfile}");
    let failed = |cause: &dyn std::fmt::Display| BuildError::Failed(format!("cannot {work}: {cause}"));
    let (context, digest) = context(&dockerfile.beside(".")).map_err(|cause| failed(&cause))?;
    let build = async |name: &str| {
        builds.require_network(&work)?;
        let _core = builds.cores.acquire(Cores::BUILD).await;
        builds.announce(work.clone());
        images::build(&builds.docker, name, &dockerfile.name(), context.into()).await?.map_err(|cause| failed(&cause))
    };
    builds
        .cached(&format!("dockerfile-{}", cache::key([digest, dockerfile.name()])), &dockerfile.to_string(), build)
        .await
}

/// A folder as a tar archive that depends on nothing but its files, with the archive's digest.
fn context(folder: &Location) -> io::Result<(std::fs::File, String)> {
    let (mut builder, mut size) = (tar::Builder::new(tempfile::tempfile()?), 0);
    for name in folder.files()? {
        let file = folder.join(&name);
        let mut content = Vec::new();
        size += io::Read::read_to_end(&mut io::Read::take(file.open()?, MAX_CONTEXT + 1), &mut content)? as u64;
        if size > MAX_CONTEXT {
            return Err(io::Error::other(format!(
                "its folder holds more than the limit of {} MiB; give the Dockerfile a folder of its own",
                MAX_CONTEXT >> 20
            )));
        }
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(file.mode()?);
        builder.append_data(&mut header, name, content.as_slice())?;
    }
    let mut archive = builder.into_inner()?;
    archive.rewind()?;
    let digest = cache::digest(&mut archive)?;
    archive.rewind()?;
    Ok((archive, digest))
}
