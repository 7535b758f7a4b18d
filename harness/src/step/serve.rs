//! What a node can install: its repository of packages, and its folder of wheels.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::context::Context;
use super::self_update;
use crate::agent;
use crate::outcome::Abort;
use crate::packages::{self, Offer};
use crate::platform::{linux, system};
use crate::transport::Upload;

/// Makes a release of the agent available to the node.
pub(super) async fn release(cx: Context<'_>, offer: &Offer) -> Result<(), Abort> {
    if cx.node.plan.installs_itself() { self_update::publish(cx, offer).await } else { packages(cx, offer).await }
}

/// Makes these packages the only ones that the node's repository offers.
pub(super) async fn packages(Context { cell, node, .. }: Context<'_>, offer: &Offer) -> Result<(), Abort> {
    let upload = |(name, file): &(String, PathBuf)| {
        Upload::host_file(system::path(node.os(), &format!("repository/{name}")), file.clone())
    };
    node.guest.offer(&offer.files.iter().map(upload).collect::<Vec<_>>(), cell.is_sealed(&node.plan)).await
}

/// Call after each change of the agent, since only the node knows which Python a release brought.
/// It may start a builder, so the caller must hold no core.
pub(super) async fn wheels(Context { testbed, cell, node, .. }: Context<'_>) -> Result<(), Abort> {
    let (wheels, mut files) = (&cell.wheels, cell.wheels.files.clone());
    if !wheels.requirements.is_empty() {
        let script = linux::python_versions(cell.agent.python.as_deref());
        let found = node.must("ask for the versions of Python", &agent::command(&script, &node.plan.id)).await?;
        let pythons: BTreeSet<_> = found.lines().chain(wheels.pythons.iter().map(String::as_str)).collect();
        if pythons.is_empty() {
            return Err(node.broken("choose wheels", "it has no Python yet; name a version under `serve.python`"));
        }
        files.extend(packages::wheels::wheels(testbed.resources.store, &wheels.requirements, pythons).await?);
    }
    if !files.is_empty() {
        files.push(linux::pip_settings(cell.is_sealed(&node.plan)));
        node.put(&files).await?;
    }
    Ok(())
}
