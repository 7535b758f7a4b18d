//! What each source offers, and the choice of a version from it.

use std::collections::HashMap;

use crate::packages::{Listing, Source};
use crate::scenario::Scenario;
use crate::version::{Version, Wanted};
use crate::yaml::{InputError, Place};

/// A source without a list gives stand-in versions, which are good for finding mistakes and ids.
#[derive(Debug, Clone, Default)]
pub(crate) struct Releases(pub(crate) HashMap<Listing, Vec<Version>>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Want {
    pub(crate) listing: Listing,
    /// `None` when the answer changes as releases are published.
    pub(crate) exact: Option<Version>,
    /// What was asked for, unless that was a range.
    pub(crate) name: Option<Wanted>,
    /// Such a name, with its answer.
    pub(crate) resolved: Option<(Wanted, Version)>,
}

impl Want {
    pub(crate) fn needs_engine(&self) -> bool {
        self.listing.manager.os().is_linux()
            || matches!(*self.listing.source, Source::Recipe(_) | Source::Checkout { .. })
    }
}

impl Releases {
    pub(super) fn resolve(
        &self,
        scenario: &Scenario,
        listing: Listing,
        wanted: &Wanted,
        place: &Place,
        wants: &mut Vec<Want>,
    ) -> Result<Version, InputError> {
        let exact = match wanted {
            Wanted::Exact(version) => Some(version.clone()),
            _ => None,
        };
        let source = listing.source.clone();
        let list = self.0.get(&listing);
        let pins: Vec<_> =
            scenario.pins.iter().filter(|(name, _)| name == wanted).map(|(_, version)| version).collect();
        let found = list.and_then(|list| {
            if pins.is_empty() { wanted.pick(list) } else { list.iter().find(|release| pins.contains(release)) }
        });
        let resolved = found.filter(|_| exact.is_none()).map(|version| (wanted.clone(), version.clone()));
        wants.push(Want { listing, exact, name: Some(wanted.clone()), resolved });
        let Some(list) = list else {
            return Ok(Version::unresolved(wanted));
        };
        match found {
            Some(version) => Ok(version.clone()),
            None if !pins.is_empty() => Err(place
                .error(format!("{source} has no release {}, which --pin names", pins[0]))
                .help(nearest(list, pins[0]))),
            None => Err(place
                .error(format!("{source} has no release {wanted}"))
                .help(nearest(list, &Version::unresolved(wanted)))),
        }
    }
}

pub(super) fn nearest(list: &[Version], to: &Version) -> String {
    let mut sorted: Vec<_> = list.iter().collect();
    sorted.sort();
    sorted.dedup();
    let position = sorted.partition_point(|version| *version < to);
    let around: Vec<_> =
        sorted.iter().skip(position.saturating_sub(2)).take(4).map(|version| version.as_str()).collect();
    if around.is_empty() { "it has no release at all".into() } else { format!("the nearest are {}", around.join(", ")) }
}
