//! What a verb that starts containers needs: the engine, a run's record, and a clean end.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::exit::{Exit, Failure};
use crate::backend::Backends;
use crate::backend::docker::Docker;
use crate::cache::Cache;
use crate::host::Interrupts;
use crate::image::BuildContext;
use crate::packages::Store;
use crate::plan::{Plan, Releases, Want};
use crate::report::Reporter;
use crate::results::Results;
use crate::run::sweep::{sweep, sweep_dead_runs};
use crate::run::{Options, Runner, Task};
use crate::scenario::{Memory, Scenario};
use crate::state::State;
use crate::tree::Trees;
use crate::yaml::InputError;

/// A cell's controller and agent, with room to spare.
const MEMORY_PER_CELL: u64 = 3 << 29;

pub(super) struct Session {
    pub(super) store: Store,
    pub(super) interrupt: CancellationToken,
    pub(super) state: State,
    pub(super) backends: Backends,
    reporter: Reporter,
}

/// In bytes.
fn cache_limit() -> Result<u64, InputError> {
    const VARIABLE: &str = "HARNESS_CACHE_LIMIT";
    let text = std::env::var(VARIABLE).unwrap_or("20G".into());
    text.parse().map(|Memory(bytes)| bytes).map_err(|problem| InputError::new(format!("{VARIABLE}: {problem}")))
}

pub(super) fn open_state() -> Result<State, Failure> {
    Ok(State::open(&Docker::engine())?)
}

pub(super) async fn connect(state: &State) -> Result<Backends, Failure> {
    Ok(Backends::new(Docker::connect().await?, state.root()).await?)
}

impl Session {
    /// Runs `work`, then removes whatever it made, however it ended.
    pub(super) async fn around(
        offline: bool,
        work: impl AsyncFnOnce(&Self) -> Result<Exit, Failure>,
    ) -> Result<Exit, Failure> {
        let state = open_state()?;
        Self::with(connect(&state).await?, state, offline, work).await
    }

    /// The same for the cells of a plan, which may need no engine.
    pub(super) async fn around_plan(
        plan: &Plan,
        offline: bool,
        work: impl AsyncFnOnce(&Self) -> Result<Exit, Failure>,
    ) -> Result<Exit, Failure> {
        let needs_engine = plan.matrix_wants.iter().any(Want::needs_engine)
            || plan.cells.iter().any(|(_, cell)| cell.skip.is_none() && cell.needs_engine());
        if needs_engine {
            return Self::around(offline, work).await;
        }
        // Under a name of its own, so that it leaves the records of an engine's runs alone.
        let state = State::open(&crate::state::Engine::None)?;
        Self::with(Backends::without_engine(state.root()), state, offline, work).await
    }

    async fn with(
        backends: Backends,
        state: State,
        offline: bool,
        work: impl AsyncFnOnce(&Self) -> Result<Exit, Failure>,
    ) -> Result<Exit, Failure> {
        let (cache, limit) = (Cache::open()?, cache_limit()?);
        let (interrupt, reporter) = (on_interrupt()?, Reporter::new());
        if let Err(error) = sweep_dead_runs(&backends, &state).await {
            super::tell("warning", &format!("an earlier run left something behind: {error}"));
        }
        let run = state.begin_run()?;
        let _in_use = cache.begin_use(&run.id)?;
        let mut builds =
            BuildContext::new(backends.docker.clone(), cache, reporter.events(), &run.id, backends.engine.clone());
        builds.offline = offline;
        let store = Store::new(builds);
        let session = Self { store, interrupt, state, backends, reporter };
        let exit = Box::pin(work(&session)).await.unwrap_or_else(Failure::report);
        let swept = sweep(&session.backends, &session.state, run).await;
        let has_kept_nodes = !session.state.kept().is_ok_and(|kept| kept.is_empty());
        if swept.is_ok()
            && let Err(error) = crate::image::snapshot::trim_cache(&session.store.builds, limit, has_kept_nodes).await
        {
            super::tell("warning", &format!("the cache may be over its limit: {error}"));
        }
        match swept {
            Ok(_) => Ok(exit),
            Err(error) if [Exit::SUCCESS, Exit::NOTHING_RAN].contains(&exit) => Err(error.into()),
            Err(error) => Err(Failure::new(exit, error)),
        }
    }

