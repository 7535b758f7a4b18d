//! Where a cell's time goes.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::results::{Phase, tenths};

pub(super) struct Timeline {
    pub(super) started: Instant,
    /// When each phase began, and how long it has waited for a core.
    phases: Mutex<Vec<(String, Duration, Duration)>>,
}

impl Timeline {
    pub(super) fn start() -> Self {
        Self { started: Instant::now(), phases: Mutex::default() }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<(String, Duration, Duration)>> {
        self.phases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The nodes of a step each enter its phases, and the first to do so counts.
    pub(super) fn enter(&self, name: &str) {
        let mut phases = self.entries();
        // A step that goes straight on to its first part is no phase of its own.
        if phases
            .last()
            .is_some_and(|(last, ..)| name.strip_prefix(last.as_str()).is_some_and(|rest| rest.starts_with(": ")))
        {
            phases.pop();
        }
        if phases.last().is_none_or(|(last, ..)| last != name) {
            phases.push((name.into(), self.started.elapsed(), Duration::ZERO));
        }
    }

    pub(super) fn note_wait(&self, time: Duration) {
        self.entries().last_mut().into_iter().for_each(|(.., waited)| *waited += time);
    }

    pub(super) fn phases(&self) -> Vec<Phase> {
        let entries = self.entries();
        let ends = entries.iter().skip(1).map(|(_, start, _)| *start).chain([self.started.elapsed()]);
        let phase = |((name, start, waited), end): (&(String, Duration, Duration), Duration)| Phase {
            name: name.clone(),
            start: tenths(*start),
            seconds: tenths(end - *start),
            waited: tenths(*waited.min(&(end - *start))),
        };
        entries.iter().zip(ends).map(phase).collect()
    }
}
