//! The `expect` key of a step.

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use super::guest_file::{GuestPath, Mode};
use crate::results::Catalog;
use crate::yaml::{Located, record};

record! {
    #[derive(Default)]
    struct Expect {
        /// The exit codes that a script, or an agent that applies a catalog, may have. Default: success.
        exit: Option<Located<Vec<u32>>>,
        stdout: Option<Located<Matcher>>,
        stderr: Option<Located<Matcher>>,
        /// Whether a call must succeed. Default: true.
        success: Option<Located<bool>>,
        /// The part of the result that the next four keys look at, such as `pkg.0.name`.
        path: Option<String>,
        equals: Option<Located<Value>>,
        contains: Vec<Located<Value>>,
        matches: Option<Located<Regex>>,
        /// What must not be there; `true` says that the path itself must not be.
        absent: Vec<Located<Value>>,
        /// Several paths into the result, each with its own test.
        json: IndexMap<String, Located<Matcher>>,
        /// The ids of exactly the states that an `apply` changes. `[]` for none.
        changes: Option<Located<Vec<String>>>,
        /// fresh, requested or fallback: the catalog that an `apply` uses. Default: either of the first two.
        catalog: Option<Located<Catalog>>,
        /// Whether an installer's exit code or the system itself asks for a reboot.
        reboot_due: Option<Located<bool>>,
        file: Vec<Located<FileExpect>>,
        service: Vec<Located<ServiceExpect>>,
        package: Vec<Located<PackageExpect>>,
    }
}

record! {
    struct Matcher | equals {
        equals: Option<Located<Value>>,
        /// Part of a text, an item of a list, or a key or some entries of a mapping.
        contains: Vec<Located<Value>>,
        matches: Option<Located<Regex>>,
        /// What must not be there; `true` says that the path itself must not be.
        absent: Vec<Located<Value>>,
    }
}

record! {
    struct FileExpect | path {
        path: GuestPath,
        /// Default: true.
        exists: Option<bool>,
        content: Option<Located<Matcher>>,
        /// USER or USER:GROUP.
        owner: Option<String>,
        mode: Option<Mode>,
    }
}

record! {
    struct ServiceExpect | name {
        name: String,
        /// Default: true, unless `enabled` is given.
        active: Option<bool>,
        enabled: Option<bool>,
    }
}

record! {
    struct PackageExpect | name {
        name: String,
        /// Default: true.
        installed: Option<bool>,
        version: Option<String>,
    }
}

impl Matcher {
    pub(crate) fn is_empty(&self) -> bool {
        self.equals.is_none() && self.matches.is_none() && self.contains.is_empty() && self.absent.is_empty()
    }
}

impl Expect {
    /// The tests on the step's result as a whole, or on its `path`.
    pub(crate) fn matcher(&self) -> Matcher {
        Matcher {
            equals: self.equals.clone(),
            contains: self.contains.clone(),
            matches: self.matches.clone(),
            absent: self.absent.clone(),
        }
    }

    pub(crate) fn looks_at_process(&self) -> bool {
        self.exit.is_some() || self.stdout.is_some() || self.stderr.is_some()
    }

    pub(crate) fn looks_at_result(&self) -> bool {
        !self.matcher().is_empty() || !self.json.is_empty()
    }

    pub(crate) fn looks_at_report(&self) -> bool {
        self.changes.is_some() || self.catalog.is_some()
    }

    pub(crate) fn looks_at_node(&self) -> bool {
        !(self.file.is_empty() && self.service.is_empty() && self.package.is_empty() && self.reboot_due.is_none())
    }

    pub(crate) fn matchers(&self) -> impl Iterator<Item = &Located<Matcher>> {
        self.stdout
            .iter()
            .chain(&self.stderr)
            .chain(self.json.values())
            .chain(self.file.iter().flat_map(|file| &file.content))
    }
}
