//! What a service uses more and more of while it is watched.

use std::time::Duration;

use super::Rest;
use crate::platform::machine::{Activity, Task};
use crate::results::Problem;
use crate::scenario::Allowed;

/// The shortest watch that can tell growth.
pub(crate) const SHORTEST: Duration = Duration::from_secs(10);

/// Each resource's name and unit, the least growth that counts, and how much of it a process has.
type Resource = (&'static str, &'static str, f64, fn(&Task) -> f64);

const RESOURCES: [Resource; 3] = [
    ("memory", " MiB", 16.0, |task| task.memory as f64 / f64::from(1 << 20)),
    ("descriptors", "", 10.0, |task| task.descriptors as f64),
    ("processes", "", 5.0, |_| 1.0),
];

/// A service that warms up grows less and less. A leak goes on: it has grown in every stretch, and in the last one by
/// at least half its average.
pub(crate) fn find(rest: &Rest, allowed: &Allowed) -> Vec<Problem> {
    let grows = |(name, unit, least, of): Resource| {
        let total = |sample: &Activity| sample.of_units(&rest.units).map(|(_, task)| of(task)).sum();
        let totals: Vec<f64> = rest.samples.iter().map(total).collect();
        let rises: Vec<_> = totals.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let (first, last) = (*totals.first()?, *totals.last()?);
        let goes_on = *rises.last()? * 2.0 >= (last - first) / rises.len() as f64;
        (goes_on && last - first >= least && rises.iter().all(|rise| *rise > 0.0) && !allowed.covers(name))
            .then(|| Problem::new("grows", name, format!("{name} kept growing, from {first:.0} to {last:.0}{unit}")))
    };
    RESOURCES.into_iter().filter_map(grows).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grows(descriptors: &[u64]) -> bool {
        let sample = |&descriptors: &u64| {
            let task = Task { unit: "a.service".into(), descriptors, ..Task::default() };
            Activity { tasks: [(1, task)].into(), ..Activity::default() }
        };
        let rest = Rest { samples: descriptors.iter().map(sample).collect(), units: vec!["a.service".into()] };
        !find(&rest, &Allowed::default()).is_empty()
    }

    #[test]
    fn a_leak_is_told_from_a_warm_up_a_single_jump_and_a_trickle() {
        assert!(grows(&[10, 14, 18, 22, 26, 30]));
        assert!(!grows(&[10, 40, 50, 54, 55, 56]));
        assert!(!grows(&[10, 10, 10, 10, 10, 90]));
        assert!(!grows(&[10, 11, 12, 13, 14, 15]));
    }
}
