//! What one check found.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Problem;
use super::problem::join;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Passed,
    Failed,
    NotApplicable,
    Blocked,
    Error,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expected: Option<String>,
    /// For a failure, the reports make this of its problems.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) problems: Vec<Problem>,
    /// Changes that a person should know of and that are no fault, a line for each kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notices: Vec<String>,
    /// Why it is not applicable, blocked or an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) evidence: Vec<String>,
    /// `FILE:LINE` of the step or expectation that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<String>,
}

impl Verdict {
    fn new(status: Status, reason: Option<String>) -> Self {
        Self {
            status,
            expected: None,
            observed: None,
            problems: Vec::new(),
            notices: Vec::new(),
            reason,
            evidence: Vec::new(),
            at: None,
        }
    }

    pub(crate) fn passed(observed: impl Into<String>) -> Self {
        Self { observed: Some(observed.into()), ..Self::new(Status::Passed, None) }
    }

    /// With one problem, of this kind.
    pub(crate) fn failed(kind: &str, expected: impl Into<String>, text: impl Into<String>) -> Self {
        Self::unless_any(vec![Problem::new(kind, "", text)], expected, "")
    }

    /// Fails if there are any problems, and otherwise passes with `observed`.
    pub(crate) fn unless_any(problems: Vec<Problem>, expected: impl Into<String>, observed: impl Into<String>) -> Self {
        match problems.is_empty() {
            true => Self::passed(observed),
            false => Self { expected: Some(expected.into()), problems, ..Self::new(Status::Failed, None) },
        }
    }

    /// Names the subject of its problems.
    pub(crate) fn about(mut self, subject: &str) -> Self {
        self.problems.iter_mut().for_each(|problem| problem.subject = subject.into());
        self
    }

    /// Puts the same words before the text of each problem.
    pub(crate) fn prefixed(mut self, words: &str) -> Self {
        self.problems.iter_mut().for_each(|problem| problem.text.insert_str(0, words));
        self
    }

    /// All that it observed, as one text.
    pub(crate) fn text(&self) -> String {
        self.observed.clone().unwrap_or_else(|| join(&self.problems))
    }

    pub(crate) fn is_red(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Error)
    }

    /// Keeps what a red verdict says, behind `why` it does not count.
    pub(crate) fn excuse(&mut self, why: &str) {
        if self.is_red() {
            let said = self.reason.clone().unwrap_or_else(|| self.text());
            *self = Self::not_applicable(format!("{why}: {said}")).evidence(std::mem::take(&mut self.evidence));
        }
    }

    pub(crate) fn not_applicable(why: impl Into<String>) -> Self {
        Self::new(Status::NotApplicable, Some(why.into()))
    }

    /// `by` is the id of the failed check that hides this one.
    pub(crate) fn blocked(by: &str) -> Self {
        Self::new(Status::Blocked, Some(by.into()))
    }

    pub(crate) fn error(cause: impl Into<String>) -> Self {
        Self::new(Status::Error, Some(cause.into()))
    }

    pub(crate) fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    /// Adds a notice: the heading, a count and a few examples.
    pub(crate) fn noticing(mut self, heading: &str, all: &[String]) -> Self {
        const EXAMPLES: usize = 3;
        let more = if all.len() > EXAMPLES { ", …" } else { "" };
        self.notices.push(format!("{heading} ({}): {}{more}", all.len(), all[..all.len().min(EXAMPLES)].join(", ")));
        self
    }

    /// Keeps a place that it already has, which is the more exact one.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        let at = self.at.get_or_insert(place.to_string());
        self.problems
            .iter_mut()
            .filter(|problem| problem.place.is_none())
            .for_each(|problem| problem.place = Some(at.clone()));
        self
    }
}
