//! The whole of a Linux node, whatever an agent's definition names: what `survey.sh` is asked, and what it finds.

mod accounts;
mod activity;
mod digests;
mod files;
mod sockets;
mod units;

use std::collections::HashMap;

use super::facts::{Probe, Subject, Time, number};
use super::linux;
use super::sections::Sections;
use crate::command::{self, Command, Output};

pub(crate) use accounts::Accounts;
pub(crate) use activity::{Activity, LoggedError, Task};
pub(crate) use digests::{Digest, Digests, Extent};
pub(crate) use files::{Entry, Files, Kind};
pub(crate) use units::{Unit, Units};

/// All that lasts on a machine.
#[derive(Debug, Clone, Default)]
pub(crate) struct Machine {
    pub(crate) surveyed: Time,
    /// When the package manager last ended a transaction.
    pub(crate) packages_changed: Time,
    pub(crate) files: Files,
    pub(crate) accounts: Accounts,
    pub(crate) units: Units,
    /// The content of the subject's smaller configuration files.
    pub(crate) texts: HashMap<String, String>,
}

/// A command, and how to read its output. That may hold secrets, so it belongs in no log.
pub(crate) struct Question<T> {
    pub(crate) command: Command,
    frame: String,
    read: fn(&Sections<'_>) -> Probe<T>,
}

impl<T> Question<T> {
    fn new(sections: &str, read: fn(&Sections<'_>) -> Probe<T>) -> Self {
        let frame = command::random_mark();
        Self { command: linux::script("survey", sections.split(' ')).large().env("FRAME", &frame), frame, read }
    }

    fn with(self, variable: &str, value: impl Into<String>) -> Self {
        Self { command: self.command.env(variable, value), ..self }
    }

    pub(crate) fn read(&self, output: &Output) -> Probe<T> {
        (self.read)(&Sections::split(&output.text(), &self.frame, output))
    }
}

pub(crate) fn survey(subject: &Subject) -> Question<Machine> {
    Question::new("clock packages_changed files capabilities shipped users groups unit_files units texts", read_machine)
        .with("CONFIG", subject.config.join("\n"))
        .with("UNIT_PROPERTIES", units::properties())
}

pub(crate) fn sample(subject: &Subject) -> Question<Activity> {
    Question::new("clock processes credentials descriptors sockets logged", activity::read)
        .with("SERVICES", subject.units().join("\n"))
        .with("LOGS", subject.logs.join("\n"))
        .with("ERROR_WORDS", activity::ERROR_WORDS)
}

/// A file that has vanished has no digest.
pub(crate) fn digests(wanted: &[(String, Extent)]) -> Question<Digests> {
    let question = Question::new("digests", |sections| digests::parse(sections.text("digests")?));
    Question { command: question.command.stdin(digests::request(wanted)), ..question }
}

fn read_machine(sections: &Sections<'_>) -> Probe<Machine> {
    let text = |name| sections.text(name);
    let mut texts = HashMap::<String, String>::new();
    for (path, line) in text("texts")?.lines().filter_map(|line| line.split_once('\0')) {
        texts.entry(path.into()).or_default().extend([line, "\n"]);
    }
    Ok(Machine {
        surveyed: number(text("clock")?.lines().next().unwrap_or_default())?,
        packages_changed: number(text("packages_changed")?)?,
        files: Files::parse(text("files")?, text("shipped")?, text("capabilities")?)?,
        accounts: Accounts::parse(text("users")?, text("groups")?)?,
        units: units::parse(text("unit_files")?, text("units")?)?,
        texts,
    })
}
