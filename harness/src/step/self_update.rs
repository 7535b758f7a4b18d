//! An agent that installs itself: the server that it downloads from, and what stands in for a package manager.

use std::time::{Duration, Instant};

use super::ask;
use super::context::Context;
use crate::check::Answer;
use crate::node::Node;
use crate::outcome::Abort;
use crate::packages::Offer;
use crate::platform::facts::{InstallerState, Look, Probe};
use crate::platform::linux;
use crate::platform::machine::{Extent, Kind, Machine};
use crate::template::as_text;
use crate::transport::Upload;
use crate::version::Version;

const BETWEEN_QUESTIONS: Duration = Duration::from_millis(250);

fn server(cx: Context<'_>) -> &Node {
    cx.testbed.nodes.iter().find(|node| node.plan.serves_releases()).expect("such an agent's cell has a server")
}

/// Adds a release's files to those that the server has. A file of the same name is replaced.
pub(super) async fn publish(cx: Context<'_>, offer: &Offer) -> Result<(), Abort> {
    cx.node.history().unpacked.push(offer.unpacked.clone());
    let mut published = cx.steps.published.lock().await;
    if *published != offer.checksums {
        let sizes = offer.files.iter().filter_map(|(_, file)| Some(file.metadata().ok()?.len()));
        // A release may have an archive for each architecture, and they differ a little in size.
        let large = Upload::bytes(format!("{}.large", linux::RELEASES), (sizes.max().unwrap_or(0) / 2).to_string());
        let files = offer
            .files
            .iter()
            .map(|(name, file)| Upload::host_file(format!("{}/{name}", linux::RELEASES), file.clone()));
        server(cx).put(&files.chain([large]).collect::<Vec<_>>()).await?;
        published.clone_from(&offer.checksums);
    }
    Ok(())
}

/// `action` is arm, pause, cut or resume.
pub(super) async fn gate_download(cx: Context<'_>, action: &str, limit: Duration) -> Result<(), Abort> {
    let operation = format!("land a fault in the download of {}", cx.node.plan.name);
    server(cx).must(&operation, &linux::releases([action, &cx.node.plan.name]).timeout(limit)).await.map(drop)
}

/// The update has ended once the agent says that it runs `target`. Returns when that changes, or after `seconds`.
pub(super) async fn look(cx: Context<'_>, target: &Version, last: InstallerState, seconds: u32) -> Result<Look, Abort> {
    let started = Instant::now();
    loop {
        let has_ended = last == InstallerState::Ended
            || matches!(ask::version_now(cx).await?, Answer::Given(it) if it.success && target.is_called(&as_text(&it.value)));
        let state = if has_ended { InstallerState::Ended } else { InstallerState::Waiting };
        if state != last || started.elapsed().as_secs() >= seconds.into() {
            return Ok(Look { state, is_idle: false });
        }
        tokio::time::sleep(BETWEEN_QUESTIONS).await;
    }
}

/// Call once the agent's installer has ended.
pub(super) async fn note_install(node: &Node) -> Result<(), Abort> {
    node.must("note the time of the install", &linux::note_install()).await.map(drop)
}

/// Marks the files that came with a release, by their content, so that the checks take them for a package's.
pub(super) async fn mark_shipped(node: &Node, machine: &mut Machine) -> Result<Probe<()>, Abort> {
    let releases = node.history().unpacked.clone();
    let Some(surveyor) = node.guest.surveyor().filter(|_| !releases.is_empty()) else { return Ok(Ok(())) };
    let candidates = machine.files.entries.iter().filter(|(_, file)| {
        file.kind == Kind::File && !file.is_packaged && releases.iter().any(|sums| sums.contains_key(&file.size))
    });
    let digests =
        surveyor.digests(&candidates.map(|(path, _)| (path.clone(), Extent::Whole)).collect::<Vec<_>>()).await?;
    Ok(digests.map(|digests| {
        for ((path, _), digest) in digests {
            if let Some(file) = machine.files.entries.get_mut(&path) {
                file.is_packaged =
                    releases.iter().filter_map(|it| it.get(&file.size)).any(|sums| sums.contains(&digest.sum));
            }
        }
    }))
}
