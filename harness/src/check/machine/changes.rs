//! What a check has found: problems, which fail it, and notices, which do not.

use indexmap::IndexMap;

use crate::results::{Problem, Verdict};
use crate::scenario::Allowed;

#[derive(Default)]
pub(crate) struct Changes {
    problems: Vec<Problem>,
    /// Under each heading, the subjects with what is said of each.
    notices: IndexMap<&'static str, Vec<(String, String)>>,
}

impl Changes {
    /// `what` follows the subject in a sentence.
    pub(crate) fn problem(&mut self, kind: &str, subject: &str, what: impl AsRef<str>) {
        self.problems.push(Problem::new(kind, subject, format!("{subject} {}", what.as_ref())));
    }

    /// `detail` may be empty.
    pub(crate) fn notice(&mut self, heading: &'static str, subject: &str, detail: impl AsRef<str>) {
        let text = format!("{subject} {}", detail.as_ref()).trim_end().into();
        self.notices.entry(heading).or_default().push((subject.into(), text));
    }

    pub(crate) fn push(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    pub(crate) fn has_problems(&self) -> bool {
        !self.problems.is_empty()
    }

    pub(crate) fn has(&self, kind: &str) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    pub(crate) fn subjects(self, kind: &str) -> impl Iterator<Item = String> {
        self.problems.into_iter().filter(move |problem| problem.kind == kind).map(|problem| problem.subject)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.problems.is_empty() && self.notices.is_empty()
    }

    pub(crate) fn without(mut self, allowed: &Allowed) -> Self {
        self.problems.retain(|problem| !allowed.covers(&problem.subject));
        self.notices.values_mut().for_each(|all| all.retain(|(subject, _)| !allowed.covers(subject)));
        self.notices.retain(|_, all| !all.is_empty());
        self
    }

    /// `quoted` is evidence for the problems, and comes before the full lists of the notices.
    pub(crate) fn verdict(self, expected: &str, observed: impl Into<String>, quoted: Vec<String>) -> Verdict {
        let mut verdict = Verdict::unless_any(self.problems, expected, observed).evidence(quoted);
        for (heading, all) in self.notices {
            let texts: Vec<_> = all.into_iter().map(|(_, text)| text).collect();
            verdict = verdict.noticing(heading, &texts).evidence(texts.iter().map(|text| format!("{heading}: {text}")));
        }
        verdict
    }
}
