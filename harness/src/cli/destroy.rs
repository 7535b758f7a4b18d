//! `harness destroy`

use super::engine::{connect, open_state};
use super::exit::{Exit, Failure};
use super::kept;
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// A group from `harness status`, or a part of a cell's id [default: all that were kept from this folder]
    cell: Option<String>,
    /// Also those kept from other folders
    #[arg(long, conflicts_with = "cell")]
    all: bool,
}

pub(super) async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let state = open_state()?;
    let cells = match &arguments.cell {
        Some(text) => kept::cells_called(&state, text)?,
        None => kept::cells(&state, arguments.all)?,
    };
    match (&arguments.cell, cells.is_empty()) {
        (Some(text), true) => {
            return Err(InputError::new(format!("no kept cell fits `{text}`"))
                .help("`harness status` lists them")
                .into());
        }
        (None, true) => return super::print("No nodes are kept.").map(|()| Exit::SUCCESS),
        _ => {}
    }
    let backends = connect(&state).await?;
    for kept in cells {
        backends.destroy_group(&kept.group).await?;
        state.forget(&kept.group)?;
        super::print(&format!("Removed {} ({})", kept.group, kept.cell))?;
    }
    Ok(Exit::SUCCESS)
}
