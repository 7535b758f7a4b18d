//! One look at a node: a single command whose output has a framed section for each probe.

use super::Manager;
use super::facts::{Facts, Scope, Subject};
use super::sections::Sections;
use crate::command::{self, Command, Output};

pub(crate) struct Survey {
    pub(crate) command: Command,
    manager: Manager,
    subject: Subject,
    /// Random, so that nothing a node logs can pass for the end of a section.
    pub(super) frame: String,
}

impl Survey {
    pub(crate) fn new(manager: Manager, subject: &Subject, scope: Scope) -> Self {
        let frame = command::random_mark();
        Self { command: manager.installer().survey(subject, scope, &frame), manager, subject: subject.clone(), frame }
    }

    /// On Windows and macOS, files come without their digests, and logs without their text.
    pub(crate) fn parse(&self, output: &Output) -> Facts {
        self.manager.installer().facts(&self.subject, &Sections::split(&output.text(), &self.frame, output))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// From each section's name, output and exit code.
    pub(crate) fn facts_of(manager: Manager, subject: &Subject, sections: &[(&str, &str, u32)]) -> Facts {
        let survey = Survey::new(manager, subject, Scope::All);
        let stdout = sections
            .iter()
            .map(|(name, text, code)| format!("{0} {name}\n{text}\n{0} {code}\n", survey.frame))
            .collect();
        survey.parse(&Output {
            exit: crate::command::Exit::Code(0),
            stdout,
            bytes: Vec::new(),
            stderr: String::new(),
            truncated: false,
        })
    }
}
