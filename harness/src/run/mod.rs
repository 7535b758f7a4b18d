//! Runs cells: schedules them, carries out their steps, and removes what they made.

mod apply;
mod boot;
mod borrow;
mod cell;
mod channel;
#[cfg(test)]
mod desktop_tests;
mod fault;
mod full_disk;
mod install;
mod keep;
mod kill;
mod node;
mod observe;
mod order;
mod outcome;
mod polled;
mod probe;
mod reboot;
mod serve;
mod shared;
mod slots;
mod snapshot;
mod software;
mod supplies;
pub(crate) mod sweep;
mod testbed;
mod timeline;
mod transcript;
#[cfg(test)]
pub(crate) mod transport_tests;
mod upgrade;
mod watch;

use std::path::PathBuf;

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use crate::backend::docker::Docker;
use crate::backend::{BackendError, Backends};
use crate::event::{Event, Events};
use crate::host::Load;
use crate::image::BuildError;
use crate::packages::Store;
use crate::plan::Cell;
use crate::results::{CellResult, Verdict};
use crate::secrets;
use crate::state::{Kept, LongLived, State};
use crate::transport::TransportError;
use crate::tree::Trees;
use crate::yaml::InputError;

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
}

impl Task<'_> {
    /// What is known of its result before it runs.
    pub(crate) fn blank_result(&self) -> CellResult {
        CellResult {
            id: self.cell.id.clone(),
            attempt: self.attempt,
            at: Some(self.cell.place.to_string()),
            axes: self.cell.axes.clone(),
            switched_off: self.cell.checks.off.iter().map(ToString::to_string).collect(),
            stand_ins: self
                .cell
                .nodes
                .iter()
                .filter_map(|node| Some((node.platform.name.clone(), node.platform.stands_in_for()?.into())))
                .collect(),
            rerun: self.rerun.clone(),
            ..CellResult::default()
        }
    }
}

pub(crate) struct Runner<'a> {
    pub(crate) store: &'a Store,
    pub(crate) backends: &'a Backends,
    pub(crate) state: &'a State,
    pub(crate) events: Events,

    pub(crate) trees: Trees,
    pub(crate) controllers: shared::Controllers,
    pub(crate) options: Options,
}

impl Runner<'_> {
    /// Every task ends in an [`Event::Finished`], also when `interrupt` fires.
    pub(crate) async fn run(&self, scenario: &str, tasks: &[Task<'_>], interrupt: &CancellationToken) {
        let load = if Docker::is_on_this_host() { Load::read } else { || None };
        let (slots, cancel) = (&slots::Slots::new(self.options.jobs, load), &interrupt.child_token());
        let cache = &self.store.builds.cache;
        let durations = std::cell::RefCell::new(order::Durations::load(cache, scenario));
        let order =
            if self.options.jobs > 1 { durations.borrow().order(tasks) } else { Vec::from_iter(0..tasks.len()) };
        let each = async |(position, index): (usize, usize)| {
            let mut result = Box::pin(cell::run(self, position, &tasks[index], slots, cancel)).await;
            result.rewrite_texts(fit_to_show);
            if self.options.fail_fast && result.outcome.is_red() {
                cancel.cancel();
            }
            durations.borrow_mut().record(&result);
            self.events.send(Event::Finished { index, result: Box::new(result) });
        };
        futures_util::stream::iter(order.into_iter().enumerate())
            .for_each_concurrent(self.options.jobs + LOOK_AHEAD, each)
            .await;
        durations.borrow().save(cache);
    }
}

/// Without secrets, and no longer than a result should hold. The logs have the rest.
fn fit_to_show(text: &str) -> String {
    const LONGEST: usize = 16_000;
    let text = secrets::mask(text);
    text.char_indices()
        .nth(LONGEST)
        .map_or_else(|| text.clone(), |(end, _)| format!("{} [cut; see the logs]", &text[..end]))
}

/// Why a step could not go on, sorted by who is to blame.
#[derive(Debug, Clone)]
pub(crate) enum Abort {
    /// The agent or the scenario's own step: a failed check.
    Step(Box<Verdict>),
    /// The testbed: an error.
    Testbed(String),
    /// Nobody: this host cannot provide it, and the cell is skipped.
    Unavailable(String),
}

impl From<Verdict> for Abort {
    fn from(verdict: Verdict) -> Self {
        Self::Step(Box::new(verdict))
    }
}

impl From<BuildError> for Abort {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Unavailable(reason) => Self::Unavailable(reason),
            BuildError::Failed(cause) => Self::Testbed(cause),
        }
    }
}

impl From<BackendError> for Abort {
    fn from(error: BackendError) -> Self {
        if error.is_unavailable { Self::Unavailable(error.cause) } else { Self::Testbed(error.to_string()) }
    }
}

macro_rules! breaks_the_testbed {
    ($($cause:ty),+) => {$(
        impl From<$cause> for Abort {
            fn from(cause: $cause) -> Self {
                Self::Testbed(cause.to_string())
            }
        }
    )+};
}
breaks_the_testbed!(TransportError, InputError, crate::state::StateError);
