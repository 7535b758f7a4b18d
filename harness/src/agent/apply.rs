//! How an agent applies a tree: a program that takes a request and prints a report.

use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;

use super::Call;
use crate::command::Output;
use crate::results::{Catalog, StateResult};
use crate::yaml::{self, InputError, Located, decode_from_str, record};

record! {
    struct Applier {
        /// The folder that the tree is put in.
        tree: String,
        /// The folder that its data is put in.
        pillar: Option<String>,
        /// Runs on the controller once the files are there.
        synced: Option<String>,
        /// Applies through the controller, and runs there: reads a request as JSON and prints a report as JSON.
        on_controller: Option<String>,
        /// The same, for an agent that fetches from its controller: runs on the node.
        on_node: Option<String>,
        /// The same without a controller: runs on the node, which has the files.
        masterless: Option<String>,
        /// Runs on the node before and after a hop, for the check `tree`: reads a request and prints an inspection.
        inspect: Option<String>,
        /// Runs on the controller: prints what its configuration uses, which `inspect` is then given.
        controller_uses: Option<String>,
        /// A call before a hop, for what the agent also does when it restarts and a tree can see.
        before_hop: Option<Call>,
        /// How a single file, or inline data, becomes every node's pillar.
        pillar_file: Option<LoneFile>,
        /// The same for a single file that is the whole tree.
        tree_file: Option<LoneFile>,
        /// Says that its reports have `catalog` and `exit`.
        catalogs: bool,
    }
}

record! {
    struct LoneFile {
        /// Its path below the folder of the tree or the pillar.
        path: String,
        /// The other files that it needs there, with their text.
        beside: IndexMap<String, String>,
    }
}

pub(super) fn validate(applier: &Located<Applier>) -> Result<(), InputError> {
    if applier.on_controller.is_some() && applier.on_node.is_some() {
        return Err(applier.place.error("`apply` takes only one of `on_controller` and `on_node`"));
    }
    Ok(())
}

#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Report {
    /// What kept the tree from being applied.
    #[serde(default)]
    pub(crate) errors: Vec<TreeError>,
    /// Errors that did not.
    #[serde(default)]
    pub(crate) warnings: Vec<TreeError>,
    /// The agent did not report in time, which a starved host may explain.
    #[serde(default)]
    pub(crate) timed_out: bool,
    pub(crate) states: Vec<StateResult>,
    pub(crate) catalog: Option<Catalog>,
    pub(crate) exit: Option<AgentExit>,
}

/// How the agent's own program ended.
#[derive(Debug, Clone, Copy, Deserialize)]
pub(crate) struct AgentExit {
    pub(crate) code: u32,
    /// Whether that code means success.
    pub(crate) ok: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct TreeError {
    /// Its path on the node that has the tree.
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
    pub(crate) message: String,
}

impl Report {
    pub(crate) fn timed_out(after: Duration) -> Self {
        let message = format!("no return: timed out after {} s", after.as_secs());
        Self { errors: vec![TreeError { file: None, line: None, message }], timed_out: true, ..Self::default() }
    }

    /// The paths that it names.
    pub(crate) fn files(&mut self) -> impl Iterator<Item = &mut String> {
        let of_errors = self.errors.iter_mut().chain(&mut self.warnings).map(|error| &mut error.file);
        self.states.iter_mut().map(|state| &mut state.file).chain(of_errors).flatten()
    }

    /// The error is the program's own, and never the tree's.
    pub(crate) fn parse(output: &Output) -> Result<Self, String> {
        if !output.succeeded() {
            return Err(output.describe_failure());
        }
        if output.truncated {
            return Err(format!("its report is past the limit of {} MiB", Output::LIMIT >> 20));
        }
        serde_json::from_str(&output.stdout).map_err(|cause| format!("it did not print a report: {cause}"))
    }
}

impl std::str::FromStr for Catalog {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        yaml::keyword(
            "catalog",
            text,
            &[("fresh", Self::Fresh), ("requested", Self::Requested), ("fallback", Self::Fallback)],
        )
    }
}

decode_from_str!(Catalog);
