//! One survey of a whole machine, with what a watch at rest showed.

use std::collections::BTreeSet;

use super::Rest;
use crate::platform::machine::{Digest, Digests, Extent, Machine};

#[derive(Debug, Clone)]
pub(crate) struct Whole {
    pub(crate) machine: Machine,
    pub(crate) rest: Rest,
    pub(crate) digests: Digests,
    /// How many files were not hashed because a bound was reached.
    pub(crate) unhashed: usize,
    /// Before a hop, the files that changed at rest.
    pub(crate) busy: BTreeSet<String>,
    /// Those of them that only grew.
    pub(crate) appended: BTreeSet<String>,
    /// Before a hop, the files and links that neither a package nor a service made.
    pub(crate) edits: BTreeSet<String>,
}

impl Whole {
    pub(crate) fn new(machine: Machine, rest: Rest, digests: Digests, unhashed: usize) -> Self {
        let none = BTreeSet::new;
        Self { machine, rest, digests, unhashed, busy: none(), appended: none(), edits: none() }
    }

    pub(super) fn digest(&self, path: &str, extent: Extent) -> Option<&Digest> {
        self.digests.get(&(path.into(), extent))
    }

    pub(super) fn holds_open(&self, path: &str) -> bool {
        self.rest.tasks().any(|(_, task)| task.open_files.iter().any(|open| open == path))
    }
}
