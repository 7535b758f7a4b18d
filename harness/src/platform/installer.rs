//! What differs from one package manager or installer to the next.

use super::Format;
use super::facts::{Facts, Scope, Subject};
use super::sections::Sections;
use crate::command::{Command, Os};
use crate::version::Scheme;

/// Each is registered in [`super::Manager`].
pub(crate) trait Installer: Sync {
    fn traits(&self) -> Traits;

    /// The command line that installs, and records the exit code.
    fn argv(&self, installation: &Installation) -> Vec<String>;

    /// Words as one line for the system's shell.
    fn join(&self, words: &[String]) -> String {
        crate::shell::join(words)
    }

    /// One command that prints a section for each probe, between lines that start with `frame`.
    fn survey(&self, subject: &Subject, scope: Scope, frame: &str) -> Command;

    fn facts(&self, subject: &Subject, sections: &Sections<'_>) -> Facts;
}

pub(crate) struct Traits {
    pub(crate) format: Format,
    pub(crate) os: Os,
    /// How its versions are ordered. An installer's are dotted numbers, which both schemes order alike.
    pub(crate) versions: Scheme,
    /// How the names of its package files end.
    pub(crate) extensions: &'static [&'static str],
    /// Its own logs, which are kept with a cell's results.
    pub(crate) logs: &'static [&'static str],
    /// The folders under `guest` that hold its scripts.
    pub(crate) scripts: &'static [&'static str],
    /// The path on the node of the script that runs it and records its exit code.
    pub(crate) recorder: &'static str,
}

/// One run of a node's package manager or installer, on what its repository holds.
#[derive(Clone)]
pub(crate) struct Installation {
    pub(crate) installer: &'static dyn Installer,
    /// Each package's name and version.
    pub(crate) pins: Vec<(String, String)>,
    /// On Windows and macOS, the installer's path on the node.
    pub(crate) file: String,
    pub(crate) arguments: Vec<String>,
    /// The command line of an agent that installs itself, which takes the package manager's place.
    pub(crate) own: Option<Vec<String>>,
}

impl Installation {
    pub(crate) fn recorder(&self) -> String {
        self.installer.traits().recorder.into()
    }

    fn argv(&self) -> Vec<String> {
        self.own.clone().unwrap_or_else(|| [self.installer.argv(self), self.arguments.clone()].concat())
    }

    pub(crate) fn command(&self) -> Command {
        Command::argv(self.argv())
    }

    pub(crate) fn line(&self) -> String {
        self.installer.join(&self.argv())
    }

    pub(crate) fn arguments_line(&self) -> String {
        self.installer.join(&self.arguments)
    }
}
