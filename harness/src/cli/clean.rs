//! `harness clean`

use super::exit::{Exit, Failure};
use crate::backend::docker::Docker;
use crate::cache::Cache;
use crate::image;
use crate::run::sweep::sweep_dead_runs;
use crate::state::State;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Also remove the cached images and packages
    #[arg(long)]
    cache: bool,
}

pub(super) async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let (docker, state) = (Docker::connect().await?, State::open(&Docker::address())?);
    let (removed, live) = sweep_dead_runs(&docker, &state).await?;
    let kept = state.kept()?.len();
    super::print(&format!("Removed what dead runs left: {removed} group(s) of containers."))?;
    if live + kept > 0 {
        super::print(&format!(
            "Left alone: {live} live run(s), and {kept} kept cell(s), which `harness destroy` removes."
        ))?;
    }
    if arguments.cache {
        if live + kept > 0 {
            return Err(Failure::testbed("the cache is in use, and was not removed"));
        }
        let cache = Cache::open()?;
        let images = docker.remove_images(&image::repository(&cache)).await?;
        cache.clear()?;
        super::print(&format!("Removed {images} image(s), and the packages in {}.", cache.root().display()))?;
    }
    Ok(Exit::SUCCESS)
}
