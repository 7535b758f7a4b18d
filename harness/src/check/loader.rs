//! What the agent had loaded before, against what it has loaded now.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;

use super::{NO_BASELINE, Observation};
use crate::agent::{Definition, Loader, NamePattern};
use crate::platform::facts::Probe;
use crate::results::{Problem, Status, Verdict};
use crate::scenario::{CheckId, LoaderOptions};

/// The names of each kind.
pub(crate) type Inventory = IndexMap<String, BTreeSet<String>>;

/// By kind and name.
pub(crate) type Explanations = Probe<BTreeMap<String, BTreeMap<String, Explanation>>>;

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Explanation {
    /// Whether the installed release has a file for it.
    ships: bool,
    /// The loader's own words.
    reason: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Loaded {
    Listed(Inventory),
    /// The agent could not list it, which is the agent's fault.
    Refused(String),
    /// The probe broke, which is not.
    Unknown(String),
    /// For this reason.
    NotAsked(&'static str),
}

/// The agent definition's own look at the code that came from a tree.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Audit {
    problems: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
}

#[derive(Debug, Default)]
struct Losses {
    unexplained: Inventory,
    /// The losses that the scenario allows or the agent's makers intended, by their kind and that reason.
    excused: IndexMap<String, Vec<String>>,
    /// The names that the makers removed, with those that went with their parent.
    announced: IndexMap<String, Vec<String>>,
}

/// Each kind and name that vanished since the baseline, with its parent's if that vanished too.
fn vanished<'a>(seen: &'a Observation, loader: &'a Loader) -> Vec<([&'a str; 2], Option<[&'a str; 2]>)> {
    let (Some(before), Loaded::Listed(now)) = (&seen.before, &seen.loaded) else { return Vec::new() };
    let has = |inventory: &Inventory, [kind, name]: [&str; 2]| inventory.get(kind).is_some_and(|it| it.contains(name));
    let is_lost = |name: &[&str; 2]| has(&before.loaded, *name) && !has(now, *name);
    let with_parent = |[kind, name]: [&'a str; 2]| {
        let parent = loader.lists.get(kind).and_then(|list| list.within.as_deref()).zip(name.split_once('.'));
        ([kind, name], parent.map(|(kind, (name, _))| [kind, name]).filter(is_lost))
    };
    let names = before.loaded.iter().flat_map(|(kind, names)| names.iter().map(|name| [kind.as_str(), name]));
    names.filter(is_lost).map(with_parent).collect()
}

/// The losses for which the verdict needs the loader's reason.
pub(crate) fn to_explain(seen: &Observation, loader: &Loader, options: &LoaderOptions) -> Inventory {
    let mut lost = Inventory::new();
    for ([kind, name], parent) in vanished(seen, loader) {
        if parent.is_none() && !options.allow.iter().any(|pattern| pattern.matches(kind, name)) {
            lost.entry(kind.into()).or_default().insert(name.into());
        }
    }
    lost
}

fn losses(seen: &Observation, loader: &Loader, options: &LoaderOptions) -> Losses {
    let mut losses = Losses::default();
    let Some(before) = &seen.before else { return losses };
    let intended = loader.intended_between(&before.expected.version, &seen.expected.version);
    let announcement = |[kind, name]: [&str; 2]| {
        let why = seen.explanations.as_ref().ok().and_then(|all| all.get(kind)?.get(name)).filter(|why| why.ships);
        let fits = |says: Option<&Regex>| {
            why.is_none_or(|why| says.zip(why.reason.as_ref()).is_some_and(|(says, reason)| says.is_match(reason)))
        };
        intended.iter().find(|change| change.names(kind, name) && fits(change.loader_says.as_ref()))
    };
    for ([kind, name], parent) in vanished(seen, loader) {
        let change = announcement(parent.unwrap_or([kind, name]));
        match (change, parent) {
            (_, None) if options.allow.iter().any(|pattern| pattern.matches(kind, name)) => {
                losses.excused.entry(format!("{kind} gone, which the scenario allows")).or_default().push(name.into());
                continue;
            }
            (Some(change), None) => {
                let why = format!("{kind} gone by intent ({})", change.reason.trim().trim_end_matches('.'));
                losses.excused.entry(why).or_default().push(name.into());
            }
            (None, None) => drop(losses.unexplained.entry(kind.into()).or_default().insert(name.into())),
            (_, Some(_)) => {}
        }
        if change.is_some() {
            losses.announced.entry(kind.into()).or_default().push(name.into());
        }
    }
    losses
}

const EXPECTED: &str = "nothing that loaded before is gone, and what is required or came with a tree loads";

