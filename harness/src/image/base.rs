//! The image that a platform starts from: pulled, built from a Dockerfile, or bootstrapped.

use std::io::{self, Seek};
use std::time::Duration;

use regex::Regex;

use super::ShelfLife;
use super::{BuildContext, BuildError, Image, bootstrap, can_bootstrap};
use crate::backend::docker::images;
use crate::cache;
use crate::cores::Rank;
use crate::location::Location;
use crate::platform::Platform;

/// Seconds before each further try of a pull.
const RETRY_AFTER: [u64; 3] = [1, 4, 10];
const MAX_CONTEXT: u64 = 256 << 20;

/// The distribution's own image where the engine has it or a registry answers; else a bootstrap.
pub(super) async fn base_image(builds: &BuildContext, platform: &Platform) -> Result<Image, BuildError> {
    if let Some(dockerfile) = &platform.entry.dockerfile {
        return built_from(builds, dockerfile).await;
    }
    let (official, suite) = (platform.entry.image.as_deref().unwrap_or_default(), platform.entry.bootstrap.as_deref());
    if let Some(image) = builds.existing(official, official).await? {
        // An image that no registry gave is the user's own, and one of its name in a registry is not the same.
        if !(builds.is_due(official)? && images::is_from_registry(&builds.docker, official).await?) {
            return Ok(image);
        }
        return Ok(pulled(builds, official).await?.unwrap_or_else(|refusal| Image {
            origin: format!("{official}, which is over a week old and cannot be renewed: {}", refusal.words),
            ..image
        }));
    }
    let was_bootstrapped = match suite {
        Some(suite) => builds.existing(&builds.image_name(&bootstrap::tag(suite)), "").await?.is_some(),
        None => false,
    };
    if !was_bootstrapped {
        let refusal = match pulled(builds, official).await? {
            Ok(image) => return Ok(image),
            Err(refusal) => refusal,
        };
        let mut why = format!("the image {official} cannot be pulled: {}", refusal.words);
        if suite.is_none() || !can_bootstrap().await {
            why.extend(suite.map(|_| "; install mmdebstrap to build it without a registry"));
            return Err(if refusal.kind == Cause::OutOfReach {
                BuildError::Unavailable(why)
            } else {
                BuildError::Failed(why)
            });
        }
    }
    let suite = suite.unwrap_or_default();
    let make = async |name: &str| bootstrap::bootstrap(builds, suite, name).await;
    builds.cached(&bootstrap::tag(suite), &format!("Debian {suite} made by mmdebstrap"), ShelfLife::Limited, make).await
}

async fn pulled(builds: &BuildContext, name: &str) -> Result<Result<Image, Refusal>, BuildError> {
    builds.require_network(&format!("pull {name}"))?;
    let _work = builds.begin(format!("pull {name}"));
    let mut pauses = RETRY_AFTER.into_iter();
    while let Err(words) = images::pull(&builds.docker, name).await? {
        let refusal = Refusal { kind: cause_of(&words), words };
        match pauses.next().filter(|_| refusal.kind == Cause::Passing) {
            Some(seconds) => tokio::time::sleep(Duration::from_secs(seconds)).await,
            None => return Ok(Err(refusal)),
        }
    }
    builds.note_fetched(name)?;
    builds
        .existing(name, name)
        .await?
        .map(Ok)
        .ok_or_else(|| BuildError::Failed(format!("the image {name} was removed as it was pulled")))
}

struct Refusal {
    kind: Cause,
    words: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// No registry answers from this host, or it has the image only for other processors.
    OutOfReach,
    /// A rate limit, or a fault of the registry.
    Passing,
    /// It answers, and will not give the image.
    Final,
}

/// The engine passes a registry's answer on only as text.
fn cause_of(words: &str) -> Cause {
    let matches = |pattern| Regex::new(pattern).expect("a valid pattern").is_match(words);
    match () {
        () if matches(
            r"(?i)too ?many ?requests|rate limit|status(?: code)?:? (429|5\d\d)|unexpected EOF|connection reset|^no end after",
        ) =>
        {
            Cause::Passing
        }
        () if matches(
            r#"no such host|dial tcp|no matching manifest|/v2/"?: (Forbidden|net/http|context deadline|proxyconnect)"#,
        ) =>
        {
            Cause::OutOfReach
        }
        () => Cause::Final,
    }
}

async fn built_from(builds: &BuildContext, dockerfile: &Location) -> Result<Image, BuildError> {
    let work = format!("build the image of {dockerfile}");
    let failed = |cause: &dyn std::fmt::Display| BuildError::Failed(format!("cannot {work}: {cause}"));
    let (context, digest) = context(&dockerfile.beside(".")).map_err(|cause| failed(&cause))?;
    let build = async |name: &str| {
        builds.require_network(&work)?;
        let _core = builds.cores.acquire(Rank::Build).await;
        let _work = builds.begin(&work);
        images::build(&builds.docker, name, &dockerfile.name(), context.into()).await?.map_err(|cause| failed(&cause))
    };
    builds
        .cached(
            &format!("dockerfile-{}", cache::key([digest, dockerfile.name()])),
            &dockerfile.to_string(),
            ShelfLife::Limited,
            build,
        )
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_registry_that_cannot_be_reached_makes_a_platform_unavailable() {
        for (words, cause) in [
            (
                r#"Get "https://registry.example/v2/": dial tcp: lookup registry.example: no such host"#,
                Cause::OutOfReach,
            ),
            ("no matching manifest for linux/arm64/v8 in the manifest list entries", Cause::OutOfReach),
            ("toomanyrequests: You have reached your pull rate limit.", Cause::Passing),
            ("received unexpected HTTP status: 503 Service Unavailable", Cause::Passing),
            ("manifest for debain:12 not found: manifest unknown", Cause::Final),
            ("pull access denied for x, repository does not exist or may require 'docker login'", Cause::Final),
        ] {
            assert_eq!(cause_of(words), cause, "{words}");
        }
    }
}
