//! `harness status`

use super::exit::{Exit, Failure};
use super::kept;
use crate::backend::Backend;
use crate::backend::docker::Docker;
use crate::state::State;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Also those kept from other folders
    #[arg(long)]
    all: bool,
}

pub(super) async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let cells = kept::cells(&State::open(&Docker::address())?, arguments.all)?;
    if cells.is_empty() {
        return super::print("No nodes are kept.").map(|()| Exit::SUCCESS);
    }
    let docker = Docker::connect().await?;
    for kept in cells {
        super::print(&format!("{} (kept at {} from {})", kept.cell, kept.since, kept.project.display()))?;
        for node in kept.nodes {
            let state = if docker.is_running(&node.handle).await? { "running" } else { "stopped or gone" };
            super::print(&format!("  {:<28} {:<16} {state}", format!("{}/{}", kept.group, node.name), node.platform))?;
        }
    }
    Ok(Exit::SUCCESS)
}
