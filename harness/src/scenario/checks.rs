//! The `checks` and `known_failures` keys.

use globset::{Glob, GlobMatcher};
use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::Pattern;
use crate::agent::{Definition, NamePattern, Rule};
use crate::yaml::Errors;
use crate::yaml::{Decode, InputError, Located, Node, decode_from_str, decode_variants, record};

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
    FilesKept,
    Privileges,
    Listening,
    OtherServices,
    Resources,
    Tree,
}

impl CheckId {
    /// A failed step is reported as a check with this before its name.
    pub(crate) const STEP: &str = "step:";

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// For a change that no installer made.
    pub(crate) fn without_installer() -> Vec<Self> {
        Self::all().filter(|id| ![Self::JobReturned, Self::ExitCode].contains(id)).collect()
    }

    pub(crate) fn is_of_whole_machine(self) -> bool {
        matches!(self, Self::FilesKept | Self::Privileges | Self::Listening | Self::OtherServices | Self::Resources)
    }

    fn takes_allow(self) -> bool {
        self.is_of_whole_machine() || self == Self::Tree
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

/// Some ids, or `all`.
#[derive(Debug, Clone)]
pub(crate) struct CheckList(pub(crate) Vec<CheckId>);

impl Decode for CheckList {
    fn decode(node: &Node) -> Result<Self, InputError> {
        match &node.decode::<Vec<Located<String>>>()?[..] {
            [] => Err(node.place.error("this step names no check").help("write `all`, or list their ids")),
            [only] if only.value == "all" => Ok(Self(CheckId::all().collect())),
            names => names.iter().map(CheckId::read).collect::<Result<_, _>>().map(Self),
        }
    }

    fn schema() -> Value {
        Vec::<String>::schema()
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Checks {
    pub(crate) off: Vec<CheckId>,
    /// Those that are switched on in so many words, which overrules a definition.
    on: Vec<CheckId>,
    allow: Vec<(CheckId, Allowance)>,
    pub(crate) loader: LoaderOptions,
    /// A notice fails its check. Only the command line can say so.
    pub(crate) is_strict: bool,
}

impl Checks {
    /// A scenario's options on top of those of its agent's definition.
    pub(crate) fn over(mut self, below: &Self) -> Self {
        let inherited: Vec<_> = below.off.iter().filter(|id| !self.on.contains(id) && !self.off.contains(id)).collect();
        self.off.extend(inherited);
        self.is_strict = below.is_strict;
        self.allow.extend(below.allow.clone());
        self.loader.allow.extend(below.loader.allow.clone());
        self.loader.require.extend(below.loader.require.clone());
        self
    }

    pub(crate) fn allowed(&self, id: CheckId) -> Allowed {
        Allowed(self.allow.iter().filter(|(other, _)| *other == id).flat_map(|(_, it)| it.allow.clone()).collect())
    }
}

record! {
    struct Allowance {
        /// What may change: paths, ports, units, packages, accounts, resources, or a tree's names and files, with globs.
        allow: Vec<SubjectPattern>,
    }
}

#[derive(Debug, Clone)]
pub(crate) struct SubjectPattern(GlobMatcher);

impl std::str::FromStr for SubjectPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(Glob::new(text.trim_end_matches('/')).map_err(|error| error.to_string())?.compile_matcher()))
    }
}

decode_from_str!(SubjectPattern);

/// The subjects of which one check says nothing.
#[derive(Debug, Default)]
pub(crate) struct Allowed(Vec<SubjectPattern>);

impl Allowed {
    /// A folder stands for all in it, a port for `PORT/tcp` and `PORT/udp`, and a bare name for its service.
    pub(crate) fn covers(&self, subject: &str) -> bool {
        let above = subject.match_indices('/').map(|(end, _)| &subject[..end]).filter(|start| !start.is_empty());
        above
            .chain([subject, subject.trim_end_matches(".service")])
            .any(|name| self.0.iter().any(|it| it.0.is_match(name)))
    }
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
                id if id.takes_allow() && value.is_map() => checks.allow.push((id, value.decode()?)),
                id if value.decode()? => checks.on.push(id),
                id => checks.off.push(id),
            }
            Ok(())
        };
        Errors::collect::<_, ()>(node.entries()?.iter().map(read)).map(|()| checks)
    }

    fn schema() -> Value {
        let mut properties: Map<_, _> = CheckId::all().map(|id| (id.to_string(), bool::schema())).collect();
        for id in CheckId::all().filter(|id| id.takes_allow()) {
            properties[id.name()] = json!({"anyOf": [bool::schema(), Allowance::schema()]});
        }
        properties["loader"] = json!({"anyOf": [bool::schema(), LoaderOptions::schema()]});
        for (id, schema) in &mut properties {
            let options = if schema.get("anyOf").is_some() { ", and a mapping gives its options" } else { "" };
            schema["description"] = format!("`false` switches the check `{id}` off{options}.").into();
        }
        json!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}

record! {
    struct KnownFailure {
        /// Where it applies: any axis, or `from`, `to`, `node`, `step` or `backend`, each with values, globs or ranges.
        when: IndexMap<String, Located<Vec<Pattern>>>,
        /// The checks that fail. A step is `step:NAME`.
        checks: Vec<Located<String>>,
        /// A regular expression for the problems that it excuses.
        observed: Observed,
        /// Why it fails, for the reports.
        reason: String,
        /// A link to the bug report.
        reference: Option<String>,
        /// Says that it is a race, which does not always happen.
        intermittent: bool,
        /// The last day on which it excuses anything, such as 2030-12-31.
        until: Option<jiff::civil::Date>,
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

/// A definition's own options for the checks.
pub(super) fn options_of(agent: &Definition) -> Result<Checks, InputError> {
    agent.checks.as_ref().map_or(Ok(Checks::default()), Node::decode)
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
