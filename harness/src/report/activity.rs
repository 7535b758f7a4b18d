//! What a run is doing at this moment, for the live lines of a terminal and for a log that has been silent.

use std::time::Instant;

use indexmap::IndexMap;

use crate::event::{Event, Phase, Stage};
use crate::words::{counted, listed};

/// How many cells a status names.
const NAMED: usize = 8;

#[derive(Default)]
pub(super) struct Activity {
    pub(super) finished: usize,
    pub(super) total: usize,
    /// Work that cells share, with its start.
    shared: Vec<(String, Instant)>,
    /// Those that are running, by their titles.
    cells: IndexMap<String, Doing>,
}

struct Doing {
    phase: String,
    since: Instant,
    /// The last is the most particular.
    waits: Vec<String>,
}

/// As in "upgrade to 2.0: running the checks (web; step 5 of 6)".
fn describe(phase: &Phase, nodes: &[String], step: Option<(usize, usize)>) -> String {
    let doing = match phase {
        Phase::Step(name, Some(Stage::Baseline)) => format!("{name}: recording the state before it"),
        Phase::Step(name, Some(Stage::Installer)) => format!("{name}: waiting for the installer and its job"),
        Phase::Step(name, Some(Stage::Checks)) => format!("{name}: running the checks"),
        other => other.to_string(),
    };
    let step = step.map(|(number, count)| format!("; step {number} of {count}")).unwrap_or_default();
    format!("{doing} ({}{step})", listed(nodes.iter().map(String::as_str)))
}

impl Activity {
    pub(super) fn follow(&mut self, at: Instant, event: &Event) {
        match event {
            Event::Waiting { cell: None, what, is_over: false } => self.shared.push((what.clone(), at)),
            Event::Waiting { cell: None, what, is_over: true } => self.shared.retain(|(work, _)| work != what),
            Event::Waiting { cell: Some(cell), what, is_over } => {
                let Some(Doing { waits, .. }) = self.cells.get_mut(cell) else { return };
                match waits.iter().position(|other| other == what) {
                    Some(position) if *is_over => drop(waits.remove(position)),
                    _ => waits.extend((!is_over).then(|| what.clone())),
                }
            }
            Event::Phase { cell, nodes, phase, step } => {
                let waits = self.cells.get_mut(cell).map(|doing| std::mem::take(&mut doing.waits)).unwrap_or_default();
                self.cells.insert(cell.clone(), Doing { phase: describe(phase, nodes, *step), since: at, waits });
            }
            Event::Finished { result, .. } => {
                self.finished += 1;
                self.cells.shift_remove(&result.title());
            }
            Event::Note(_) | Event::ShellOpens { .. } | Event::ShellClosed => {}
        }
    }

    /// `None` unless the cell is running.
    pub(super) fn of_cell(&self, cell: &str) -> Option<String> {
        let Doing { phase, waits, .. } = self.cells.get(cell)?;
        Some(waits.last().map_or_else(|| phase.clone(), |what| format!("{phase}, waiting for {what}")))
    }

    pub(super) fn status(&self, now: Instant) -> Vec<String> {
        let heading = match self.total {
            0 => "still at work".into(),
            total => format!("{} of {} finished, {} running", self.finished, counted(total, "cell"), self.cells.len()),
        };
        let age = |since: &Instant| now.saturating_duration_since(*since).as_secs();
        let shared = self.shared.iter().map(|(work, since)| format!("  for {} s: {work}", age(since)));
        let cells = self.cells.iter().take(NAMED).map(|(cell, doing)| {
            format!("  for {} s: {cell}: {}", age(&doing.since), self.of_cell(cell).unwrap_or_default())
        });
        [heading].into_iter().chain(shared).chain(cells).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_status_has_the_counts_the_shared_work_and_what_each_node_waits_for() {
        let (start, mut activity) = (Instant::now(), Activity { total: 3, ..Activity::default() });
        let wait = |cell: Option<&str>, what: &str, is_over| Event::Waiting {
            cell: cell.map(Into::into),
            what: what.into(),
            is_over,
        };
        let phase = Phase::Step("upgrade".into(), Some(Stage::Checks));
        for event in [
            wait(None, "pull an image", false),
            wait(None, "build 2.0", false),
            wait(None, "pull an image", true),
            Event::Phase { cell: "t/a".into(), nodes: vec!["web".into()], phase, step: Some((4, 5)) },
            wait(Some("t/a"), "an answer", false),
            wait(Some("t/a"), "a core", false),
            wait(Some("t/a"), "a core", true),
            Event::Finished { index: 1, result: Box::default() },
        ] {
            activity.follow(start, &event);
        }
        let lines = [
            "1 of 3 cells finished, 1 running",
            "  for 40 s: build 2.0",
            "  for 40 s: t/a: upgrade: running the checks (web; step 4 of 5), waiting for an answer",
        ];
        assert_eq!(activity.status(start + Duration::from_secs(40)), lines);
    }
}
