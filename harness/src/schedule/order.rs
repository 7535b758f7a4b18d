//! Longest cells first, by what earlier runs took, so that a run does not end on one long cell alone.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio::sync::watch;

use super::Task;
use crate::cache::{self, Cache};
use crate::results::{CellResult, Outcome};
use crate::state::write_atomically;

/// Seconds by cell id. It is only a hint, so one that cannot be read or written is no error.
pub(super) struct Durations {
    entry: String,
    seconds: HashMap<String, f64>,
}

impl Durations {
    pub(super) fn load(cache: &Cache, scenario: &str) -> Self {
        let entry = format!("durations-{}", cache::key([scenario]));
        Self {
            seconds: cache.read_text(&entry).and_then(|(text, _)| serde_json::from_str(&text).ok()).unwrap_or_default(),
            entry,
        }
    }

    /// A task that has never run may be the longest.
    pub(super) fn expected(&self, task: &Task<'_>) -> Duration {
        let known = self.seconds.get(&task.cell.id).and_then(|seconds| Duration::try_from_secs_f64(*seconds).ok());
        known.unwrap_or(Duration::MAX)
    }

    /// Indices of the tasks.
    pub(super) fn order(&self, tasks: &[Task<'_>]) -> Vec<usize> {
        let mut order = Vec::from_iter(0..tasks.len());
        order.sort_by_key(|index| std::cmp::Reverse(self.expected(&tasks[*index])));
        order
    }

    /// Its waits for a core say more of its place in the run than of the cell.
    pub(super) fn record(&mut self, result: &CellResult) {
        if !matches!(result.outcome, Outcome::Skipped | Outcome::Cancelled | Outcome::Error) {
            self.seconds
                .insert(result.id.clone(), result.phases.iter().map(|phase| phase.seconds - phase.waited).sum());
        }
    }

    pub(super) fn save(&self, cache: &Cache) {
        write_atomically(&cache.entry(&self.entry), serde_json::json!(self.seconds).to_string().as_bytes()).ok();
    }
}

/// Enough to look up what is cached, and too little for a build to hold other cells up.
const GIVE_WAY: Duration = Duration::from_secs(2);

/// The positions of the cells that still gather their images and packages. Without it, the slots would go to the cells that are
/// ready soonest.
#[derive(Default)]
pub(super) struct Line(watch::Sender<BTreeSet<usize>>);

/// A cell is in the line until this is dropped.
pub(super) struct Place<'a> {
    line: &'a Line,
    position: usize,
}

impl Line {
    pub(super) fn join(&self, position: usize) -> Place<'_> {
        self.0.send_modify(|positions| positions.extend([position]));
        Place { line: self, position }
    }
}

impl Place<'_> {
    pub(super) async fn give_way(self) {
        let mut line = self.line.0.subscribe();
        let is_first = line.wait_for(|positions| positions.first() == Some(&self.position));
        drop(tokio::time::timeout(GIVE_WAY, is_first).await);
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.line.0.send_if_modified(|positions| positions.remove(&self.position));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn a_cell_that_is_ready_gives_way_to_an_earlier_one_but_not_for_ever() {
        let line = Line::default();
        let (first, mut second) = (line.join(0), Box::pin(line.join(1).give_way()));
        assert!(poll!(&mut second).is_pending());
        assert!(poll!(Box::pin(first.give_way())).is_ready());
        assert!(poll!(&mut second).is_ready());

        let _building = line.join(2);
        line.join(3).give_way().await;
    }

    #[test]
    fn a_new_cell_goes_first_and_then_the_longest() {
        let cells =
            crate::plan::tests::cells("matrix: {platform: debian-12, path: [3006.25, 3006.28, 3006.29]}", &[]).unwrap();
        let tasks: Vec<_> = cells.iter().map(|cell| Task::new(cell, String::new())).collect();
        let seconds = [(cells[0].id.clone(), 5.0), (cells[1].id.clone(), 50.0)].into();
        assert_eq!(Durations { entry: String::new(), seconds }.order(&tasks), [2, 1, 0]);
    }
}
