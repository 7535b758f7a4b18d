//! What one version of an agent makes of a tree, as its definition's `inspect` prints it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;

use super::apply::{Report, TreeError};
use crate::command::Output;

#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Inspection {
    /// How many files were scanned.
    pub(crate) files: usize,
    pub(crate) uses: Vec<Use>,
    /// What could not be scanned.
    #[serde(default)]
    pub(crate) unscanned: Vec<TreeError>,
    /// From rendering or parsing each file by itself.
    #[serde(default)]
    pub(crate) file_errors: Vec<TreeError>,
    /// What applying the tree would do now.
    pub(crate) dry_run: Report,
    #[serde(default)]
    pub(crate) deprecations: Vec<TreeError>,
    /// By heading, such as the catalog or the facts.
    #[serde(default)]
    pub(crate) compared: IndexMap<String, Items>,
}

/// Each item with its attributes. An item that is one value has it under the empty name.
pub(crate) type Items = BTreeMap<String, BTreeMap<String, Value>>;

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Value {
    /// Of the real value.
    pub(crate) digest: String,
    /// Without secrets.
    pub(crate) shown: String,
}

/// A place that names a function, a state, a fact or the like.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Use {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) line: Option<u32>,
    /// It stands behind a test of the agent's version, or of what the agent has.
    #[serde(default)]
    pub(crate) guarded: bool,
    pub(crate) provided: Provided,
    /// The loader's own words.
    pub(crate) reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Provided {
    Absent,
    /// The release has it, and it does not load on this node.
    Ships,
    Loads,
}

impl Inspection {
    /// The error is the program's own, and never the tree's. It does not quote the output, which may hold secrets.
    pub(crate) fn parse(output: &Output) -> Result<Self, String> {
        if !output.succeeded() {
            return Err(output.describe_failure());
        }
        serde_json::from_slice(&output.bytes).map_err(|cause| format!("it did not print an inspection: {cause}"))
    }

    /// The paths that it names.
    pub(crate) fn files(&mut self) -> impl Iterator<Item = &mut String> {
        let errors = self.unscanned.iter_mut().chain(&mut self.file_errors).chain(&mut self.deprecations);
        let of_uses = self.uses.iter_mut().map(|it| &mut it.file);
        errors.flat_map(|error| &mut error.file).chain(of_uses).chain(self.dry_run.files())
    }

    /// Whether the tree names it, or something in it.
    pub(crate) fn uses(&self, name: &str) -> bool {
        self.uses
            .iter()
            .any(|it| it.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    }
}
