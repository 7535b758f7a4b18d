//! What `up` and `provision` share: a cell whose nodes last, and a run on them.

use std::path::Path;

use super::exit::{Exit, Failure};
use super::kept;
use super::selection::{Overrides, Selection};
use crate::plan::long_lived::{changed_parts, shape};
use crate::plan::{Cell, Plan, Releases};
use crate::report::summary;
use crate::schedule::{Keep, Options, Task};
use crate::session::Session;
use crate::state::{Kept, LongLived, State};
use crate::yaml::InputError;

const START_AGAIN: &str = "run `harness destroy`, then `harness up`";

pub(super) struct Fleet {
    pub(super) kept: Kept,
    pub(super) record: LongLived,
}

/// Those that `up` made from the working folder.
pub(super) fn fleets(state: &State) -> Result<Vec<Fleet>, Failure> {
    let fleet = |kept: Kept| Some(Fleet { record: kept.long_lived.clone()?, kept });
    Ok(kept::cells(state, false)?.into_iter().filter_map(fleet).collect())
}

impl Fleet {
    pub(super) fn selection(&self) -> Result<Selection, InputError> {
        let LongLived { scenario, settings, packages, sources, backend, hosts, boxes, reset, allow_local, .. } =
            self.record.clone();
        Selection::load(
            &scenario,
            &Overrides {
                settings,
                packages,
                sources,
                backend,
                hosts,
                boxes,
                reset,
                allow_local,
                // No such step is run again on nodes that are up.
                allow_host_steps: true,
                ..Overrides::default()
            },
        )
    }

    /// The cell as the scenario describes it now, if the nodes can still stand for it.
    pub(super) fn cell(&self, selection: &Selection) -> Result<Cell, InputError> {
        let id = &self.kept.cell;
        if !self.record.is_enrolled {
            return Err(InputError::new(format!("{id} never came up whole")).help(START_AGAIN));
        }
        let combination = selection.combination(id, &self.record.axes)?;
        let mut cell = Plan::of_one(&selection.scenario, combination, &Releases::default())?.cells.remove(0).1;
        let planned = cell.machines().map(|(_, node)| (&node.name, Some(node.backend)));
        if !planned.eq(self.kept.nodes.iter().map(|node| (&node.name, kept::kind_of(node).ok()))) {
            return Err(InputError::new(format!("{id} now has other nodes than those that are up")).help(START_AGAIN));
        }
        if shape(&cell) != self.record.shape {
            let changed =
                "the nodes' settings, versions or served packages have changed in the scenario, and not on the nodes";
            let parts = changed_parts(&self.record.parts, &cell);
            return Err(InputError::new(if parts.is_empty() {
                changed.into()
            } else {
                format!("{changed}: {}", parts.join(", "))
            })
            .help(START_AGAIN));
        }
        if !self.record.never_run.is_empty() {
            let warning =
                InputError::new(format!("`up` ended before these steps: {}", self.record.never_run.join(", ")))
                    .help(START_AGAIN);
            super::tell("warning", &warning);
            cell.warnings.push(warning);
        }
        Ok(cell)
    }
}

/// Runs the cell's steps, on the nodes of `kept` if there are any, and leaves the nodes up.
pub(super) async fn execute(
    session: &Session,
    selection: &Selection,
    cell: &Cell,
    record: LongLived,
    kept: Option<&Kept>,
    output: &Path,
) -> Result<Exit, Failure> {
    let task = Task { kept, ..Task::new(cell, selection.rerun(&[], cell)) };
    let options = Options {
        keep: Keep::Always,
        long_lived: Some(record),
        ..Options::one_at_a_time(output.into(), !selection.overrides.no_snapshots)
    };
    let results = session
        .execute(&selection.scenario, &[task], options, crate::results::Results::default(), |_| Vec::new())
        .await?;
    super::print(&summary::render(&results, output, summary::Detail::Full))?;
    let is_skipped = results.cells[0].outcome == crate::results::Outcome::Skipped
        && !cell.skip.as_ref().is_some_and(|skip| skip.is_pointless);
    Ok(Exit::of_run(&results.cells, session.interrupt.is_cancelled(), is_skipped))
}
