//! How many cells may have nodes at once: in all, on a busy host, on virtual machines, and on each borrowed machine.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use super::Runner;
use super::order::Line;
use crate::host::{self, Load};
use crate::outcome::Abort;
use crate::plan::Cell;

/// Runnable processes per core above which a cell starts only if none is running. It is well below the load at which
/// deadlines are no longer judged, so that a run does not bring that about itself.
const BUSY: f64 = 3.0;
const POLL: Duration = Duration::from_millis(500);

pub(super) struct Slots {
    pub(super) line: Line,
    jobs: usize,
    cells: Semaphore,
    /// Cells start in turn, so that each sees those before it.
    door: Mutex<()>,
    load: fn() -> Option<Load>,
    /// Unlike a container, a guest keeps a core busy for most of its life.
    guests: Semaphore,
}

pub(super) struct Slot<'a> {
    _borrowed: Vec<File>,
    _guests: SemaphorePermit<'a>,
    cell: Option<SemaphorePermit<'a>>,
}

impl Slot<'_> {
    /// Lets the next cell start while this one's nodes are being removed.
    pub(super) fn make_way(&mut self) {
        self.cell = None;
    }
}

impl Slots {
    pub(super) fn new(jobs: usize, load: fn() -> Option<Load>) -> Self {
        Self {
            line: Line::default(),
            jobs,
            cells: Semaphore::new(jobs),
            door: Mutex::new(()),
            load,
            guests: Semaphore::new(host::cores()),
        }
    }

    async fn admit(&self) -> SemaphorePermit<'_> {
        let _turn = self.door.lock().await;
        let permit = self.cells.acquire().await.expect("it is never closed");
        // The average alone would leave the host idle for the minute that it takes to fall.
        let is_busy = || (self.load)().is_some_and(|load| load.last_minute.min(load.now) > BUSY);
        while self.cells.available_permits() + 1 < self.jobs && is_busy() {
            tokio::time::sleep(POLL).await;
        }
        permit
    }

    /// Every cell takes its parts in the same order, so none waits for one that waits for it.
    pub(super) async fn acquire(&self, runner: &Runner<'_>, cell: &Cell) -> Result<Slot<'_>, Abort> {
        let mut borrowed = Vec::new();
        for machine in cell.nodes.iter().filter_map(|node| node.borrowed()).collect::<BTreeSet<_>>() {
            let mut lock = runner.state.lock_machine(&machine)?;
            let announce = || runner.events.waiting(None, format!("wait until another cell is done with {machine}"));
            let _waiting = lock.is_none().then(announce);
            while lock.is_none() {
                tokio::time::sleep(POLL).await;
                lock = runner.state.lock_machine(&machine)?;
            }
            borrowed.extend(lock);
        }
        let guests = cell.machines().filter(|(_, node)| node.backend.is_virtual()).count().min(host::cores());
        let guests = self.guests.acquire_many(guests as u32).await.expect("it is never closed");
        Ok(Slot { _borrowed: borrowed, _guests: guests, cell: Some(self.admit().await) })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn a_busy_host_runs_one_cell_at_a_time_and_one_that_was_busy_runs_all_its_jobs() {
        let busy = Slots::new(4, || Some(Load { last_minute: 5.0, now: 5.0 }));
        let (first, mut second) = (busy.admit().await, Box::pin(busy.admit()));
        assert!(poll!(&mut second).is_pending());
        drop(first);
        drop(second.await);

        let calm = Slots::new(2, || Some(Load { last_minute: 5.0, now: 0.5 }));
        let _both = (calm.admit().await, calm.admit().await);
        assert!(poll!(Box::pin(calm.admit())).is_pending());
    }
}
