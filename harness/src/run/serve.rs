//! What a node can install: its repository of packages, and its folder of wheels.

use std::path::PathBuf;

use super::Abort;
use super::node::Node;
use super::testbed::Testbed;
use crate::agent;
use crate::packages::{Offer, Release};
use crate::platform::{linux, system};
use crate::transport::Upload;

impl Testbed<'_> {
    /// Makes `release` the only one that the node's repository offers.
    pub(super) async fn offer(&self, node: &Node, release: &Release) -> Result<&Offer, Abort> {
        let offer = self.supplies.offer(node.index, release);
        self.serve(node, offer).await.map(|()| offer)
    }

    pub(super) async fn serve(&self, node: &Node, offer: &Offer) -> Result<(), Abort> {
        let upload = |(name, file): &(String, PathBuf)| {
            Upload::host_file(system::path(node.os(), &format!("repository/{name}")), file.clone())
        };
        if !node.os().is_linux() {
            node.must("empty the repository", &system::empty_folder(node.os(), "repository")).await?;
        }
        node.put(&offer.files.iter().map(upload).collect::<Vec<_>>()).await?;
        if node.os().is_linux() {
            node.must(
                "index the repository",
                &linux::use_repository(
                    self.cell.is_sealed(&node.plan),
                    offer.files.iter().map(|(name, _)| name.as_str()),
                ),
            )
            .await?;
        }
        Ok(())
    }

    /// Call after each change of the agent, since only the node knows which Python a release brought.
    /// It may start a builder, so the caller must hold no core.
    pub(super) async fn serve_wheels(&self, node: &Node) -> Result<(), Abort> {
        let wheels = &self.cell.wheels;
        let mut files = wheels.files.clone();
        if !wheels.requirements.is_empty() {
            let script = linux::python_versions(self.cell.agent.python.as_deref());
            let found = node.must("ask for the versions of Python", &agent::command(&script, &node.plan.id)).await?;
            let pythons: std::collections::BTreeSet<_> =
                found.lines().chain(wheels.pythons.iter().map(String::as_str)).collect();
            if pythons.is_empty() {
                return Err(node.broken("choose wheels", "it has no Python yet; name a version under `serve.python`"));
            }
            files.extend(crate::packages::wheels::wheels(self.runner.store, &wheels.requirements, pythons).await?);
        }
        if !files.is_empty() {
            files.push(linux::pip_settings(self.cell.is_sealed(&node.plan)));
            node.put(&files).await?;
        }
        Ok(())
    }
}
