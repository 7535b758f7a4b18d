//! Limits the work that keeps a processor busy to about the number of cores.
//!
//! A free core goes to the waiter of the lowest [`Rank`], not to the one that has waited longest.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// Builds come first, since cells wait for them.
    Build,
    /// A cell's position in the run. Such cells finish one after another, so one cell's idle waits overlap the work of
    /// the next. If they took turns, they would all reach their waits together.
    InOrder(usize),
    /// For the last cells of a run, which have no next. The one with most left to do goes first, so that none ends up
    /// running alone.
    WorkLeft(Reverse<Duration>),
}

#[derive(Clone)]
pub(crate) struct Cores {
    queue: Arc<Mutex<Queue>>,
    changed: Arc<Notify>,
}

struct Queue {
    free: usize,
    tickets: u64,
    /// Rank, then order of arrival.
    waiting: BTreeSet<(Rank, u64)>,
}

/// A place in the queue, and then a core, until it is dropped.
pub(crate) struct Core {
    cores: Cores,
    place: (Rank, u64),
}

impl Cores {
    pub(crate) fn new(count: usize) -> Self {
        Self {
            queue: Arc::new(Mutex::new(Queue { free: count, tickets: 0, waiting: BTreeSet::new() })),
            changed: Arc::default(),
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn acquire(&self, rank: Rank) -> Core {
        let core = {
            let mut queue = self.queue();
            queue.tickets += 1;
            let place = (rank, queue.tickets);
            queue.waiting.insert(place);
            Core { cores: self.clone(), place }
        };
        loop {
            let changed = self.changed.notified();
            {
                let mut queue = self.queue();
                if queue.waiting.iter().take(queue.free).any(|place| *place == core.place) {
                    queue.waiting.remove(&core.place);
                    queue.free -= 1;
                    return core;
                }
            }
            changed.await;
        }
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let mut queue = self.cores.queue();
        if !queue.waiting.remove(&self.place) {
            queue.free += 1;
        }
        self.cores.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn a_freed_core_goes_to_the_lowest_rank_that_still_waits() {
        let cores = Cores::new(1);
        let left = |seconds| Rank::WorkLeft(Reverse(Duration::from_secs(seconds)));
        let held = cores.acquire(Rank::Build).await;
        let [mut late, mut early, mut cancelled] =
            [left(2), left(9), Rank::InOrder(7)].map(|rank| Box::pin(cores.acquire(rank)));
        assert!(poll!(&mut late).is_pending() && poll!(&mut early).is_pending() && poll!(&mut cancelled).is_pending());
        drop((cancelled, held));
        assert!(poll!(&mut late).is_pending());
        let held = early.await;
        assert!(poll!(&mut late).is_pending());
        drop(held);
        assert!(poll!(&mut late).is_ready());
    }
}
