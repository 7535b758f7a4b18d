//! The `checks` and `known_failures` keys.

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::Pattern;
use crate::agent::{Definition, NamePattern, Rule};
use crate::yaml::Errors;
use crate::yaml::{Decode, InputError, Located, Node, decode_variants, record};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum CheckId {
    JobReturned,
    ExitCode,
    PackageDb,
    PackageFiles,
    InstalledVersion,
    ServiceState,
    AgentAnswers,
    RunningVersion,
    StaleProcesses,
    Identity,
    ConfigKept,
    Loader,
    Logs,
}

impl CheckId {
    /// A failed step is reported as a check with this before its name.
    pub(crate) const STEP: &str = "step:";

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn read(name: &Located<String>) -> Result<Self, InputError> {
        Self::all()
            .find(|id| id.name() == name.value)
            .ok_or_else(|| name.place.unknown("check", name, Self::all().map(Self::name)))
    }
}

decode_variants!(CheckId, "check");

#[derive(Debug, Clone, Default)]
pub(crate) struct Checks {
    pub(crate) off: Vec<CheckId>,
    pub(crate) loader: LoaderOptions,
}

record! {
    #[derive(Default)]
    struct LoaderOptions {
        /// Names that must be loaded.
        require: Vec<Located<NamePattern>>,
        /// Names that may vanish: NAME or KIND:NAME, with globs.
        allow: Vec<Located<NamePattern>>,
    }
}

impl Decode for Checks {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let mut checks = Self::default();
        let read = |(key, value): &(Located<String>, Node)| {
            match CheckId::read(key)? {
                CheckId::Loader if value.is_map() => checks.loader = value.decode()?,
                id => checks.off.extend((!value.decode::<bool>()?).then_some(id)),
            }
            Ok(())
        };
        Errors::collect::<_, ()>(node.entries()?.iter().map(read)).map(|()| checks)
    }

    fn schema() -> Value {
        let mut properties: Map<_, _> = CheckId::all().map(|id| (id.to_string(), bool::schema())).collect();
        properties["loader"] = json!({"anyOf": [bool::schema(), LoaderOptions::schema()]});
        json!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}

record! {
    struct KnownFailure {
        /// Any axis, or from, to, node, step or backend: values, globs or ranges.
        when: IndexMap<String, Located<Vec<Pattern>>>,
        /// The checks that fail. A step is `step:NAME`.
        checks: Vec<Located<String>>,
        /// A regular expression for the problems that it excuses.
        observed: Observed,
        reason: String,
        reference: Option<String>,
        /// It does not always happen.
        intermittent: bool,
    }
}

/// The pattern of a known failure. Without one, the declaration would also excuse any new bug in its checks.
#[derive(Debug, Clone)]
pub(crate) struct Observed(pub(crate) Regex);

impl Decode for Observed {
    const IF_MISSING: Option<&str> =
        Some("add the line `observed: TEXT`, with a part of what the failure shows as observed");

    fn decode(node: &Node) -> Result<Self, InputError> {
        match node.decode::<Regex>()? {
            pattern if pattern.is_match("") && pattern.is_match("\0") => Err(node
                .place
                .error("this pattern matches any text, so it would excuse a new bug too")
                .help("write a part of what the failure shows as observed")),
            pattern => Ok(Self(pattern)),
        }
    }

    fn schema() -> Value {
        Regex::schema()
    }
}

/// A definition's known failures. Also validates its rules: both name checks, which `agent` does not know.
pub(super) fn races_of(agent: &Definition) -> Result<Vec<Located<KnownFailure>>, InputError> {
    validate_rules(&agent.diagnoses)?;
    let read = |node: &Node| match node.decode::<Located<KnownFailure>>()? {
        known if known.intermittent => Ok(known),
        _ => Err(node
            .place
            .error("a definition's known failure is `intermittent`")
            .help("declare one that always happens in the scenario")),
    };
    agent.known_failures.iter().map(read).collect()
}

fn validate_rules(rules: &[Rule]) -> Result<(), InputError> {
    const TEXTS: [&str; 6] = ["journal", "agent-log", "installer-output", "package-log", "unit", "job"];
    let known = || TEXTS.into_iter().chain(CheckId::all().map(CheckId::name));
    for rule in rules {
        rule.failed.iter().try_for_each(|id| CheckId::read(id).map(drop))?;
        if rule.evidence.is_empty() {
            return Err(
                InputError::new(format!("the diagnosis \"{}\" has no evidence", rule.says)).help("add `evidence:`")
            );
        }
        if let Some(clue) =
            rule.evidence.iter().chain(&rule.unless).find(|clue| !known().any(|name| name == clue.r#in.value))
        {
            return Err(clue.r#in.place.unknown("evidence", &clue.r#in, known()));
        }
    }
    Ok(())
}
