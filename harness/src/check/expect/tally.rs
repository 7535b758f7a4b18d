//! Applies single tests, and keeps those that failed.
//!
//! A test holds, does not hold, or cannot be made. `not` swaps the first two, and the third always fails.

use std::collections::HashMap;

use serde_json::Value;

use super::values::{contains, difference, number, plain, same};
use crate::check::shorten;
use crate::results::Verdict;
use crate::scenario::Matcher;
use crate::template::as_text;
use crate::yaml::Place;

/// What a step's `as_before` tests found before the hop, by subject.
pub(crate) type Earlier = HashMap<String, Value>;

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) misses: Vec<Verdict>,
    pub(crate) earlier: Earlier,
    /// This is the run before the hop, which only fills `earlier`.
    pub(crate) is_before: bool,
    pub(super) is_negated: bool,
}

impl Tally {
    /// `miss` describes the test and what was observed, whether or not it holds.
    pub(super) fn judge(&mut self, holds: bool, miss: Verdict) {
        if holds == self.is_negated && !self.is_before {
            let expected =
                miss.expected.as_ref().map(|it| if self.is_negated { format!("not: {it}") } else { it.clone() });
            self.misses.push(Verdict { expected, ..miss });
        }
    }

    /// For a test that had nothing to look at.
    pub(super) fn cannot_judge(&mut self, miss: Verdict) {
        self.judge(self.is_negated, miss);
    }

    pub(super) fn test_exit(&mut self, matcher: &Matcher, code: u32, evidence: &[String]) {
        for (layer, is_negated, as_a_whole) in self.with_each_layer(matcher) {
            self.is_negated = is_negated;
            if let Some(wanted) = &layer.equals {
                let codes: Vec<_> = wanted
                    .as_array()
                    .map_or(std::slice::from_ref(&wanted.value), Vec::as_slice)
                    .iter()
                    .map(as_text)
                    .collect();
                let miss = Verdict::failed("exit", format!("exit {}", codes.join(" or ")), format!("exit {code}"));
                self.judge(codes.contains(&code.to_string()), miss.evidence(evidence.to_vec()).at(&wanted.place));
            }
            self.compare("the exit code", layer, Some(&code.into()));
            self.is_negated = as_a_whole;
        }
    }

