//! One use of the engine and the cache: its record on disk, the versions that it resolves, its runs and a clean end.

pub(crate) mod resolve;
pub(crate) mod sweep;
#[cfg(test)]
pub(crate) mod transport_tests;

use std::fs::File;

use anyhow::anyhow;
use tokio_util::sync::CancellationToken;

use crate::backend::Backends;
use crate::cache::Cache;
use crate::image::{BuildContext, BuildError, snapshot};
use crate::packages::Store;
use crate::report::{OutputFolder, Reporter};
use crate::results::Results;
use crate::scenario::Scenario;
use crate::schedule::{self, Options, Runner, Task};
use crate::state::{RunLock, State};
use crate::testbed::Resources;
use crate::tree::Trees;
use crate::yaml::InputError;
use sweep::SweepError;

/// A cell's controller and agent, with room to spare.
const MEMORY_PER_CELL: u64 = 3 << 29;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SessionError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("interrupted")]
    Interrupted,
    #[error("{0:#}")]
    Testbed(#[from] anyhow::Error),
}

pub(crate) struct Session {
    pub(crate) store: Store,
    pub(crate) interrupt: CancellationToken,
    pub(crate) state: State,
    pub(crate) backends: Backends,
    reporter: Reporter,
    run: RunLock,
    /// While it is held, the cache keeps what this session has used.
    _cache_in_use: File,
}

impl Session {
    pub(crate) fn open(
        backends: Backends,
        state: State,
        cache: Cache,
        offline: bool,
        interrupt: CancellationToken,
    ) -> anyhow::Result<Self> {
        let (run, reporter) = (state.begin_run()?, Reporter::new());
        let _cache_in_use = cache.begin_use(&run.id)?;
        let mut builds =
            BuildContext::new(backends.docker.clone(), cache, reporter.events(), &run.id, backends.engine.clone());
        builds.offline = offline;
        Ok(Self { store: Store::new(builds), interrupt, state, backends, reporter, run, _cache_in_use })
    }

    /// Removes whatever the session made, and then trims the cache. The inner error is that of the trimming.
    pub(crate) async fn close(self, cache_limit: u64) -> Result<Result<(), BuildError>, SweepError> {
        sweep::sweep(&self.backends, &self.state, self.run).await?;
        let has_kept_nodes = !self.state.kept().is_ok_and(|kept| kept.is_empty());
        let trimmed = snapshot::trim_cache(&self.store.builds, cache_limit, has_kept_nodes).await;
        Ok(if self.backends.has_engine {
            trimmed.and(snapshot::remove_outdated(&self.store.builds).await)
        } else {
            trimmed
        })
    }

    /// Most of a cell's time is waiting, and the work that is not waits for a core of its own.
    pub(crate) fn default_jobs(&self) -> usize {
        let engine = &self.backends.engine;
        (engine.cores * 4).min((engine.memory / MEMORY_PER_CELL) as usize).max(1)
    }

    /// Hold it while the scenario's long-lived nodes are made or changed.
    pub(crate) fn lock_project(&self, scenario: &Scenario) -> Result<File, SessionError> {
        let lock = self.state.lock_project(&scenario.name).map_err(anyhow::Error::new)?;
        Ok(lock.ok_or_else(|| anyhow!("another harness is at work on {} in this folder; wait for it", scenario.name))?)
    }

    /// `heading` says of which plan the tasks are a part. `gaps` has the last word on whether the results are complete.
    pub(crate) async fn execute(
        &self,
        scenario: &Scenario,
        tasks: &[Task<'_>],
        options: Options,
        heading: Results,
        gaps: impl FnOnce(&Results) -> Vec<String>,
    ) -> Result<Results, SessionError> {
        let trees =
            Trees::read(tasks.iter().filter(|task| task.cell.skip.is_none()).flat_map(|task| task.cell.roots()))?;
        let planned = Results {
            scenario: scenario.name.clone(),
            run: self.run.id.clone(),
            cells: tasks.iter().map(Task::blank_result).collect(),
            ..heading
        };
        OutputFolder::claim(&options.output)
            .and_then(|folder| self.reporter.begin(planned, folder))
            .map_err(anyhow::Error::new)?;
        let resources = Resources { store: &self.store, backends: &self.backends, trees: &trees };
        let runner = Runner { resources, state: &self.state, events: self.reporter.events(), options };
        schedule::run(&runner, &scenario.name, tasks, &self.interrupt).await;
        Ok(self.reporter.finish(gaps).map_err(anyhow::Error::new)?)
    }
}
