//! Removes what a run owned, apart from nodes that it kept.

use std::time::Duration;

use futures_util::future::join_all;

use crate::backend::{BackendError, Backends};
use crate::state::{RunLock, State, StateError};

/// The engine finishes what a killed run had asked for, and lists it only then.
const LAST_REQUESTS: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub(crate) enum SweepError {
    #[error("{0}; then run `harness clean`")]
    Backend(#[from] BackendError),
    #[error(transparent)]
    State(#[from] StateError),
}

async fn remove_groups(backends: &Backends, state: &State, run: &str) -> Result<usize, SweepError> {
    let (kept, (mut groups, listed)) = (state.kept()?, backends.groups_of(run).await);
    groups.retain(|group| kept.iter().all(|kept| kept.group != *group));
    join_all(groups.iter().map(|group| backends.destroy_group(group))).await.into_iter().fold(listed, Result::and)?;
    Ok(groups.len())
}

/// Returns the number of groups removed. The record stays if anything does, so a later sweep tries again.
pub(crate) async fn sweep(backends: &Backends, state: &State, run: RunLock) -> Result<usize, SweepError> {
    let removed = remove_groups(backends, state, &run.id).await?;
    run.release()?;
    Ok(removed)
}

/// Returns the number of groups removed, and of runs that are alive.
pub(crate) async fn sweep_dead_runs(backends: &Backends, state: &State) -> Result<(usize, usize), SweepError> {
    let (dead, live) = state.dead_runs()?;
    let mut removed = 0;
    for run in &dead {
        removed += remove_groups(backends, state, &run.id).await?;
    }
    if !dead.is_empty() {
        tokio::time::sleep(LAST_REQUESTS).await;
    }

    for run in dead {
        removed += sweep(backends, state, run).await?;
    }
    Ok((removed, live))
}
