//! Snapshots of nodes, as images, and the cache's limit, which counts them too.

use super::{BuildError, Workshop};
use crate::cache::{Cache, Claim};
use crate::state::write_atomically;

const PREFIX: &str = "snapshot-";

fn tag(key: &str) -> String {
    format!("{PREFIX}{key}")
}

impl Workshop {
    /// The image's id.
    pub(crate) async fn find_snapshot(&self, key: &str) -> Result<Option<String>, BuildError> {
        self.cache.touch(&tag(key))?;
        Ok(self.docker.image_id(&self.image_name(&tag(key))).await?)
    }

    /// `None` while another cell is making it.
    pub(crate) fn claim_snapshot(&self, key: &str) -> Result<Option<Claim<'_>>, BuildError> {
        Ok(self.cache.try_claim(&tag(key))?)
    }

    pub(crate) async fn save_snapshot(&self, claim: Claim<'_>, handle: &str) -> Result<(), BuildError> {
        let (entry, image) = (self.cache.entry(claim.name()), self.image_name(claim.name()));
        let record = |size: u64| {
            write_atomically(&entry, format!("{}{size}", Cache::OUTSIDE).as_bytes())
                .map_err(|cause| self.cache.error(cause))
        };
        // Before it is made, so that no image is ever unknown to the cache.
        record(0)?;
        self.docker.commit(handle, &image).await?;
        Ok(record(self.docker.top_layer_size(&image).await?)?)
    }

    /// A kept guest reads its base disk for as long as it lives, so `has_kept_nodes` spares those.
    pub(crate) async fn trim_cache(&self, limit: u64, has_kept_nodes: bool) -> Result<(), BuildError> {
        for claim in self.cache.surplus(limit, |name| !(has_kept_nodes && name.starts_with("disk-")))? {
            if !claim.name().starts_with(PREFIX)
                || self.docker.remove_unless_used(&self.image_name(claim.name())).await?
            {
                claim.evict()?;
            }
        }
        Ok(())
    }
}
