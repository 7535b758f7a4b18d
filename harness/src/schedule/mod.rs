//! Runs cells: in which order, how many at once, and which of them share a controller.

mod causes;
mod cell;
mod explore;
mod keep;
mod order;
mod shared;
mod slots;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use crate::backend::docker::Address;
use crate::event::{Event, Events};
use crate::host::Load;
use crate::plan::{Action, Cell};
use crate::results::{self, CellResult};
use crate::state::{Kept, LongLived, State};
use crate::testbed::Resources;

pub(crate) use explore::{OUT_OF_TIME, TrialTask};

/// How many cells beyond the running ones may get their packages ready.
const LOOK_AHEAD: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Keep {
    Never,
    /// Cells with a failed check or an error, known failures too.
    Failed,
    Always,
}

#[derive(Debug, Clone)]
pub(crate) struct Options {
    pub(crate) jobs: usize,
    pub(crate) keep: Keep,
    pub(crate) shell_on_failure: bool,
    pub(crate) fail_fast: bool,
    pub(crate) snapshots: bool,
    pub(crate) output: PathBuf,
    /// Set for nodes that later commands go on with.
    pub(crate) long_lived: Option<LongLived>,
    /// How long an exploration may take.
    pub(crate) budget: Option<Duration>,
}

impl Options {
    pub(crate) fn one_at_a_time(output: PathBuf, snapshots: bool) -> Self {
        Self {
            jobs: 1,
            keep: Keep::Never,
            shell_on_failure: false,
            fail_fast: false,
            snapshots,
            output,
            long_lived: None,
            budget: None,
        }
    }
}

/// One execution of a cell.
pub(crate) struct Task<'a> {
    pub(crate) cell: &'a Cell,
    pub(crate) attempt: Option<u32>,
    pub(crate) rerun: String,
    /// The nodes to run on, in place of new ones.
    pub(crate) kept: Option<&'a Kept>,
    /// Set in an exploration.
    pub(crate) trial: Option<TrialTask<'a>>,
    /// It only helps to judge other tasks, so its nodes are never kept or entered.
    pub(crate) is_aside: bool,
}

impl<'a> Task<'a> {
    pub(crate) fn new(cell: &'a Cell, rerun: String) -> Self {
        Self { cell, attempt: None, rerun, kept: None, trial: None, is_aside: false }
    }

    /// What is known of its result before it runs.
    pub(crate) fn blank_result(&self) -> CellResult {
        CellResult {
            id: self.cell.id.clone(),
            attempt: self.attempt,
            at: Some(self.cell.place.to_string()),
            axes: self.cell.axes.clone(),
            trial: self
                .cell
                .trial
                .as_ref()
                .map(|trial| results::Trial { description: trial.description.clone(), ..Default::default() }),
            switched_off: self.cell.checks.off.iter().map(ToString::to_string).collect(),
            stand_ins: self
                .cell
                .nodes
                .iter()
                .filter_map(|node| Some((node.platform.name.clone(), node.platform.stands_in_for()?.into())))
                .collect(),
            rerun: self.rerun.clone(),
            warnings: self.cell.warnings.iter().map(ToString::to_string).collect(),
            install_only: self.cell.path.len() == 1
                && !self.cell.steps.iter().any(|step| matches!(step.action, Action::Upgrade { .. })),
            ..CellResult::default()
        }
    }
}

pub(crate) struct Runner<'a> {
    pub(crate) resources: Resources<'a>,
    pub(crate) state: &'a State,
    pub(crate) events: Events,
    pub(crate) options: Options,
}

/// Every task ends in an [`Event::Finished`], also when `interrupt` fires.
pub(crate) async fn run(runner: &Runner<'_>, scenario: &str, tasks: &[Task<'_>], interrupt: &CancellationToken) {
    let (options, cache) = (&runner.options, &runner.resources.store.builds.cache);
    let load = if Address::current().is_on_this_host() { Load::read } else { || None };
    let (slots, controllers, cancel) =
        (&slots::Slots::new(options.jobs, load), &shared::Controllers::default(), &interrupt.child_token());
    let durations = RefCell::new(order::Durations::load(cache, scenario));
    let order = if options.jobs > 1 { durations.borrow().order(tasks) } else { Vec::from_iter(0..tasks.len()) };
    let finish = |index: usize, result: CellResult| {
        if options.fail_fast && result.outcome.is_red() {
            cancel.cancel();
        }
        durations.borrow_mut().record(&result);
        runner.events.send(Event::Finished { index, result: Box::new(result) });
    };
    let turn = |position: usize, index: usize| {
        let (task, is_among_last) = (&tasks[index], options.jobs > 1 && tasks.len() <= position + options.jobs);
        let expected = is_among_last.then(|| durations.borrow().expected(task));
        cell::Turn { runner, task, position, expected, slots, controllers, cancel }
    };
    if tasks.iter().any(|task| task.trial.is_some()) {
        let turns: Vec<_> =
            order.into_iter().enumerate().map(|(position, index)| (index, turn(position + 1, index))).collect();
        explore::run(&turns, &finish).await;
    } else {
        let each = async |(position, index)| finish(index, cell::run(turn(position, index)).await.result);
        futures_util::stream::iter(order.into_iter().enumerate())
            .for_each_concurrent(options.jobs.saturating_add(LOOK_AHEAD), each)
            .await;
    }
    durations.borrow().save(cache);
}
