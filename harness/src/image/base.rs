//! The image that a platform starts from: pulled, built from a Dockerfile, or bootstrapped.

use std::io::{self, Seek};

use super::{BuildError, Image, Workshop, bootstrap, can_bootstrap};
use crate::cache;
use crate::cores::Cores;
use crate::location::Location;
use crate::platform::Platform;

const MAX_CONTEXT: u64 = 256 << 20;

impl Workshop {
    /// The distribution's own image where the engine has it or a registry answers; else a bootstrap.
    pub(super) async fn base_image(&self, platform: &Platform) -> Result<Image, BuildError> {
        if let Some(dockerfile) = &platform.entry.dockerfile {
            return self.built_from(dockerfile).await;
        }
        let official = platform.entry.image.as_deref().unwrap_or_default();
        let fallback = platform
            .entry
            .bootstrap
            .as_deref()
            .map(|suite| (suite, bootstrap::tag(suite), format!("Debian {suite} made by mmdebstrap")));
        let bootstrapped = fallback.iter().map(|(_, tag, origin)| (self.image_name(tag), origin.as_str()));
        for (name, origin) in [(official.to_owned(), official)].into_iter().chain(bootstrapped) {
            if let Some(image) = self.existing(&name, origin).await? {
                return Ok(image);
            }
        }
        let refusal = match self.pulled(official).await? {
            Ok(image) => return Ok(image),
            Err(refusal) => format!("the image {official} cannot be pulled: {refusal}"),
        };
        let Some((suite, tag, origin)) = fallback else { return Err(BuildError::Unavailable(refusal)) };
        if !can_bootstrap().await {
            return Err(BuildError::Unavailable(format!(
                "{refusal}; install mmdebstrap to build it without a registry"
            )));
        }
        self.cached(&tag, &origin, async |name| self.bootstrap(suite, name).await).await
    }

    async fn pulled(&self, name: &str) -> Result<Result<Image, String>, BuildError> {
        self.require_network(&format!("pull {name}"))?;
        self.announce(format!("pull {name}"));
        let refusal = self.docker.pull(name).await?.err();
        Ok(self.existing(name, name).await?.ok_or_else(|| refusal.unwrap_or_default()))
    }

    async fn built_from(&self, dockerfile: &Location) -> Result<Image, BuildError> {
        let work = format!("build the image of {dockerfile}");
        let failed = |cause: &dyn std::fmt::Display| BuildError::Failed(format!("cannot {work}: {cause}"));
        let (context, digest) = context(&dockerfile.beside(".")).map_err(|cause| failed(&cause))?;
        let build = async |name: &str| {
            self.require_network(&work)?;
            let _core = self.cores.acquire(Cores::BUILD).await;
            self.announce(work.clone());
            self.docker.build(name, &dockerfile.name(), context.into()).await?.map_err(|cause| failed(&cause))
        };
        self.cached(&format!("dockerfile-{}", cache::key([digest, dockerfile.name()])), &dockerfile.to_string(), build)
            .await
    }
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
