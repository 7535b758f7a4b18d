//! How many cells may have nodes at once: in all, on virtual machines, and on each borrowed machine.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Runner, Stop};
use crate::event::Event;
use crate::host;
use crate::plan::Cell;

pub(super) struct Slots {
    cells: Semaphore,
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
    pub(super) fn new(jobs: usize) -> Self {
        Self { cells: Semaphore::new(jobs), guests: Semaphore::new(host::cores()) }
    }

    /// Every cell takes its parts in the same order, so none waits for one that waits for it.
    pub(super) async fn acquire(&self, runner: &Runner<'_>, cell: &Cell) -> Result<Slot<'_>, Stop> {
        let mut borrowed = Vec::new();
        for machine in cell.nodes.iter().filter_map(|node| node.borrowed()).collect::<BTreeSet<_>>() {
            let mut lock = runner.state.lock_machine(&machine)?;
            if lock.is_none() {
                runner.events.send(Event::Preparing(format!("wait until another cell is done with {machine}")));
            }
            while lock.is_none() {
                tokio::time::sleep(Duration::from_millis(500)).await;
                lock = runner.state.lock_machine(&machine)?;
            }
            borrowed.extend(lock);
        }
        let guests = cell.machines().filter(|(_, node)| node.backend.is_virtual()).count().min(host::cores());
        let permits = [self.guests.acquire_many(guests as u32).await, self.cells.acquire().await];
        let [guests, cell] = permits.map(|permit| permit.expect("they are never closed"));
        Ok(Slot { _borrowed: borrowed, _guests: guests, cell: Some(cell) })
    }
}
