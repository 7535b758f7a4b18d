//! Picks cells by id.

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
        let matches = |test: &Test| match test {
            Test::Whole(whole) => id == whole,
            Test::Part(part) => id.contains(part),
            // A glob may start at any part of the id.
            Test::Glob(glob) => glob.is_match(id) || id.match_indices('/').any(|(at, _)| glob.is_match(&id[at + 1..])),
        };
        (self.wanted.is_empty() || self.wanted.iter().any(matches)) && !self.unwanted.iter().any(matches)
    }
}
