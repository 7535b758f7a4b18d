//! The `expect` key of a step.

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Value, json};

use super::guest_file::{GuestPath, Mode};
use crate::results::Catalog;
use crate::yaml::{Decode, InputError, Kind, Located, Node, record};

record! {
    #[derive(Default)]
    struct Expect {
        /// The exit codes that a script, or an agent that applies a catalog, may have, or a test. Default: success.
        exit: Option<Located<Matcher>>,
        stdout: Option<Located<Matcher>>,
        stderr: Option<Located<Matcher>>,
        /// Whether a call must succeed. Default: true.
        success: Option<Located<bool>>,
        /// The part of the result that the next eight keys look at, such as `pkg.0.name`.
        path: Option<String>,
        equals: Option<Located<Value>>,
        contains: Vec<Located<Value>>,
        matches: Option<Located<Regex>>,
        /// What must not be there; `true` says that the path itself must not be.
        absent: Vec<Located<Value>>,
        /// A number that it must be less than.
        below: Option<Located<f64>>,
        /// A number that it must be greater than.
        above: Option<Located<f64>>,
        /// The step also runs before the hop, and the two results must be equal.
        as_before: Option<Located<bool>>,
        /// Tests of which none may hold.
        not: Option<Not<Expect>>,
        /// Several paths into the result, each with its own test.
        json: IndexMap<String, Located<Matcher>>,
        /// The ids of exactly the states that an `apply` changes. `[]` for none.
        changes: Option<Located<Vec<String>>>,
        /// fresh, requested or fallback: the catalog that an `apply` uses. Default: either of the first two.
        catalog: Option<Located<Catalog>>,
        /// Whether an installer's exit code or the system itself asks for a reboot.
        reboot_due: Option<Located<bool>>,
        /// What the node's agent has logged since the hop began.
        log: Option<Located<Matcher>>,
        file: Vec<Located<FileExpect>>,
        service: Vec<Located<ServiceExpect>>,
        package: Vec<Located<PackageExpect>>,
    }
}

record! {
    #[derive(Default)]
    struct Matcher | equals {
        equals: Option<Located<Value>>,
        /// Part of a text, an item of a list, or a key or some entries of a mapping.
        contains: Vec<Located<Value>>,
        matches: Option<Located<Regex>>,
        /// What must not be there; `true` says that the path itself must not be.
        absent: Vec<Located<Value>>,
        /// A number that it must be less than.
        below: Option<Located<f64>>,
        /// A number that it must be greater than.
        above: Option<Located<f64>>,
        /// The step also runs before the hop, and the two results must be equal.
        as_before: Option<Located<bool>>,
        /// Tests of which none may hold.
        not: Option<Not<Matcher>>,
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

/// What `not` wraps. A bare value stands for `equals`.
#[derive(Debug, Clone)]
pub(crate) struct Not<T>(pub(crate) Box<Located<T>>);

impl<T: Decode> Decode for Not<T> {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let equals = || Node {
            kind: Kind::Map([(node.place.holds("equals".into()), node.clone())].into()),
            place: node.place.clone(),
        };
        if node.is_map() { node.decode() } else { equals().decode() }.map(|test| Self(Box::new(test)))
    }

    /// The type holds itself, so its own schema would have no end.
    fn schema() -> Value {
        json!({})
    }
}

impl Matcher {
    pub(crate) fn is_empty(&self) -> bool {
        let compares = self.below.is_some() || self.above.is_some() || self.as_before.is_some() || self.not.is_some();
        !compares
            && self.equals.is_none()
            && self.matches.is_none()
            && self.contains.is_empty()
            && self.absent.is_empty()
    }

    /// Itself, and what each `not` in it wraps.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |matcher| matcher.not.as_ref().map(|not| &not.0.value))
    }
}

impl Expect {
    /// Itself, and what each `not` in it wraps. Every second one is negated.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |expect| expect.not.as_ref().map(|not| &not.0.value))
    }

    /// This layer's tests on the step's result as a whole, or on its `path`.
    pub(crate) fn matcher(&self) -> Matcher {
        let Self { equals, contains, matches, absent, below, above, as_before, .. } = self.clone();
        Matcher { equals, contains, matches, absent, below, above, as_before, not: None }
    }

    pub(crate) fn looks_at_process(&self) -> bool {
        self.layers().any(|it| it.exit.is_some() || it.stdout.is_some() || it.stderr.is_some())
    }

    pub(crate) fn looks_at_result(&self) -> bool {
        self.layers().any(|it| !it.matcher().is_empty() || !it.json.is_empty())
    }

    pub(crate) fn looks_at_report(&self) -> bool {
        self.changes.is_some() || self.catalog.is_some()
    }

    pub(crate) fn looks_at_log(&self) -> bool {
        self.layers().any(|it| it.log.is_some())
    }

    pub(crate) fn looks_at_node(&self) -> bool {
        let looks = |it: &Self| {
            !(it.file.is_empty() && it.service.is_empty() && it.package.is_empty() && it.reboot_due.is_none())
        };
        self.looks_at_log() || self.layers().any(looks)
    }

    /// Those under its keys, in every layer.
    pub(crate) fn matchers(&self) -> impl Iterator<Item = &Located<Matcher>> {
        self.layers().flat_map(|it| {
            let named = [&it.exit, &it.stdout, &it.stderr, &it.log].into_iter().flatten();
            named.chain(it.json.values()).chain(it.file.iter().flat_map(|file| &file.content))
        })
    }

    /// Each `as_before` in it.
    pub(crate) fn comparisons(&self) -> impl Iterator<Item = &Located<bool>> {
        let nested = self.matchers().flat_map(|matcher| matcher.layers()).flat_map(|it| &it.as_before);
        self.layers().flat_map(|it| &it.as_before).chain(nested)
    }
}
