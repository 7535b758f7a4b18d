//! `harness clean`

use super::engine::{connect, open_state};
use super::exit::{Exit, Failure};
use crate::backend::docker::images;
use crate::cache::Cache;
use crate::image;
use crate::session::sweep::sweep_dead_runs;
use crate::words::counted;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Also remove the cached images and packages
    #[arg(long)]
    cache: bool,
}

pub(super) async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let state = open_state()?;
    let backends = connect(&state).await?;
    let (removed, live) = sweep_dead_runs(&backends, &state).await?;
    let kept = state.kept()?.len();
    super::print(&format!("Removed what dead runs left: {} of nodes.", counted(removed, "group")))?;
    if live + kept > 0 {
        super::print(&format!(
            "Left alone: {} and {}. `harness destroy` removes kept cells.",
            counted(live, "live run"),
            counted(kept, "kept cell")
        ))?;
    }
    if arguments.cache {
        let cache = Cache::open()?;
        if live + kept + cache.live_runs()?.len() > 0 {
            return Err(Failure::testbed("the cache is in use, and was not removed"));
        }
        let images = images::remove_images(&backends.docker, &image::repository(&cache)).await?;
        cache.clear()?;
        super::print(&format!(
            "Removed {}, and the packages in {}.",
            counted(images, "image"),
            cache.root().display()
        ))?;
    }
    Ok(Exit::SUCCESS)
}
