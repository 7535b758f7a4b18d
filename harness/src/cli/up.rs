//! `harness up`

use std::path::PathBuf;

use super::engine;
use super::exit::{Exit, Failure};
use super::long_lived::{self, Fleet};
use super::run::DEFAULT_OUTPUT;
use super::selection::{Overrides, Selection, Target};
use crate::plan::long_lived::{for_restart, parts, shape};
use crate::plan::{Plan, Releases};
use crate::report::OutputFolder;
use crate::secrets::mask_logins;
use crate::session::{Session, resolve};
use crate::state::LongLived;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The folder for results.json, junit.xml and logs
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    output: PathBuf,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let results = || std::fs::read(OutputFolder::last_results(&arguments.output)).ok();
    let (earlier, exit) = (results(), bring_up(&arguments).await.unwrap_or_else(Failure::report));
    // Nodes that are up already keep their last results. A command that broke off leaves none.
    if ![Exit::SUCCESS, Exit::FAILED].contains(&exit) && results() == earlier {
        OutputFolder::retire(&arguments.output).ok();
    }
    Ok(exit)
}

async fn bring_up(arguments: &Arguments) -> Result<Exit, Failure> {
    let selection = arguments.target.load()?;
    selection.scenario.secrets.require_all()?;
    let plan = |releases: &Releases| selection.plan(&arguments.target.filters, releases);
    plan(&Releases::default())?;

    engine::in_session(arguments.target.overrides.offline, async |session| {
        let _lock = session.lock_project(&selection.scenario)?;
        let mut cells = resolve::from_sources(session, plan).await?.0.cells;
        let is_picked = |fleet: &Fleet| cells.iter().any(|(_, cell)| cell.id == fleet.kept.cell);
        if let Some(fleet) = long_lived::fleets(&session.state)?.into_iter().find(is_picked) {
            return again(session, &selection, &fleet, arguments).await;
        }
        let count = cells.len();
        if count == 0 {
            return Err(Failure::new(Exit::NOTHING_RAN, selection.nothing_matches()));
        }
        let (combination, _) = cells.swap_remove(cells.iter().position(|(_, cell)| cell.skip.is_none()).unwrap_or(0));
        let of_one = |releases: &Releases| Plan::of_one(&selection.scenario, combination.clone(), releases);
        let (as_written, mut plan) = (of_one(&Releases::default())?, resolve::from_sources(session, of_one).await?.0);
        plan.warnings().iter().for_each(|warning| super::tell("warning", warning));
        let cell = plan.cells.remove(0).1;
        if count > 1 {
            super::tell("note", &format!("of {count} cells, {} is brought up; a filter picks another", cell.id));
        }
        let Overrides { settings, packages, sources, backend, hosts, boxes, reset, allow_local, .. } =
            arguments.target.overrides.clone();
        // Later commands fetch nothing, so they can do without the logins of the addresses.
        let hide = |texts: Vec<String>| texts.iter().map(|text| mask_logins(text)).collect();
        let record = LongLived {
            scenario: arguments.target.scenario.clone(),
            settings: hide(settings),
            packages: packages.as_deref().map(mask_logins),
            sources: hide(sources),
            backend,
            hosts,
            boxes,
            reset,
            allow_local,
            axes: combination.0.iter().map(|(axis, value)| (axis.clone(), mask_logins(&value.label))).collect(),
            parts: parts(&as_written.cells[0].1),
            shape: shape(&as_written.cells[0].1),
            ..LongLived::default()
        };
        long_lived::execute(session, &selection, &cell, record, None, &arguments.output).await
    })
    .await
}

/// Starts what has stopped, and otherwise touches nothing.
async fn again(
    session: &Session,
    selection: &Selection,
    fleet: &Fleet,
    arguments: &Arguments,
) -> Result<Exit, Failure> {
    let (cell, mut stopped) = (fleet.cell(selection)?, false);
    for node in &fleet.kept.nodes {
        stopped |= !super::kept::is_up(&session.backends, node).await?;
    }
    if stopped {
        let restart = for_restart(cell);
        let exit = long_lived::execute(
            session,
            selection,
            &restart,
            fleet.record.clone(),
            Some(&fleet.kept),
            &arguments.output,
        )
        .await?;
        if exit != Exit::SUCCESS {
            return Ok(exit);
        }
    }
    let id = &fleet.kept.cell;
    if !fleet.record.is_green {
        let advice = "fix the tree and run `harness provision`, or start again after `harness destroy`";
        return Err(Failure::new(Exit::FAILED, format!("{id} is up, but its last run was red; {advice}")));
    }
    super::print(&format!("{id} is up. `harness provision` applies its tree again.")).map(|()| Exit::SUCCESS)
}
