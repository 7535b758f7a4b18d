//! `harness status`

use super::engine::{connect, open_state};
use super::exit::{Exit, Failure};
use super::kept;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Also those kept from other folders
    #[arg(long)]
    all: bool,
}

pub(super) async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let state = open_state()?;
    let cells = kept::cells(&state, arguments.all)?;
    if cells.is_empty() {
        return super::print("No nodes are kept.").map(|()| Exit::SUCCESS);
    }
    let backends = connect(&state).await?;
    for kept in cells {
        super::print(&format!("{} (kept at {} from {})", kept.cell, kept.since, kept.project.display()))?;
        for node in kept.nodes {
            let (name, kind) = (format!("{}/{}", kept.group, node.name), kept::kind_of(&node)?);
            let state = if backends.get(kind).is_running(&node.handle).await? { "running" } else { "stopped or gone" };
            super::print(&format!("  {name:<28} {:<16} {kind:<8} {state}", node.platform))?;
        }
    }
    Ok(Exit::SUCCESS)
}
