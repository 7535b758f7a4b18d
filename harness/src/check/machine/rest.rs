//! A node that was watched while nothing was done to it.

use std::collections::BTreeSet;

use crate::platform::facts::Time;
use crate::platform::machine::{Activity, LoggedError, Task};

#[derive(Debug, Clone)]
pub(crate) struct Rest {
    /// In the order in which they were taken. There is at least one.
    pub(crate) samples: Vec<Activity>,
    /// The agent's.
    pub(crate) units: Vec<String>,
}

impl Rest {
    pub(crate) fn last(&self) -> &Activity {
        self.samples.last().expect("a watch starts with a sample")
    }

    /// The agent's processes, without those that only came and went.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = (u32, &Task)> {
        let earlier = &self.samples[self.samples.len().saturating_sub(2)];
        self.last().of_units(&self.units).filter(|(pid, _)| earlier.tasks.contains_key(pid))
    }

    /// When the oldest of them started.
    pub(crate) fn started(&self) -> Option<Time> {
        self.tasks().map(|(_, task)| task.started).min_by(Time::total_cmp)
    }

    pub(crate) fn uids(&self) -> BTreeSet<u32> {
        self.tasks().map(|(_, task)| task.uid).collect()
    }

    /// The errors of a form that the service never logged `before`, with that form.
    pub(crate) fn new_errors<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = (&'a String, &'a LoggedError)> {
        self.last().errors.iter().filter(|(form, _)| !before.last().errors.contains_key(*form))
    }

    /// Whether it logged such errors, and more of them in each stretch of the watch but the first, which is short.
    pub(crate) fn logs_new_errors_steadily(&self, before: &Self) -> bool {
        let count = |sample: &Activity| -> u64 {
            self.new_errors(before).filter_map(|(form, _)| sample.errors.get(form)).map(|error| error.count).sum()
        };
        count(self.last()) > 0 && self.samples.windows(2).skip(1).all(|pair| count(&pair[1]) > count(&pair[0]))
    }
}
