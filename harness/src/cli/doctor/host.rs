//! What this host has, and what it can run.

use crate::backend::Kind;
use crate::backend::docker::Address;
use crate::backend::docker::Docker;
use crate::backend::docker::images;
use crate::cache::Cache;
use crate::cli::engine::{connect, open_state};
use crate::cli::exit::{Exit, Failure};
use crate::cli::print;
use crate::image::can_bootstrap;
use crate::platform::Catalogue;
use crate::state::State;

pub(super) async fn run() -> Result<Exit, Failure> {
    let mut healthy = true;
    let mut show = |subject: &str, finding: Result<String, String>| {
        healthy &= finding.is_ok();
        let (mark, text) = finding.map_or_else(|problem| ("PROBLEM", problem), |fact| ("ok", fact));
        print(&format!("{mark:<8}{subject:<8}{text}"))
    };
    let docker = Docker::connect().await;
    let engine = match &docker {
        Ok(docker) => docker.info().await.map_err(|error| error.cause),
        Err(error) => Err(error.to_string()),
    };
    let is_podman = docker.as_ref().is_ok_and(|docker| docker.is_podman);
    let product = if is_podman { "Podman" } else { "Docker" };
    let engine = engine.and_then(|engine| match engine.os.as_str() {
        "linux" => Ok(format!(
            "{product} {} on {}: {} cores, {} GiB, cgroup v{}, {}",
            engine.version,
            engine.architecture,
            engine.cores,
            engine.memory >> 30,
            engine.cgroup_version,
            engine.storage_driver
        )),
        other => Err(format!("it runs {other} containers; switch it to Linux containers")),
    });
    show("engine", engine)?;
    if is_podman {
        print("LIMIT   engine  Podman cannot seal a node, so only a scenario with `network: open` runs")?;
    }
    show("cache", Cache::open().map_err(|error| error.to_string()).and_then(|cache| writable(cache.root())))?;
    show(
        "state",
        State::open(&Address::current().engine())
            .map_err(|error| error.to_string())
            .and_then(|state| writable(state.root())),
    )?;

    if let Ok(backends) = async { connect(&open_state()?).await }.await {
        print("\nBackends")?;
        for kind in <Kind as strum::IntoEnumIterator>::iter() {
            let availability = backends.availability(kind).await;
            let availability = availability.map_or_else(|why| format!("skipped: {why}"), |found| found.description);
            print(&format!("  {kind:<18}{availability}"))?;
        }
    }

    print("\nPlatforms")?;
    let has_mmdebstrap = can_bootstrap().await;
    for platform in Catalogue::builtin().all() {
        let (name, entry) = (&platform.name, &platform.entry);
        let image = entry.image.as_deref().unwrap_or_default();
        let is_local = match &docker {
            Ok(docker) if !image.is_empty() => images::image_id(docker, image).await.is_ok_and(|id| id.is_some()),
            _ => false,
        };
        let availability = match (platform.has_image(), &entry.bootstrap) {
            (false, _) => format!("runs with --host {name}=USER@HOST or --box {name}=BOX"),
            _ if let Some(base) = &platform.base => {
                format!("as {}; it only stands in for {}", base.name, platform.stands_in_for().unwrap_or_default())
            }
            _ if is_local => format!("runs: the engine has {image}"),
            (_, Some(_)) if has_mmdebstrap => {
                format!("runs: from {image} if a registry answers, else made by mmdebstrap")
            }
            (_, Some(_)) => format!("runs if {image} can be pulled; without a registry, install mmdebstrap"),
            (_, None) => format!("runs if {image} can be pulled"),
        };
        print(&format!("  {name:<18}{availability}"))?;
    }
    Ok(if healthy { Exit::SUCCESS } else { Exit::ERROR })
}

fn writable(folder: &std::path::Path) -> Result<String, String> {
    tempfile::tempfile_in(folder)
        .map(|_| folder.display().to_string())
        .map_err(|cause| format!("cannot write to {}: {cause}", folder.display()))
}
