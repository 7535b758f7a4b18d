//! What a node gets beside the agent. It is all set-up, so a failure is the testbed's.

use super::context::Context;
use super::serve;
use crate::outcome::Abort;
use crate::platform::linux;
use crate::transport::Upload;

pub(super) async fn equip(cx: Context<'_>) -> Result<(), Abort> {
    let Context { testbed, cell, node, .. } = cx;
    if node.plan.serves_releases() {
        return node.must("start serving the releases", &linux::releases(["start"])).await.map(drop);
    }
    let (artifacts, _core) = (testbed.given.artifacts, testbed.core().await);
    let offer = artifacts.equipment(node.index);
    // The image may have them all.
    if offer.files.is_empty() {
        return Ok(());
    }
    serve::packages(cx, offer).await?;
    let with_agent = cell.releases_of(node.index).next().map(|release| &artifacts.offer(node.index, release).pins);
    let mut names = cell.preinstalled_on(node.index);
    names.retain(|name| !with_agent.into_iter().flatten().any(|(own, _)| own == name));
    if !names.is_empty() {
        let output = node.run(&linux::add_packages(&names)).await?;
        if !output.succeeded() {
            return Err(node.broken(&format!("install {}", names.join(", ")), output.describe_failure()));
        }
    }
    Ok(())
}

/// The key is made after any snapshot, and leaves the cell's nodes only to pass from one to the next.
pub(super) async fn connect(Context { node, progress, .. }: Context<'_>, inventory: &str) -> Result<(), Abort> {
    let make = async || node.must("make a key for ssh", &linux::new_ssh_key()).await;
    let key = progress.ssh_key.get_or_try_init(make).await?;
    node.put(&[Upload::bytes(linux::INVENTORY, inventory)]).await?;
    node.must("set up ssh", &linux::join_by_ssh(key)).await.map(drop)
}
