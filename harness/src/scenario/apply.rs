//! The `apply` action.

use indexmap::IndexMap;
use serde_json::Value;

use super::guest_file::GuestPath;
use crate::yaml::{Located, decode_variants, record};

record! {
    struct Apply | tree {
        /// A folder, or several: the first to have a file wins.
        tree: Vec<Located<Root>>,
        /// The tree's data, in the same form.
        pillar: Vec<Located<Root>>,
        /// A git revision to take them from. Default: the files as they are now.
        rev: Option<String>,
        /// What to apply. Default: all that the tree gives the node.
        states: Vec<String>,
        /// Applies it on the node itself, without the controller.
        masterless: bool,
        /// Applies it again, and fails on each state that still changes something.
        idempotent: bool,
        /// What to apply first: a git revision, or its own `tree`, `pillar` and `rev`.
        previous: Option<Previous>,
        /// scratch leaves `previous` out, so that a matrix axis can try both.
        start: Option<Located<Start>>,
        /// Where the files go, if the agent is configured to look elsewhere.
        to: Option<Destinations>,
        /// Passed on to the agent's own command.
        options: IndexMap<String, Value>,
    }
}

record! {
    struct Root | folder {
        folder: String,
        /// A git revision, in place of the step's.
        rev: Option<String>,
    }
}

record! {
    struct Previous | rev {
        rev: Option<String>,
        tree: Vec<Located<Root>>,
        pillar: Vec<Located<Root>>,
    }
}

record! {
    struct Destinations | tree {
        tree: Option<GuestPath>,
        pillar: Option<GuestPath>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Start {
    Scratch,
    Previous,
}

decode_variants!(Start, "start");
