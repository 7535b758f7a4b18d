//! How the compiled states, the data and the facts differ: `+` is new, `-` is gone and `~` has changed.

use std::collections::{BTreeMap, BTreeSet};

use crate::agent::inspection::{Inspection, Items, Value};
use crate::check::diff::{changed_lines, masked};
use crate::check::shorten;
use crate::results::Verdict;

/// Adds a notice for each heading under which anything differs, with the whole difference as evidence.
pub(super) fn noticing(mut verdict: Verdict, old: &Inspection, new: &Inspection) -> Verdict {
    for (heading, now) in &new.compared {
        let (names, details): (Vec<_>, Vec<_>) =
            old.compared.get(heading).into_iter().flat_map(|it| of_items(it, now)).unzip();
        if !names.is_empty() {
            let lines = names.iter().zip(details).flat_map(|(name, details)| [vec![name.clone()], details].concat());
            verdict = verdict.evidence([format!("{heading}:")].into_iter().chain(lines));
            verdict = verdict.noticing(&format!("differences in the {heading}"), &names);
        }
    }
    verdict
}

fn keys<'a, T>(old: &'a BTreeMap<String, T>, new: &'a BTreeMap<String, T>) -> BTreeSet<&'a String> {
    old.keys().chain(new.keys()).collect()
}

fn of_items(old: &Items, new: &Items) -> Vec<(String, Vec<String>)> {
    let difference = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) => {
            let lines = keys(old, new).into_iter().flat_map(|key| of_value(name, key, old.get(key), new.get(key)));
            Some((format!("~ {name}"), lines.collect::<Vec<_>>())).filter(|(_, lines)| !lines.is_empty())
        }
        (old, _) => Some((format!("{} {name}", if old.is_some() { '-' } else { '+' }), Vec::new())),
    };
    keys(old, new).into_iter().filter_map(difference).collect()
}

fn of_value(item: &str, attribute: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<String> {
    if old.map(|it| &it.digest) == new.map(|it| &it.digest) {
        return Vec::new();
    }
    let name = if attribute.is_empty() { item } else { attribute };
    let lines = match (old, new) {
        (Some(old), Some(new)) if old.shown.contains('\n') && old.shown != new.shown => {
            changed_lines(name, &old.shown, &new.shown, false)
        }
        _ => [('-', old), ('+', new)]
            .into_iter()
            .filter_map(|(sign, it)| {
                Some(format!("{sign} {}", masked(&shorten(&format!("{name} => {}", it?.shown)), false)))
            })
            .collect(),
    };
    lines.into_iter().map(|line| format!("    {line}")).collect()
}
