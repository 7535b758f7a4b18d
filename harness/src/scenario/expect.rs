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
        /// The exit codes that are allowed for a script or for an agent that applies a catalog, or a test of the code.
        /// Default: success.
        exit: Option<Located<Matcher>>,
        /// A test of a script's standard output.
        stdout: Option<Located<Matcher>>,
        /// A test of a script's standard error.
        stderr: Option<Located<Matcher>>,
        /// Whether a call must succeed. Default: true.
        success: Option<Located<bool>>,
        /// The part of the result that the next eight keys look at, such as `pkg.0.name`.
        path: Option<String>,
        /// The result is this value.
        equals: Option<Located<Value>>,
        /// The result has this part of a text, item of a list, or key or entries of a mapping.
        contains: Vec<Located<Value>>,
        /// The result has a match for this regular expression.
        matches: Option<Located<Regex>>,
        /// The result does not contain this. `true` says that `path` leads nowhere.
        absent: Vec<Located<Value>>,
        /// The result is a number less than this.
        below: Option<Located<f64>>,
        /// The result is a number greater than this.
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
        /// Files that must exist on the node, or must not.
        file: Vec<Located<FileExpect>>,
        /// Services that must be in some state.
        service: Vec<Located<ServiceExpect>>,
        /// Packages that must be installed, or must not be.
        package: Vec<Located<PackageExpect>>,
    }
}

record! {
    #[derive(Default)]
    struct Matcher | equals {
        /// The value is this.
        equals: Option<Located<Value>>,
        /// The value has this part of a text, item of a list, or key or entries of a mapping.
        contains: Vec<Located<Value>>,
        /// The value has a match for this regular expression.
        matches: Option<Located<Regex>>,
        /// The value does not contain this. `true` says that the path leads nowhere.
        absent: Vec<Located<Value>>,
        /// The value is a number less than this.
        below: Option<Located<f64>>,
        /// The value is a number greater than this.
        above: Option<Located<f64>>,
        /// The step also runs before the hop, and the two results must be equal.
        as_before: Option<Located<bool>>,
        /// Tests of which none may hold.
        not: Option<Not<Matcher>>,
    }
}

record! {
    struct FileExpect | path {
        /// The file's full path on the node.
        path: GuestPath,
        /// Whether it must exist. Default: true.
        exists: Option<bool>,
        /// A test of its text.
        content: Option<Located<Matcher>>,
        /// Its owner, as USER or USER:GROUP.
        owner: Option<String>,
        /// Its mode, in octal.
        mode: Option<Mode>,
    }
}

record! {
    struct ServiceExpect | name {
        /// The service's name.
        name: String,
        /// Whether it must be running. Default: true, unless `enabled` is given.
        active: Option<bool>,
        /// Whether it must start at boot.
        enabled: Option<bool>,
    }
}

record! {
    struct PackageExpect | name {
        /// The package's name.
        name: String,
        /// Whether it must be installed. Default: true.
        installed: Option<bool>,
        /// The version that it must have.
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
