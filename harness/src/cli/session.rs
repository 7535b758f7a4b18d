//! What a verb that starts containers needs: the engine, a run's record, and a clean end.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::exit::{Exit, Failure};
use crate::backend::docker::Docker;
use crate::cache::Cache;
use crate::image::{BuildError, Workshop};
use crate::packages::{Freshness, Store};
use crate::plan::{Plan, Releases, Want};
use crate::report::Reporter;
use crate::results::Results;
use crate::run::sweep::{sweep, sweep_dead_runs};
use crate::run::{Options, Runner, Task};
use crate::scenario::Scenario;
use crate::state::State;
use crate::yaml::Mistake;

/// A cell's controller and agent, with room to spare.
const MEMORY_PER_CELL: u64 = 3 << 29;

pub(super) struct Session {
    pub(super) store: Store,
    pub(super) interrupt: CancellationToken,
    state: State,
    reporter: Reporter,
}

impl Session {
    /// Runs `work`, then removes whatever it made, however it ended.
    pub(super) async fn around(work: impl AsyncFnOnce(&Self) -> Result<Exit, Failure>) -> Result<Exit, Failure> {
        let (docker, state, cache) = (Docker::connect().await?, State::open(&Docker::address())?, Cache::open()?);
        let (engine, interrupt, reporter) = (docker.info().await?, on_interrupt()?, Reporter::new());
        if let Err(error) = sweep_dead_runs(&docker, &state).await {
            super::tell("warning", &format!("an earlier run left something behind: {error}"));
        }
        let run = state.begin_run()?;
        let store = Store::new(Workshop::new(docker.clone(), cache, reporter.events(), &run.id, engine));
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
        scenario: &Scenario,
        plan: impl Fn(&Releases) -> Result<Plan, Mistake>,
    ) -> Result<(Plan, Releases), Failure> {
        let (mut releases, mut asked) = (Releases::default(), Vec::new());
        loop {
            let plan = plan(&releases)?;
            let Some(source) = plan.wants().map(|want| &want.source).find(|source| !asked.contains(*source)).cloned()
            else {
                return Ok((plan, releases));
            };
            let wants: Vec<_> = plan.wants().filter(|want| want.source == source).collect();
            match self
                .interrupt
                .run_until_cancelled(self.list(scenario, &wants))
                .await
                .ok_or_else(Failure::interrupted)?
            {
                Ok(list) => drop(releases.0.insert(source.clone(), list)),
                // Its cells meet the same obstacle, and are skipped with it as the reason.
                Err(BuildError::Unavailable(_)) if plan.matrix_wants.is_empty() => {}
                Err(error) => return Err(error.into()),
            }
            asked.push(source);
        }
    }

    /// `wants` are all of one source. A stored list serves as long as it has every version named.
    pub(super) async fn list(
        &self,
        scenario: &Scenario,
        wants: &[&Want],
    ) -> Result<Vec<crate::version::Version>, BuildError> {
        let (source, main) = (&wants[0].source, scenario.agent.agent.packages.main());
        let freshness = if wants.iter().all(|want| want.exact.is_some()) { Freshness::Any } else { Freshness::Recent };
        let list = self.store.releases(source, &main, freshness).await?;
        if wants.iter().filter_map(|want| want.exact.as_ref()).all(|version| list.contains(version)) {
            return Ok(list);
        }
        self.store.releases(source, &main, Freshness::Now).await
    }

    pub(super) async fn execute(
        &self,
        scenario: &Scenario,
        tasks: &[Task<'_>],
        options: Options,
    ) -> Result<Results, Failure> {
        self.reporter.begin(
            &scenario.name,
            &self.store.workshop.run,
            tasks.iter().map(Task::blank_result).collect(),
            &options.output,
        )?;
        let (backend, events) = (Arc::new(self.store.workshop.docker.clone()), self.reporter.events());
        let runner =
            Runner { store: &self.store, backend, state: &self.state, events, secrets: &scenario.secrets, options };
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
