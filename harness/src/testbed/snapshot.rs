//! Starts each machine from the latest of its set-up stages that has a snapshot, and saves those that are missing.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Testbed, settings};
use crate::cache::{self, Claim};
use crate::image::snapshot::{claim_snapshot, find_snapshot};
use crate::node::{Node, Stages};
use crate::outcome::Abort;
use crate::plan::stages::setup_stages;
use crate::plan::{Action, Probe};
use crate::secrets;
use crate::transport::{Content, Upload};

/// The snapshots that one cell is to make, by their keys.
#[derive(Default)]
pub(crate) struct Claims(Mutex<HashMap<String, Claim>>);

impl Claims {
    pub(crate) fn take(&self, key: &str) -> Option<Claim> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(key)
    }
}

/// `None` if one of the files holds a secret.
async fn digest(testbed: &Testbed<'_>, files: &[Upload]) -> Result<Option<String>, Abort> {
    let mut parts = Vec::new();
    for Upload { path, content, mode } in files {
        let content = match content {
            Content::Bytes(bytes) if secrets::appear_in(&String::from_utf8_lossy(bytes)) => return Ok(None),
            Content::Bytes(bytes) => cache::key([bytes]),
            Content::HostFile(file) => testbed.resources.store.checksum(file).await?,
        };
        parts.push(format!("{} {mode} {content}", path.display()));
    }
    Ok(Some(cache::key(parts)))
}

/// A key for each stage, up to the first that brings a secret to the node. An image outlives the run, so none is
/// made from there on.
async fn keys(testbed: &Testbed<'_>, node: &Node) -> Result<Vec<String>, Abort> {
    let (mut keys, mut inputs, wheels, artifacts) =
        (Vec::new(), Vec::new(), &testbed.cell.wheels, testbed.given.artifacts);
    for step in setup_stages(testbed.cell, node.index).concat() {
        let input = match &step.action {
            Action::Install { release, .. } => {
                let offer = artifacts.offer(node.index, release);
                let configure: Vec<_> = testbed.with_twin(node).map(|node| &node.role().configure).collect();
                let image = artifacts.images[node.index].as_ref().map(|image| &image.id);
                let system = (image, node.plan.memory, testbed.in_memory(node), testbed.is_faithful(), configure);
                inputs.extend(node.plan.hostname.clone());
                inputs.push(format!(
                    "{:?}",
                    (system, &offer.checksums, &offer.pins, &wheels.requirements, &wheels.pythons)
                ));
                digest(
                    testbed,
                    &[settings::own_files(node)?, settings::files(testbed, node, true)?, wheels.files.clone()].concat(),
                )
                .await?
            }
            Action::Equip => Some(format!(
                "{:?}",
                (testbed.cell.preinstalled_on(node.index), &artifacts.equipment(node.index).checksums)
            )),
            Action::Put(files) => digest(testbed, files).await?,
            Action::Probe(probe @ (Probe::Run(script) | Probe::PowerShell(script))) => {
                (!secrets::appear_in(script)).then(|| format!("{probe:?} {:?}", step.timeout))
            }
            Action::Restart => {
                keys.push(cache::key(&inputs));
                continue;
            }
            other => unreachable!("{other:?} is no part of a set-up stage"),
        };
        let Some(input) = input else { break };
        inputs.push(input);
    }
    Ok(keys)
}

/// Finds each machine's snapshot, and claims those that this cell is to make. While another cell is making one
/// of them it waits, and holds no claim meanwhile, so two cells never wait for each other.
pub(crate) async fn find(testbed: &Testbed<'_>) -> Result<Claims, Abort> {
    let (builds, mut machines) = (&testbed.resources.store.builds, Vec::new());
    for node in testbed.machines() {
        machines.push((node, keys(testbed, node).await?));
    }
    let mut waiting = None;
    'again: loop {
        let mut claims = HashMap::new();
        for (node, keys) in &machines {
            let mut stages = Stages { keys: keys.clone(), ..Stages::default() };
            for (at, key) in keys.iter().enumerate().rev() {
                let mut image = find_snapshot(builds, key).await?;
                if image.is_none() && !claims.contains_key(key) {
                    let Some(claim) = claim_snapshot(builds, key)? else {
                        drop(claims);
                        waiting.get_or_insert_with(|| testbed.timeline.waiting("another cell to make its snapshot"));
                        tokio::time::sleep(Duration::from_millis(250)).await;
                        continue 'again;
                    };
                    // Its maker may have finished just now.
                    image = find_snapshot(builds, key).await?;
                    claims.extend(image.is_none().then(|| (key.clone(), claim)));
                }
                if image.is_some() {
                    (stages.image, stages.in_image) = (image, at + 1);
                    break;
                }
            }
            node.history().stages = stages;
        }
        return Ok(Claims(Mutex::new(claims)));
    }
}
