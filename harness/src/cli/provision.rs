//! `harness provision`

use std::path::PathBuf;

use super::engine::{self, open_state};
use super::exit::{Exit, Failure};
use super::run::DEFAULT_OUTPUT;
use super::{kept, long_lived};
use crate::plan::long_lived::for_provisioning;
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// The scenario as `up` got it, a group from `harness status`, or a part of a cell's id [default: the one that is up]
    cell: Option<String>,
    /// The folder for results.json, junit.xml and logs
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    output: PathBuf,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    crate::report::OutputFolder::retire(&arguments.output)?;
    let mut fleets = long_lived::fleets(&open_state()?)?;
    if let Some(text) = &arguments.cell {
        fleets.retain(|fleet| {
            [&fleet.kept.group, &fleet.record.scenario].contains(&text) || fleet.kept.cell.contains(text)
        });
    }
    let fleet = match &fleets[..] {
        [only] => only,
        [] => {
            return Err(InputError::new("no cell that is up in this folder fits")
                .help("run `harness up SCENARIO` first")
                .into());
        }
        several => {
            let names: Vec<_> =
                several.iter().map(|fleet| format!("{} ({})", fleet.kept.group, fleet.kept.cell)).collect();
            return Err(InputError::new("more than one cell is up")
                .help(format!("name one of {}", names.join(", ")))
                .into());
        }
    };
    let selection = fleet.selection()?;
    selection.scenario.secrets.require_all()?;
    let cell = for_provisioning(fleet.cell(&selection)?);
    if cell.steps.is_empty() {
        return Err(Failure::new(Exit::NOTHING_RAN, format!("{} has no `apply` step to run again", cell.id)));
    }
    engine::in_session(false, async |session| {
        let _lock = session.lock_project(&selection.scenario)?;
        for node in &fleet.kept.nodes {
            if !kept::is_up(&session.backends, node).await? {
                return Err(Failure::testbed(format!("{} is not running; `harness up` starts it", node.name)));
            }
        }
        long_lived::execute(session, &selection, &cell, fleet.record.clone(), Some(&fleet.kept), &arguments.output)
            .await
    })
    .await
}
