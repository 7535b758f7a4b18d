//! Starts each machine from the longest of its beginnings that has a snapshot, and makes those that are missing.

use std::collections::HashMap;
use std::sync::PoisonError;
use std::time::Duration;

use super::Abort;
use super::node::{Installed, Node};
use super::testbed::{Findings, Testbed};
use crate::backend::docker::containers;
use crate::cache;
use crate::plan::{Action, Probe, Step};
use crate::platform::{linux, system};
use crate::results::Verdict;
use crate::transport::{Content, Upload};

/// How far a machine is along its beginnings.
#[derive(Default)]
pub(super) struct Progress {
    /// For each of its restarts, a key of all that comes before. Empty without snapshots.
    keys: Vec<String>,
    /// The snapshot that it starts from, and how many restarts lie in that.
    pub(super) image: Option<String>,
    found: usize,
    passed: usize,
}

impl Testbed<'_> {
    async fn digest(&self, files: &[Upload]) -> Result<String, Abort> {
        let mut parts = Vec::new();
        for Upload { path, content, mode } in files {
            let content = match content {
                Content::Bytes(bytes) => cache::key([bytes]),
                Content::HostFile(file) => self.runner.store.checksum(file).await?,
            };
            parts.push(format!("{path:?} {mode} {content}"));
        }
        Ok(cache::key(parts))
    }

    async fn keys(&self, node: &Node) -> Result<Vec<String>, Abort> {
        let (mut keys, mut inputs, wheels) = (Vec::new(), Vec::new(), &self.cell.wheels);
        for step in crate::plan::stages::setup_stages(self.cell, node.index).concat() {
            match &step.action {
                Action::Install { release, .. } => {
                    let offer = self.supplies.offer(node.index, release);
                    let configure: Vec<_> = self.with_twin(node).map(|node| &node.role.configure).collect();
                    let image = self.supplies.images[node.index].as_ref().map(|image| &image.id);
                    let system = (image, node.plan.memory, self.in_memory(node.index), configure);
                    inputs.push(format!(
                        "{:?}",
                        (system, &offer.checksums, &offer.pins, &wheels.requirements, &wheels.pythons)
                    ));
                    let files = [self.own_files(node)?, self.settings_files(node, true)?, wheels.files.clone()];
                    inputs.push(self.digest(&files.concat()).await?);
                }
                Action::Put(files) => inputs.push(self.digest(files).await?),
                Action::Probe(probe @ (Probe::Run(_) | Probe::PowerShell(_))) => {
                    inputs.push(format!("{probe:?} {:?}", step.timeout))
                }
                Action::Restart => keys.push(cache::key(&inputs)),
                other => unreachable!("{other:?} is no part of a beginning"),
            }
        }
        Ok(keys)
    }

    /// Finds each machine's snapshot, and claims those that this cell is to make. While another cell is making one
    /// of them it waits, and holds no claim meanwhile, so two cells never wait for each other.
    pub(super) async fn find_snapshots(&self) -> Result<(), Abort> {
        let (builds, mut machines) = (&self.runner.store.builds, Vec::new());
        for (index, _) in self.own_machines().filter(|_| self.runner.options.snapshots) {
            machines.push((&self.nodes[index], self.keys(&self.nodes[index]).await?));
        }
        'again: loop {
            let mut claims = HashMap::new();
            for (node, keys) in &machines {
                let mut progress = Progress { keys: keys.clone(), ..Progress::default() };
                for (at, key) in keys.iter().enumerate().rev() {
                    let mut image = crate::image::snapshot::find_snapshot(builds, key).await?;
                    if image.is_none() && !claims.contains_key(key) {
                        let Some(claim) = crate::image::snapshot::claim_snapshot(builds, key)? else {
                            drop(claims);
                            tokio::time::sleep(Duration::from_millis(250)).await;
                            continue 'again;
                        };
                        // Its maker may have finished just now.
                        image = crate::image::snapshot::find_snapshot(builds, key).await?;
                        claims.extend(image.is_none().then(|| (key.clone(), claim)));
                    }
                    if image.is_some() {
                        (progress.image, progress.found) = (image, at + 1);
                        break;
                    }
                }
                node.history().snapshots = progress;
            }
            *self.claims.lock().unwrap_or_else(PoisonError::into_inner) = claims;
            return Ok(());
        }
    }

    /// Whether the machine has a restart ahead, and so must know nothing of its own cell yet.
    pub(super) fn is_anonymous(&self, node: &Node) -> bool {
        node.history().snapshots.passed < crate::plan::stages::setup_stages(self.cell, node.index).len()
    }

    pub(super) fn will_restart(&self, node: &Node) -> bool {
        let progress = &node.history().snapshots;
        progress.passed.max(progress.found) < crate::plan::stages::setup_stages(self.cell, node.index).len()
    }

    /// What the step found when the machine's snapshot was made, if it lies in there.
    pub(super) fn recall(&self, step: &Step, node: &Node) -> Option<Findings> {
        let is_inside = {
            let progress = &node.history().snapshots;
            progress.passed < progress.found
        };
        match &step.action {
            _ if !is_inside => return None,
            Action::Restart => return None,
            Action::Install { release, .. } => {
                let installed = Installed::new(release, self.supplies.offer(node.index, release));
                self.with_twin(node).for_each(|node| node.history().installed = Some(installed.clone()));
            }
            Action::Probe(_) => {
                return Some(Findings::of_step(
                    step,
                    node,
                    [Verdict::passed("as expected, when its snapshot was made")],
                ));
            }
            _ => {}
        }
        Some(Findings::default())
    }

    pub(super) async fn restart(&self, node: &Node) -> Result<(), Abort> {
        let (key, passed, found) = {
            let progress = &mut node.history().snapshots;
            progress.passed += 1;
            (progress.keys.get(progress.passed - 1).cloned(), progress.passed, progress.found)
        };
        if passed < found {
            return Ok(());
        }
        let roles = || self.with_twin(node).map(|node| &node.role);
        if passed > found {
            let _core = self.core().await;
            let services: Vec<_> = roles().map(|role| role.service.as_str()).collect();
            node.must("get ready for its restart", &linux::freeze(&services, &self.in_memory(node.index))).await?;
            let claim = key.and_then(|key| self.claims.lock().unwrap_or_else(PoisonError::into_inner).remove(&key));
            if let Some(claim) = claim {
                crate::image::snapshot::save_snapshot(&self.runner.store.builds, claim, &node.handle).await?;
            }
            containers::restart(&self.runner.backends.docker, &node.handle).await?;
        }
        if !self.is_anonymous(node) {
            self.join_controller().await?;
        }
        let _core = self.core().await;
        node.put(&self.settings_files(node, self.is_anonymous(node))?).await?;
        let scripts: Vec<_> =
            roles().flat_map(|role| role.renew.iter().chain(&role.configure)).map(String::as_str).collect();
        let logs: Vec<_> = roles().flat_map(|role| role.logs.clone()).collect();
        node.must("restart", &node.own_command(&linux::thaw(&logs, &scripts)).env("NODE_ID", self.id_of(node)))
            .await
            .map(drop)
    }

    /// What a script of the scenario or the definition gets as `$NODE_ID`.
    pub(super) fn id_of<'a>(&self, node: &'a Node) -> &'a str {
        if self.is_anonymous(node) { ANONYMOUS } else { &node.plan.id }
    }

    /// The harness's scripts and the definition's files.
    pub(super) fn own_files(&self, node: &Node) -> Result<Vec<Upload>, Abort> {
        let files = node
            .plan
            .agent
            .uploads(node.os())
            .map_err(|cause| node.broken("read the agent definition's files", cause))?;
        Ok([system::scripts(node.manager), files].concat())
    }
}

/// A node's id until its last restart.
pub(super) const ANONYMOUS: &str = "not-enrolled";
