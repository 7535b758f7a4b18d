//! Announces a cell's phases, and keeps count of where its time goes.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::event::{Event, Events, Phase, Stage, Waiting};
use crate::results::{self, tenths};

pub(crate) struct Timeline {
    /// `None` for a shared controller, whose progress belongs to no cell.
    title: Option<String>,
    events: Events,
    pub(crate) started: Instant,
    entries: Mutex<Vec<Entry>>,
}

struct Entry {
    phase: Phase,
    start: Duration,
    /// For a core.
    waited: Duration,
}

impl Timeline {
    pub(crate) fn start(title: Option<String>, events: Events) -> Self {
        Self { title, events, started: Instant::now(), entries: Mutex::default() }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The nodes of a step each enter its stages, and the time counts from the first to do so.
    pub(crate) fn enter(&self, phase: Phase, nodes: Vec<String>, step: Option<(usize, usize)>) {
        if let Some(cell) = self.title.clone() {
            self.events.send(Event::Phase { cell, nodes, phase: phase.clone(), step });
        }
        let mut entries = self.entries();
        // An upgrade begins with its baseline, and so has no time of its own before that.
        if let Phase::Step(name, Some(Stage::Baseline)) = &phase {
            entries.pop_if(|last| last.phase == Phase::Step(name.clone(), None));
        }
        if entries.last().is_none_or(|last| last.phase != phase) {
            entries.push(Entry { phase, start: self.started.elapsed(), waited: Duration::ZERO });
        }
    }

    /// `what` completes "waiting for …".
    pub(crate) fn waiting(&self, what: impl Into<String>) -> Option<Waiting> {
        self.title.is_some().then(|| self.events.waiting(self.title.clone(), what))
    }

    pub(super) fn note_wait(&self, time: Duration) {
        self.entries().last_mut().into_iter().for_each(|entry| entry.waited += time);
    }

    /// The cell's time so far, without its waits for a core.
    pub(super) fn worked(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.entries().iter().map(|entry| entry.waited).sum())
    }

    pub(crate) fn phases(&self) -> Vec<results::Phase> {
        let entries = self.entries();
        let ends = entries.iter().skip(1).map(|entry| entry.start).chain([self.started.elapsed()]);
        let timed = |(Entry { phase, start, waited }, end): (&Entry, Duration)| results::Phase {
            name: phase.to_string(),
            start: tenths(*start),
            seconds: tenths(end - *start),
            waited: tenths(*waited.min(&(end - *start))),
        };
        entries.iter().zip(ends).map(timed).collect()
    }
}
