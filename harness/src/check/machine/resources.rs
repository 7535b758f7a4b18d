//! `resources`: what the service uses at rest.

use super::{Changes, Rest};
use crate::platform::machine::{Activity, Task};
use crate::results::Verdict;
use crate::scenario::Allowed;

/// A rise counts only if it reaches both the factor and the amount.
struct Rise {
    factor: f64,
    amount: f64,
}

struct Resource {
    name: &'static str,
    unit: &'static str,
    large: Rise,
    clear: Rise,
    measure: fn(&Stretch<'_>) -> f64,
}

const RESOURCES: [Resource; 4] = [
    Resource {
        name: "memory",
        unit: " MiB",
        large: Rise { factor: 2.0, amount: 32.0 },
        clear: Rise { factor: 1.3, amount: 10.0 },
        measure: |stretch| stretch.sum(|_, last| last.memory as f64) / f64::from(1 << 20),
    },
    Resource {
        name: "processor",
        unit: "% of a core",
        large: Rise { factor: 3.0, amount: 15.0 },
        clear: Rise { factor: 2.0, amount: 7.0 },
        measure: |stretch| {
            100.0 * stretch.sum(|first, last| last.processor_seconds - first.processor_seconds) / stretch.seconds()
        },
    },
    Resource {
        name: "descriptors",
        unit: "",
        large: Rise { factor: 2.0, amount: 100.0 },
        clear: Rise { factor: 1.5, amount: 20.0 },
        measure: |stretch| stretch.sum(|_, last| last.descriptors as f64),
    },
    Resource {
        name: "log-volume",
        unit: " bytes a second",
        large: Rise { factor: 4.0, amount: 1000.0 },
        clear: Rise { factor: 2.0, amount: 200.0 },
        measure: |stretch| {
            stretch.last.logged_bytes.saturating_sub(stretch.first.logged_bytes) as f64 / stretch.seconds()
        },
    },
];

/// The time between two samples.
struct Stretch<'a> {
    first: &'a Activity,
    last: &'a Activity,
    units: &'a [String],
}

impl Stretch<'_> {
    fn seconds(&self) -> f64 {
        self.last.sampled - self.first.sampled
    }

    /// Over the processes that ran throughout.
    fn sum(&self, of: fn(&Task, &Task) -> f64) -> f64 {
        let each = self.last.of_units(self.units).filter_map(|(pid, last)| Some(of(self.first.tasks.get(&pid)?, last)));
        each.fold(0.0, |sum, value| sum + value)
    }
}

/// In its calmest stretch, since a service that has just started is not yet at rest.
fn measure(resource: &Resource, rest: &Rest) -> f64 {
    let stretches = rest.samples.windows(2).map(|pair| Stretch { first: &pair[0], last: &pair[1], units: &rest.units });
    stretches.map(|stretch| (resource.measure)(&stretch)).min_by(f64::total_cmp).unwrap_or_default()
}

pub(crate) fn compare(before: &Rest, after: &Rest) -> Changes {
    let mut changes = Changes::default();
    for resource in &RESOURCES {
        let (old, new) = (measure(resource, before), measure(resource, after));
        let reaches = |rise: &Rise| new >= old * rise.factor && new >= old + rise.amount;
        let what = format!("rose from {old:.0} to {new:.0}{}", resource.unit);
        if reaches(&resource.large) {
            changes.problem("rose", resource.name, what);
        } else if reaches(&resource.clear) {
            changes.notice("resources of which the service uses more", resource.name, what);
        }
    }
    changes
}

pub(in crate::check) fn judge(before: &Rest, after: &Rest, allowed: &Allowed) -> Verdict {
    let describe =
        |it: &Resource| format!("{} {:.0} to {:.0}{}", it.name, measure(it, before), measure(it, after), it.unit);
    let observed = RESOURCES.iter().map(describe).collect::<Vec<_>>().join(", ");
    compare(before, after).without(allowed).verdict("at rest, the service uses about what it did", observed, Vec::new())
}