    /// Each layer, whether it is negated, and whether the whole is.
    fn with_each_layer<'a>(&self, matcher: &'a Matcher) -> Vec<(&'a Matcher, bool, bool)> {
        matcher
            .layers()
            .enumerate()
            .map(|(depth, layer)| (layer, self.is_negated ^ (depth % 2 == 1), self.is_negated))
            .collect()
    }

    /// `actual` is `None` where the path leads nowhere.
    pub(super) fn test(&mut self, subject: &str, matcher: &Matcher, actual: Option<&Value>) {
        for (layer, is_negated, as_a_whole) in self.with_each_layer(matcher) {
            self.is_negated = is_negated;
            self.search(subject, layer, actual);
            self.compare(subject, layer, actual);
            self.is_negated = as_a_whole;
        }
    }

    /// `holds` is `None` if the test could not be made.
    fn note(&mut self, holds: Option<bool>, miss: Verdict) {
        match holds {
            Some(holds) => self.judge(holds, miss),
            None => self.cannot_judge(miss),
        }
    }

    fn search(&mut self, subject: &str, matcher: &Matcher, actual: Option<&Value>) {
        let found = |expected: String, place: &Place, find: &dyn Fn(&str) -> Option<usize>| {
            let lines = lines_with(actual, |line| find(line).is_some());
            miss(subject, &expected, &describe_round(actual, find), place).evidence(lines)
        };
        let miss = |expected: String, place: &Place| miss(subject, &expected, &describe(actual), place);
        if let Some(wanted) = &matcher.equals {
            let diff = actual.map(|actual| difference(wanted, actual, ["expected", "observed"])).unwrap_or_default();
            self.note(
                actual.map(|it| same(it, wanted)),
                miss(format!("equals {}", show(wanted)), &wanted.place).evidence(diff),
            );
        }
        for wanted in &matcher.contains {
            let miss = found(format!("contains {}", show(wanted)), &wanted.place, &|text| text.find(&as_text(wanted)));
            self.note(actual.map(|it| contains(it, wanted)), miss);
        }
        if let Some(pattern) = &matcher.matches {
            let miss =
                found(format!("matches {}", pattern.value), &pattern.place, &|text| Some(pattern.find(text)?.start()));
            self.note(actual.map(|it| pattern.is_match(&plain(it))), miss);
        }
        for unwanted in &matcher.absent {
            if let Value::Bool(is_absent) = unwanted.value {
                let expected = if is_absent { "is absent" } else { "is present" };
                self.judge(actual.is_none() == is_absent, miss(expected.into(), &unwanted.place));
                continue;
            }
            let miss = found(format!("does not contain {}", show(unwanted)), &unwanted.place, &|text| {
                text.find(&as_text(unwanted))
            });
            self.note(actual.map(|it| !contains(it, unwanted)), miss);
        }
    }

    fn compare(&mut self, subject: &str, matcher: &Matcher, actual: Option<&Value>) {
        let (found, observed) = (actual.and_then(number), describe(actual));
        for (word, limit) in [("below", &matcher.below), ("above", &matcher.above)] {
            let Some(limit) = limit else { continue };
            let holds = found.map(|found| if word == "below" { found < limit.value } else { found > limit.value });
            let observed = if found.is_none() && actual.is_some() {
                format!("it is no number: {observed}")
            } else {
                observed.clone()
            };
            self.note(holds, miss(subject, &format!("is {word} {}", limit.value), &observed, &limit.place));
        }
        let Some(place) = matcher.as_before.as_ref().map(|it| &it.place) else { return };
        match (actual, self.earlier.get(subject).cloned()) {
            (Some(actual), _) if self.is_before => drop(self.earlier.insert(subject.into(), actual.clone())),
            (None, _) if self.is_before => {
                self.misses.push(miss(subject, "has a value to compare with later", &observed, place))
            }
            (_, None) => self.cannot_judge(miss(subject, "is as before the hop", "it had no value then", place)),
            (_, Some(earlier)) => {
                let diff = actual.map(|actual| difference(&earlier, actual, ["before", "after"])).unwrap_or_default();
                let miss = miss(subject, &format!("is as before the hop: {}", show(&earlier)), &observed, place);
                self.note(actual.map(|it| same(it, &earlier)), miss.evidence(diff));
            }
        }
    }
}

fn miss(subject: &str, expected: &str, observed: &str, place: &Place) -> Verdict {
    Verdict::failed("value", format!("{subject} {expected}"), observed).at(place)
}

fn show(value: &Value) -> String {
    shorten(&as_text(value))
}

fn describe(actual: Option<&Value>) -> String {
    match actual.map(show) {
        None => "there is no such path".into(),
        Some(text) if text.is_empty() => "it is empty".into(),
        Some(text) => text,
    }
}

/// A long text is shown from just before what a search has found in it.
fn describe_round(actual: Option<&Value>, find: impl Fn(&str) -> Option<usize>) -> String {
    const LEAD: usize = 60;
    let (whole, text) =
        (describe(actual), actual.map(|it| crate::secrets::mask(&plain(it)).to_string()).unwrap_or_default());
    match find(&text).filter(|_| find(&whole).is_none()) {
        Some(at) => {
            let start = text[..at].char_indices().rev().take(LEAD).last().map_or(at, |(start, _)| start);
            format!("… {}", shorten(&text[start..]))
        }
        None => whole,
    }
}

/// Of a text with several lines, the first few that a search has found.
fn lines_with(actual: Option<&Value>, is_found: impl Fn(&str) -> bool) -> Vec<String> {
    let text = actual.and_then(Value::as_str).filter(|text| text.trim_end().contains('\n')).unwrap_or_default();
    text.lines().filter(|line| is_found(line)).take(10).map(Into::into).collect()
}
