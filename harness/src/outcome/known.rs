//! Which problems a known failure describes.

use regex::Regex;

use crate::plan::Cell;
use crate::results::{CheckResult, Problem, Status, join_with_spans};
use crate::scenario::KnownFailure;

/// For each of the check's problems, whether the declaration describes it.
pub(super) fn described(known: &KnownFailure, cell: &Cell, check: &CheckResult) -> Vec<bool> {
    let problems = &check.verdict.problems;
    let is_declared = check.verdict.status == Status::Failed && known.checks.iter().any(|id| id.value == check.id);
    match is_declared && applies(known, cell, check) {
        true => matched_by(&known.observed.0, problems),
        false => vec![false; problems.len()],
    }
}

/// A pattern describes each problem whose own text it matches. It may also span several in their joined text, and
/// then describes those whose words it spells out. One that a wildcard merely runs over is not described.
fn matched_by(pattern: &Regex, problems: &[Problem]) -> Vec<bool> {
    let (joined, spans) = join_with_spans(problems);
    let touches = |text: &str, start: usize, end: usize| {
        pattern.find_iter(text).any(|found| found.start() < end && start < found.end())
    };
    let is_spelt_out = |at: usize| {
        let (start, end) = (spans[at].start, spans[at].end);
        touches(&joined, start, end) && !touches(&[&joined[..start], "\0", &joined[end..]].join(""), start, start + 1)
    };
    let spans_any = problems.len() > 1 && pattern.is_match(&joined);
    (0..problems.len()).map(|at| pattern.is_match(&problems[at].text) || spans_any && is_spelt_out(at)).collect()
}

/// Whether the declaration's `when` fits the place where the check ran.
pub(super) fn applies(known: &KnownFailure, cell: &Cell, check: &CheckResult) -> bool {
    let node = cell.nodes.iter().find(|node| node.name == check.node);
    let backend = node.map(|node| node.backend.to_string());
    let value = |key: &str| {
        let of_cell = cell.axes.get(key).map(String::as_str);
        match (key, &check.hop) {
            ("from", Some(hop)) => Some(hop.from.as_str()),
            ("to", Some(hop)) => Some(hop.to.as_str()),
            ("via", Some(hop)) => Some(hop.via.as_str()),
            ("from", None) => cell.path.first().map(|release| release.version.as_str()),
            ("to", None) => cell.path.last().map(|release| release.version.as_str()),
            ("node", _) => Some(check.node.as_str()),
            ("step", _) if of_cell.is_none() => Some(check.step.as_str()),
            ("backend", _) => backend.as_deref(),
            ("platform", _) if !cell.has_new_system() => node.map(|node| node.platform.name.as_str()),
            _ => of_cell,
        }
    };
    known
        .when
        .iter()
        .all(|(key, patterns)| value(key).is_some_and(|value| patterns.iter().any(|pattern| pattern.matches(value))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(pattern: &str, texts: &[&str]) -> Vec<bool> {
        let problem = |text: &&str| Problem::new("", text.split_once(": ").map_or("", |(_, subject)| subject), *text);
        matched_by(&pattern.parse().unwrap(), &texts.iter().map(problem).collect::<Vec<_>>())
    }

    #[test]
    fn a_pattern_describes_the_problems_that_it_names_and_not_their_neighbours() {
        assert_eq!(matched("out of tea", &["out of tea", "corrupt"]), [true, false]);
        assert_eq!(matched("^out of tea$", &["corrupt", "out of tea"]), [false, true]);
        assert_eq!(matched("out of tea.*", &["out of tea", "corrupt"]), [true, false]);
        assert_eq!(matched("gone: a", &["gone: a", "gone: b"]), [true, false]);
    }

    #[test]
    fn a_pattern_that_spans_several_problems_describes_each_that_it_spells_out() {
        assert_eq!(matched("^gone: a, b; lost: c$", &["gone: a", "gone: b", "lost: c"]), [true; 3]);
        assert_eq!(matched("gone: a, b", &["gone: a", "gone: b", "gone: c"]), [true, true, false]);
        assert_eq!(matched("(first; )?second", &["first", "second"]), [true; 2]);
        assert_eq!(matched("first.*third", &["first", "second", "third"]), [true, false, true]);
        assert_eq!(matched("first; ", &["first", "second"]), [true, false]);
        assert_eq!(matched("; second", &["first", "second"]), [false, true]);
        assert_eq!(matched(".*; second", &["first", "second"]), [false, true]);
        assert_eq!(matched("(first)?; second", &["first", "second"]), [true; 2]);
        assert_eq!(matched("first; (second)?", &["first", "second"]), [true; 2]);
    }
}