pub(super) fn judge(seen: &Observation, agent: &Definition, options: &LoaderOptions) -> Probe<Verdict> {
    let Some(loader) = &agent.loader else {
        return Ok(Verdict::not_applicable(format!("{} loads nothing", agent.name)));
    };
    let compared = compare(seen, loader, options)?;
    match &seen.audit {
        Some(audit) if compared.status != Status::Blocked => with_audit(compared, audit),
        _ => Ok(compared),
    }
}

pub(crate) fn with_audit(mut verdict: Verdict, audit: &Probe<Audit>) -> Probe<Verdict> {
    let Audit { problems, notes } = audit.as_ref()?;
    if !problems.is_empty() {
        verdict.problems.extend(problems.iter().map(|text| Problem::new("audit", "", super::shorten(text))));
        verdict = Verdict {
            notices: verdict.notices,
            ..Verdict::unless_any(verdict.problems, EXPECTED, "").evidence(verdict.evidence)
        };
    }
    Ok(verdict.evidence(notes.iter().cloned()))
}

fn compare(seen: &Observation, loader: &Loader, options: &LoaderOptions) -> Probe<Verdict> {
    let now = match (&seen.answer, &seen.loaded) {
        (_, Loaded::NotAsked(why)) => return Ok(Verdict::not_applicable(*why)),
        (answer, _) if answer.is_failure() => return Ok(Verdict::blocked(CheckId::AgentAnswers.name())),
        (_, Loaded::Listed(now)) => now,
        (_, Loaded::Refused(why)) => return Ok(Verdict::failed("refused", EXPECTED, super::shorten(why))),
        (_, Loaded::Unknown(cause)) => return Err(cause.clone()),
    };
    if seen.before.is_none() && options.require.is_empty() {
        return Ok(Verdict::not_applicable(NO_BASELINE));
    }

    let Losses { unexplained, excused, mut announced } = losses(seen, loader, options);
    let excused = excused.into_iter().map(|(why, names)| format!("{why}: {}", names.join(", ")));
    // What the tree uses comes first.
    let tree = seen.before.as_ref().and_then(|before| before.tree.as_ref()?.as_ref().ok());
    let is_unused = |name: &String| !tree.is_some_and(|tree| tree.inspection.uses(name));
    announced.values_mut().for_each(|names| names.sort_by_cached_key(is_unused));
    let with_notices = |verdict: Verdict| {
        announced
            .iter()
            .fold(verdict, |verdict, (kind, names)| verdict.noticing(&format!("{kind} removed as announced"), names))
    };
    let gone = |kind: &str, name: &String| Problem::new("gone", name, format!("{kind} gone: {name}"));
    let mut problems: Vec<_> =
        unexplained.iter().flat_map(|(kind, names)| names.iter().map(|name| gone(kind, name))).collect();
    problems.sort_by_cached_key(|problem| is_unused(&problem.subject));
    let is_loaded =
        |pattern: &NamePattern| now.iter().any(|(kind, names)| names.iter().any(|name| pattern.matches(kind, name)));
    let lacking = options.require.iter().filter(|pattern| !is_loaded(pattern)).map(|pattern| &pattern.text);
    problems.extend(lacking.map(|name| Problem::new("required", name, format!("required and not loaded: {name}"))));
    if problems.is_empty() {
        // Without the loader's reasons, a name that ships and is broken would pass for one that was removed.
        seen.explanations.as_ref().map_err(|cause| format!("the loader's reasons could not be read: {cause}"))?;
        let counts: Vec<_> = now.iter().map(|(kind, names)| format!("{} {kind}", names.len())).collect();
        return Ok(with_notices(Verdict::passed(counts.join(", "))).evidence(excused));
    }

    let mut evidence: Vec<_> = seen
        .explanations
        .iter()
        .flatten()
        .flat_map(|(kind, names)| names.iter().map(move |(name, why)| (kind, name, why)))
        .filter(|(kind, name, _)| unexplained.get(*kind).is_some_and(|names| names.contains(*name)))
        .map(|(kind, name, why)| explain(kind, name, why))
        .collect();
    evidence.extend(
        seen.explanations.as_ref().err().map(|cause| format!("the loader's reasons could not be read: {cause}")),
    );
    Ok(with_notices(Verdict::unless_any(problems, EXPECTED, "")).evidence(evidence).evidence(excused))
}

fn explain(kind: &str, name: &str, why: &Explanation) -> String {
    match (why.ships, &why.reason) {
        (false, _) => format!("{kind}: {name}: its file is gone"),
        (true, Some(reason)) => format!("{kind}: {name} ships and does not load: {}", super::shorten(reason)),
        (true, None) => format!("{kind}: {name} ships and does not load; the loader gives no reason"),
    }
}
