//! What the agent had loaded before, against what it has loaded now.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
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
pub(crate) struct Losses {
    pub(crate) unexplained: Inventory,
    /// A line for each loss that the scenario allows or the agent's makers intended.
    excused: Vec<String>,
    /// The names that the makers removed, with those that went with their parent.
    announced: IndexMap<String, Vec<String>>,
}

/// What vanished since the baseline.
pub(crate) fn losses(seen: &Observation, loader: &Loader, options: &LoaderOptions) -> Losses {
    let mut losses = Losses::default();
    let (Some(before), Loaded::Listed(now)) = (&seen.before, &seen.loaded) else { return losses };
    let has = |kind: &str, name: &str| now.get(kind).is_some_and(|names| names.contains(name));
    let intended: Vec<_> = loader
        .intended
        .iter()
        .filter(|change| change.from.contains(&before.expected.version) && change.to.contains(&seen.expected.version))
        .collect();
    for (kind, names) in &before.loaded {
        let parent_kind = loader.lists.get(kind).and_then(|list| list.within.as_deref());
        for name in names.iter().filter(|name| !has(kind, name)) {
            let parent = parent_kind.zip(name.split_once('.').map(|(parent, _)| parent));
            if let Some((parent_kind, parent)) =
                parent.filter(|(kind, parent)| before.loaded[*kind].contains(*parent) && !has(kind, parent))
            {
                let names_parent = |pattern: &NamePattern| pattern.matches(parent_kind, parent);
                if intended.iter().any(|change| change.gone.get(parent_kind).into_iter().flatten().any(names_parent)) {
                    losses.announced.entry(kind.clone()).or_default().push(name.clone());
                }
                continue;
            }
            let matches = |pattern: &NamePattern| pattern.matches(kind, name);
            if options.allow.iter().any(|pattern| matches(pattern)) {
                losses.excused.push(format!("{kind}: {name} is gone, which the scenario allows"));
            } else if let Some(change) =
                intended.iter().find(|change| change.gone.get(kind).into_iter().flatten().any(matches))
            {
                losses.excused.push(format!("{kind}: {name} is gone by intent: {}", change.reason));
                losses.announced.entry(kind.clone()).or_default().push(name.clone());
            } else {
                losses.unexplained.entry(kind.clone()).or_default().insert(name.clone());
            }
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

    let Losses { unexplained, excused, announced } = losses(seen, loader, options);
    let with_notices = |verdict: Verdict| {
        announced
            .iter()
            .fold(verdict, |verdict, (kind, names)| verdict.noticing(&format!("{kind} removed as announced"), names))
    };
    let gone = |kind: &str, name: &String| Problem::new("gone", name, format!("{kind} gone: {name}"));
    let mut problems: Vec<_> =
        unexplained.iter().flat_map(|(kind, names)| names.iter().map(|name| gone(kind, name))).collect();
    let is_loaded =
        |pattern: &NamePattern| now.iter().any(|(kind, names)| names.iter().any(|name| pattern.matches(kind, name)));
    let lacking = options.require.iter().filter(|pattern| !is_loaded(pattern)).map(|pattern| &pattern.text);
    problems.extend(lacking.map(|name| Problem::new("required", name, format!("required and not loaded: {name}"))));
    if problems.is_empty() {
        let counts: Vec<_> = now.iter().map(|(kind, names)| format!("{} {kind}", names.len())).collect();
        return Ok(with_notices(Verdict::passed(counts.join(", "))).evidence(excused));
    }

    let mut evidence: Vec<_> = seen
        .explanations
        .iter()
        .flatten()
        .flat_map(|(kind, names)| names.iter().map(move |(name, why)| explain(kind, name, why)))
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
