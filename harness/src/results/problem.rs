//! One thing that a check found wrong.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Problem {
    /// A fixed word for what is wrong, such as `gone` or `timed-out`.
    pub(crate) kind: String,
    /// The file, package, process or module that it is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) subject: String,
    /// `FILE:LINE` in the user's scenario or tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) place: Option<String>,
    pub(crate) text: String,
    /// A known failure describes it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) known: bool,
}

impl Problem {
    pub(crate) fn new(kind: &str, subject: impl Into<String>, text: impl Into<String>) -> Self {
        Self { kind: kind.into(), subject: subject.into(), text: text.into(), ..Self::default() }
    }

    /// The same in each run, whatever the pids and times.
    pub(crate) fn subject_without_numbers(&self) -> String {
        self.subject.replace(|c: char| c.is_ascii_digit(), "")
    }

    /// The part before the subject, if its text has the form "HEADING: SUBJECT".
    fn heading(&self) -> Option<&str> {
        self.text.strip_suffix(&self.subject).filter(|heading| heading.ends_with(": "))
    }
}

/// Problems as one text. Neighbours with one heading share it, as in "modules gone: a, b; c is missing".
///
/// Users' `observed` patterns may span this text, so its form must not change.
pub(crate) fn join(problems: &[Problem]) -> String {
    join_with_spans(problems).0
}

/// Also returns where each problem's own part is in the text.
pub(crate) fn join_with_spans(problems: &[Problem]) -> (String, Vec<Range<usize>>) {
    let (mut text, mut spans, mut last) = (String::new(), Vec::new(), None);
    for problem in problems {
        match problem.heading() {
            Some(heading) if last == Some(heading) => text += ", ",
            heading => text.extend([if spans.is_empty() { "" } else { "; " }, heading.unwrap_or_default()]),
        }
        last = problem.heading();
        let start = text.len();
        text += if last.is_some() { &problem.subject } else { &problem.text };
        spans.push(start..text.len());
    }
    (text, spans)
}
