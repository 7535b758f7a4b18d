//! Snapshots of nodes, as images, and the cache's limit, which counts them too.

use std::time::SystemTime;

use super::{BuildContext, BuildError};
use crate::backend::docker::images;
use crate::cache::{Cache, Claim, MAX_AGE};
use crate::state::write_atomically;

const PREFIX: &str = "snapshot-";

fn tag(key: &str) -> String {
    format!("{PREFIX}{key}")
}

/// The image's id.
pub(crate) async fn find_snapshot(builds: &BuildContext, key: &str) -> Result<Option<String>, BuildError> {
    builds.cache.touch(&tag(key))?;
    Ok(images::image_id(&builds.docker, &builds.image_name(&tag(key))).await?)
}

/// `None` while another cell is making it.
pub(crate) fn claim_snapshot(builds: &BuildContext, key: &str) -> Result<Option<Claim>, BuildError> {
    Ok(builds.cache.try_claim(&tag(key))?)
}

pub(crate) async fn save_snapshot(builds: &BuildContext, claim: Claim, handle: &str) -> Result<(), BuildError> {
    let (entry, image) = (builds.cache.entry(claim.name()), builds.image_name(claim.name()));
    let record = |size: u64| {
        write_atomically(&entry, format!("{}{size}", Cache::OUTSIDE).as_bytes())
            .map_err(|cause| builds.cache.error(cause))
    };
    // Before it is made, so that no image is ever unknown to the cache.
    record(0)?;
    images::commit(&builds.docker, handle, &image).await?;
    Ok(record(images::top_layer_size(&builds.docker, &image).await?)?)
}

/// A kept guest reads its base disk for as long as it lives, so `has_kept_nodes` spares those.
pub(crate) async fn trim_cache(builds: &BuildContext, limit: u64, has_kept_nodes: bool) -> Result<(), BuildError> {
    for claim in builds.cache.surplus(limit, |name| !(has_kept_nodes && name.starts_with("disk-")))? {
        if !claim.name().starts_with(PREFIX)
            || images::remove_unless_used(&builds.docker, &builds.image_name(claim.name())).await?
        {
            claim.evict()?;
        }
    }
    Ok(())
}

/// A renewed base image leaves behind those that were made of the old one. They go once they have long been unused.
pub(crate) async fn remove_outdated(builds: &BuildContext) -> Result<(), BuildError> {
    for name in images::names_in(&builds.docker, &super::repository(&builds.cache)).await? {
        let last_use = builds.cache.last_use(&format!("image-{}", name.rsplit(':').next().unwrap_or_default()));
        // Without a record of a use it is a snapshot, or belongs to a cache that a CI system has just restored.
        if last_use != SystemTime::UNIX_EPOCH && last_use.elapsed().unwrap_or_default() > 2 * MAX_AGE {
            images::remove_unless_used(&builds.docker, &name).await?;
        }
    }
    Ok(())
}
