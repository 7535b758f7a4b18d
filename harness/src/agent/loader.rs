//! How to ask an agent what it has loaded, and which losses its makers intended.

use globset::{Glob, GlobMatcher};
use indexmap::IndexMap;
use regex::Regex;

use super::Call;
use crate::location::Location;
use crate::version::{Range, Version};
use crate::yaml::{self, Decode, InputError, Located, Node, decode_from_str, record};

record! {
    struct Loader {
        /// Each kind of thing that the agent loads, and how to list it.
        lists: IndexMap<String, Located<Listing>>,
        /// Runs on the node: reads the missing names by kind as JSON, and prints for each `ships` and `reason`.
        explain: Option<String>,
        /// Runs on the node after each hop and `apply`: prints as JSON the `problems` of the code that the
        /// agent got from a tree, and `notes` on whose code is loaded.
        audit: Option<String>,
        /// The losses that the agent's makers announced, or the path of a file that lists them.
        intended: Announcements,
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
        /// The kind that `PARENT.name` belongs to. What vanishes with its parent is not reported again.
        within: Option<String>,
        /// Allows an empty list, which would otherwise be taken for a broken probe.
        may_be_empty: bool,
    }
}

record! {
    struct Intended {
        /// The range of versions that had these names.
        from: Range,
        /// The range of versions that lack them.
        to: Range,
        /// Names or globs, by kind.
        gone: IndexMap<String, Vec<NamePattern>>,
        /// Why they were removed.
        reason: String,
        /// For a name that still ships: a regular expression for the loader's reason. No other reason is excused.
        loader_says: Option<Regex>,
        /// What to use in place of a name, or of the names that fit a glob.
        instead: IndexMap<String, String>,
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Announcements(Vec<Intended>);

impl Decode for Announcements {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let list = if node.scalar().is_some() { &yaml::load(&node.decode()?)? } else { node };
        list.decode().map(Self)
    }

    fn schema() -> serde_json::Value {
        serde_json::json!({"anyOf": [Location::schema(), Vec::<Intended>::schema()]})
    }

    fn absent() -> Option<Self> {
        Some(Self(Vec::new()))
    }
}

impl Intended {
    pub(crate) fn names(&self, kind: &str, name: &str) -> bool {
        self.gone.get(kind).into_iter().flatten().any(|pattern| pattern.matches(kind, name))
    }

    /// `PARENT.name` also goes by what replaces its parent.
    pub(crate) fn replacement(&self, name: &str) -> Option<&str> {
        let names = [name, name.split('.').next().unwrap_or(name)];
        let fits =
            |glob: &str| Glob::new(glob).is_ok_and(|it| names.iter().any(|name| it.compile_matcher().is_match(name)));
        self.instead.iter().find(|(glob, _)| fits(glob)).map(|(_, instead)| instead.as_str())
    }
}

impl Loader {
    pub(crate) fn intended_between(&self, from: &Version, to: &Version) -> Vec<&Intended> {
        self.intended.0.iter().filter(|change| change.from.contains(from) && change.to.contains(to)).collect()
    }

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
