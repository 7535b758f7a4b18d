//! How to ask an agent what it has loaded, and which losses its makers intended.

use globset::{Glob, GlobMatcher};
use indexmap::IndexMap;

use super::Call;
use crate::version::Range;
use crate::yaml::{InputError, Located, decode_from_str, record};

record! {
    struct Loader {
        /// Each kind of thing that the agent loads, and how to list it.
        lists: IndexMap<String, Located<Listing>>,
        /// Runs on the node: reads the missing names by kind as JSON, and prints for each `ships` and `reason`.
        explain: Option<String>,
        /// Runs on the node after each hop and `apply`: prints as JSON the `problems` of the code that the
        /// agent got from a tree, and `notes` on whose code is loaded.
        audit: Option<String>,
        intended: Vec<Intended>,
    }
}

record! {
    struct Listing {
        /// A call that returns a list of names.
        call: Option<Call>,
        /// A command on the node that prints a name a line.
        run: Option<String>,
        /// Another list, whose names are `PARENT.name`. This one is those parents.
        parents_of: Option<String>,
        /// The kind that `PARENT.name` belongs to. What vanishes with its parent is not listed again.
        within: Option<String>,
        /// Otherwise an empty list is a broken probe.
        may_be_empty: bool,
    }
}

record! {
    struct Intended {
        from: Range,
        to: Range,
        /// Names or globs, by kind.
        gone: IndexMap<String, Vec<NamePattern>>,
        reason: String,
    }
}

impl Loader {
    pub(crate) fn needs_channel(&self) -> bool {
        self.lists.values().any(|list| list.call.is_some())
    }

    pub(super) fn validate(&self) -> Result<(), InputError> {
        for list in self.lists.values() {
            // A definition that extends another may give a derived list a source of its own.
            let is_derived = list
                .parents_of
                .as_ref()
                .and_then(|other| self.lists.get(other))
                .is_some_and(|other| other.parents_of.is_none());
            if list.call.is_some() && list.run.is_some() || list.call.is_none() && list.run.is_none() && !is_derived {
                return Err(list.place.error("a list takes one of `call`, `run` and `parents_of`"));
            }
            if let Some(parent) = list.within.as_ref().filter(|parent| !self.lists.contains_key(*parent)) {
                return Err(list.place.unknown("list", parent, self.lists.keys()));
            }
        }
        Ok(())
    }
}

/// `NAME` or `KIND:NAME`, where the name may be a glob.
#[derive(Debug, Clone)]
pub(crate) struct NamePattern {
    pub(crate) text: String,
    pub(crate) kind: Option<String>,
    name: GlobMatcher,
}

impl NamePattern {
    pub(crate) fn matches(&self, kind: &str, name: &str) -> bool {
        self.kind.as_ref().is_none_or(|only| only == kind) && self.name.is_match(name)
    }
}

impl std::str::FromStr for NamePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once(':').map_or((None, text), |(kind, name)| (Some(kind.into()), name));
        Ok(Self {
            text: text.into(),
            kind,
            name: Glob::new(name).map_err(|error| error.to_string())?.compile_matcher(),
        })
    }
}

decode_from_str!(NamePattern, Range);
