//! What a verb that starts containers needs: the engine, a session, and an end to it on Ctrl-C.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::exit::{Exit, Failure};
use super::kept;
use crate::backend::Backends;
use crate::backend::docker::Address;
use crate::backend::docker::Docker;
use crate::cache::Cache;
use crate::host::Interrupts;
use crate::plan::{Plan, Want};
use crate::scenario::Memory;
use crate::session::Session;
use crate::session::sweep::sweep_dead_runs;
use crate::state::{Engine, State};
use crate::yaml::InputError;

/// In bytes.
fn cache_limit() -> Result<u64, InputError> {
    const VARIABLE: &str = "HARNESS_CACHE_LIMIT";
    let text = std::env::var(VARIABLE).unwrap_or("20G".into());
    text.parse().map(|Memory(bytes)| bytes).map_err(|problem| InputError::new(format!("{VARIABLE}: {problem}")))
}

pub(super) fn open_state() -> Result<State, Failure> {
    Ok(State::open(&Address::current().engine())?)
}

/// Nodes that this folder has kept on the usual engine are still meant after a change of context, unless the folder
/// has some on the context's engine too.
pub(super) fn follow_kept_nodes() -> Result<(), Failure> {
    let has_none = |engine| Ok::<_, Failure>(kept::cells(&State::open(&engine)?, false)?.is_empty());
    let address = Address::current();
    if matches!(address, Address::Context(_)) && has_none(address.engine())? && !has_none(Engine::Default)? {
        super::tell("note", &"this folder's nodes are on the engine of the context `default`");
        Address::ignore_context();
    }
    Ok(())
}

pub(super) async fn connect(state: &State) -> Result<Backends, Failure> {
    Ok(Backends::new(Docker::connect().await?, state.root()).await?)
}

/// Runs `work`, then removes whatever it made, however it ended.
pub(super) async fn in_session(
    offline: bool,
    work: impl AsyncFnOnce(&Session) -> Result<Exit, Failure>,
) -> Result<Exit, Failure> {
    let state = open_state()?;
    with(connect(&state).await?, state, offline, work).await
}

/// The same for the cells of a plan, which may need no engine.
pub(super) async fn in_session_for(
    plan: &Plan,
    offline: bool,
    work: impl AsyncFnOnce(&Session) -> Result<Exit, Failure>,
) -> Result<Exit, Failure> {
    if plan.matrix_wants.iter().any(Want::needs_engine)
        || plan.cells.iter().any(|(_, cell)| cell.skip.is_none() && cell.needs_engine())
    {
        return in_session(offline, work).await;
    }
    // Under a name of its own, so that it leaves the records of an engine's runs alone.
    let state = State::open(&Engine::None)?;
    with(Backends::without_engine(state.root()), state, offline, work).await
}

async fn with(
    backends: Backends,
    state: State,
    offline: bool,
    work: impl AsyncFnOnce(&Session) -> Result<Exit, Failure>,
) -> Result<Exit, Failure> {
    let (cache, limit, interrupt) = (Cache::open()?, cache_limit()?, on_interrupt()?);
    if let Err(error) = sweep_dead_runs(&backends, &state).await {
        super::tell("warning", &format!("an earlier run left something behind: {error}"));
    }
    let session = Session::open(backends, state, cache, offline, interrupt).map_err(Failure::testbed)?;
    let exit = Box::pin(work(&session)).await.unwrap_or_else(Failure::report);
    match session.close(limit).await {
        Ok(trimmed) => {
            trimmed
                .unwrap_or_else(|error| super::tell("warning", &format!("the cache may be over its limit: {error}")));
            Ok(exit)
        }
        Err(error) if [Exit::SUCCESS, Exit::NOTHING_RAN].contains(&exit) => Err(error.into()),
        Err(error) => Err(Failure::new(exit, error)),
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