    /// Most of a cell's time is waiting, and the work that is not waits for a core of its own.
    pub(super) fn default_jobs(&self) -> usize {
        let engine = &self.store.builds.engine;
        (engine.cores * 4).min((engine.memory / MEMORY_PER_CELL) as usize).max(1)
    }

    /// Plans again and again, each time with the lists of releases that the last plan asked for.
    pub(super) async fn resolve(
        &self,
        plan: impl Fn(&Releases) -> Result<Plan, InputError>,
    ) -> Result<(Plan, Releases), Failure> {
        let (mut releases, mut asked) = (Releases::default(), Vec::new());
        loop {
            let plan = plan(&releases)?;
            let Some(listing) =
                plan.wants().map(|want| &want.listing).find(|listing| !asked.contains(*listing)).cloned()
            else {
                return Ok((plan, releases));
            };
            let exact: Option<Vec<_>> =
                plan.wants().filter(|want| want.listing == listing).map(|want| want.exact.clone()).collect();
            match self
                .interrupt
                .run_until_cancelled(self.store.releases(&listing, exact.as_deref()))
                .await
                .ok_or_else(Failure::interrupted)?
            {
                Ok(list) => drop(releases.0.insert(listing.clone(), list)),
                Err(error) if plan.matrix_wants.iter().any(|want| want.listing == listing) => return Err(error.into()),
                // The store gives the same answer to each cell that needs this source, and the rest can run.
                Err(_) => {}
            }
            asked.push(listing);
        }
    }

    /// Hold it while the scenario's long-lived nodes are made or changed.
    pub(super) fn lock_project(&self, scenario: &Scenario) -> Result<std::fs::File, Failure> {
        self.state.lock_project(&scenario.name)?.ok_or_else(|| {
            Failure::testbed(format!("another harness is at work on {} in this folder; wait for it", scenario.name))
        })
    }

    pub(super) async fn execute(
        &self,
        scenario: &Scenario,
        tasks: &[Task<'_>],
        options: Options,
    ) -> Result<Results, Failure> {
        self.execute_part(scenario, tasks, options, Results::default(), |_| Vec::new()).await
    }

    /// `heading` says of which plan the tasks are a part. `gaps` has the last word on whether the results are complete.
    pub(super) async fn execute_part(
        &self,
        scenario: &Scenario,
        tasks: &[Task<'_>],
        options: Options,
        heading: Results,
        gaps: impl FnOnce(&Results) -> Vec<String>,
    ) -> Result<Results, Failure> {
        let trees =
            Trees::read(tasks.iter().filter(|task| task.cell.skip.is_none()).flat_map(|task| task.cell.roots()))?;
        let (run, cells) = (self.store.builds.run.clone(), tasks.iter().map(Task::blank_result).collect());
        self.reporter.begin(Results { scenario: scenario.name.clone(), run, cells, ..heading }, &options.output)?;
        let runner = Runner {
            store: &self.store,
            backends: &self.backends,
            state: &self.state,
            events: self.reporter.events(),

            trees,
            controllers: Default::default(),
            options,
        };
        runner.run(&scenario.name, tasks, &self.interrupt).await;
        Ok(self.reporter.finish(gaps)?)
    }
}

/// The first Ctrl-C, SIGTERM or hang-up cancels the run, which then cleans up. A second Ctrl-C leaves at once.
fn on_interrupt() -> Result<CancellationToken, Failure> {
    let (mut interrupts, interrupt) = (Interrupts::listen().map_err(Failure::testbed)?, CancellationToken::new());
    let token = interrupt.clone();
    tokio::spawn(async move {
        interrupts.any().await;
        super::tell("interrupted", &"removing the nodes; press Ctrl-C again to leave that to `harness clean`");
        token.cancel();
        // A wrapper such as `timeout` or `cargo run` can deliver one Ctrl-C twice.
        let echo = Instant::now() + Duration::from_millis(500);
        while Instant::now() < echo {
            interrupts.ctrl_c().await;
        }
        std::process::exit(Exit::INTERRUPTED.0.into());
    });
    Ok(interrupt)
}
