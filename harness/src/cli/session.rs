//! What a verb that starts containers needs: the engine, a run's record, and a clean end.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::exit::{Exit, Failure};
use crate::backend::docker::Docker;
use crate::cache::Cache;
use crate::image::Workshop;
use crate::packages::Store;
use crate::plan::{Plan, Releases};
use crate::report::Reporter;
use crate::results::Results;
use crate::run::sweep::{sweep, sweep_dead_runs};
use crate::run::{Options, Runner, Task};
use crate::scenario::Scenario;
use crate::state::State;
use crate::tree::Trees;
use crate::yaml::Mistake;

/// A cell's controller and agent, with room to spare.
const MEMORY_PER_CELL: u64 = 3 << 29;

pub(super) struct Session {
    pub(super) store: Store,
    pub(super) interrupt: CancellationToken,
    pub(super) state: State,
    reporter: Reporter,
}

impl Session {
    /// Runs `work`, then removes whatever it made, however it ended.
    pub(super) async fn around(
        offline: bool,
        work: impl AsyncFnOnce(&Self) -> Result<Exit, Failure>,
    ) -> Result<Exit, Failure> {
        let (docker, state, cache) = (Docker::connect().await?, State::open(&Docker::address())?, Cache::open()?);
        let (engine, interrupt, reporter) = (docker.info().await?, on_interrupt()?, Reporter::new());
        if let Err(error) = sweep_dead_runs(&docker, &state).await {
            super::tell("warning", &format!("an earlier run left something behind: {error}"));
        }
        let run = state.begin_run()?;
        let mut workshop = Workshop::new(docker.clone(), cache, reporter.events(), &run.id, engine);
        workshop.offline = offline;
        let store = Store::new(workshop);
        let session = Self { store, interrupt, state, reporter };
        let exit = Box::pin(work(&session)).await.unwrap_or_else(Failure::report);
        match sweep(&docker, &session.state, run).await {
            Ok(_) => Ok(exit),
            Err(error) if [Exit::SUCCESS, Exit::NOTHING_RAN].contains(&exit) => Err(error.into()),
            Err(error) => Err(Failure::new(exit, error)),
        }
    }

    /// Most of a cell's time is waiting, and the work that is not waits for a core of its own.
    pub(super) fn default_jobs(&self) -> usize {
        let engine = &self.store.workshop.engine;
        (engine.cores * 4).min((engine.memory / MEMORY_PER_CELL) as usize).max(1)
    }

    /// Plans again and again, each time with the lists of releases that the last plan asked for.
    pub(super) async fn resolve(
        &self,
        plan: impl Fn(&Releases) -> Result<Plan, Mistake>,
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

    /// Hold it while the scenario's lasting nodes are made or changed.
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
        let trees =
            Trees::read(tasks.iter().filter(|task| task.cell.skip.is_none()).flat_map(|task| task.cell.roots()))?;
        self.reporter.begin(
            &scenario.name,
            &self.store.workshop.run,
            tasks.iter().map(Task::blank_result).collect(),
            &options.output,
        )?;
        let (backend, events) = (Arc::new(self.store.workshop.docker.clone()), self.reporter.events());
        let runner = Runner {
            store: &self.store,
            backend,
            state: &self.state,
            events,
            secrets: &scenario.secrets,
            trees,
            controllers: Default::default(),
            options,
        };
        runner.run(tasks, &self.interrupt).await;
        Ok(self.reporter.finish()?)
    }
}

/// The first Ctrl-C, SIGTERM or hang-up cancels the run, which then cleans up. A second Ctrl-C leaves at once.
fn on_interrupt() -> Result<CancellationToken, Failure> {
    use tokio::signal::unix::{SignalKind, signal};

    let listen = |kind| signal(kind).map_err(Failure::testbed);
    let (mut ctrl_c, mut terminate, mut hang_up) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?, listen(SignalKind::hangup())?);
    let interrupt = CancellationToken::new();
    let token = interrupt.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = ctrl_c.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
        }
        super::tell("interrupted", &"removing the nodes; press Ctrl-C again to leave that to `harness clean`");
        token.cancel();
        // A wrapper such as `timeout` or `cargo run` can deliver one Ctrl-C twice.
        let echo = async { while ctrl_c.recv().await.is_some() {} };
        tokio::time::timeout(std::time::Duration::from_millis(500), echo).await.ok();
        ctrl_c.recv().await;
        std::process::exit(Exit::INTERRUPTED.0.into());
    });
    Ok(interrupt)
}
