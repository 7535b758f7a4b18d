//! Picks cells by id.

use std::collections::HashSet;

use globset::{Glob, GlobMatcher};

use crate::yaml::InputError;

#[derive(Debug)]
enum Test {
    /// A whole id picks that cell alone, even where it is the start of another id.
    Whole(String),
    Part(String),
    Glob(GlobMatcher),
}

/// A cell is picked if any plain filter matches (or there is none) and no `!` filter does.
#[derive(Debug)]
pub(crate) struct Filters {
    wanted: Vec<Test>,
    unwanted: Vec<Test>,
}

impl Filters {
    pub(crate) fn new(filters: &[String], is_id: impl Fn(&str) -> bool) -> Result<Self, InputError> {
        let mut all = Self { wanted: Vec::new(), unwanted: Vec::new() };
        for filter in filters {
            let (text, list) =
                filter.strip_prefix('!').map_or((filter.as_str(), &mut all.wanted), |rest| (rest, &mut all.unwanted));
            list.push(if is_id(text) {
                Test::Whole(text.into())
            } else if text.contains(['*', '?', '[']) {
                Test::Glob(Glob::new(text).map_err(|error| InputError::new(error.to_string()))?.compile_matcher())
            } else {
                Test::Part(text.into())
            });
        }
        Ok(all)
    }

    pub(crate) fn picks(&self, id: &str) -> bool {
        (self.wanted.is_empty() || self.wanted.iter().any(|test| test.matches(id)))
            && !self.unwanted.iter().any(|test| test.matches(id))
    }

    /// The plain filters that match none of these ids. Where none matches any, the caller has no cells and says so.
    pub(super) fn idle(&self, ids: &HashSet<String>) -> Vec<&str> {
        let idle: Vec<_> =
            self.wanted.iter().filter(|test| !ids.iter().any(|id| test.matches(id))).map(Test::text).collect();
        if idle.len() < self.wanted.len() { idle } else { Vec::new() }
    }
}

impl Test {
    fn text(&self) -> &str {
        match self {
            Self::Whole(text) | Self::Part(text) => text,
            Self::Glob(glob) => glob.glob().glob(),
        }
    }

    fn matches(&self, id: &str) -> bool {
        match self {
            Self::Whole(whole) => id == whole,
            Self::Part(part) => id.contains(part),
            // A glob may start at any part of the id.
            Self::Glob(glob) => glob.is_match(id) || id.match_indices('/').any(|(at, _)| glob.is_match(&id[at + 1..])),
        }
    }
}
