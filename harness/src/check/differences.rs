//! What a hop changed on a node. These are no verdicts: most of it is what an upgrade is for.

use std::collections::{BTreeMap, BTreeSet};

use super::Observation;
use super::loader::Loaded;
use crate::platform::facts::Facts;

const MOST: usize = 100;
const NAMES_SHOWN: usize = 30;

fn describe(facts: &Facts) -> BTreeMap<String, String> {
    let packages = facts.packages.iter().flatten().map(|package| {
        let trouble = package.trouble.as_ref().map(|trouble| format!(", {trouble}")).unwrap_or_default();
        (format!("package {}", package.name), format!("{}{trouble}", package.version))
    });
    let service = facts
        .service
        .iter()
        .map(|it| ("service".into(), format!("{}, {}, pid {}", it.active, it.enabled, it.main_pid)));
    let files = facts.config.iter().chain(&facts.identity).flatten();
    let files = files.map(|file| {
        (format!("file {}", file.path), format!("{:.12} {} {}", file.digest, file.owner, file.mode).trim_end().into())
    });
    packages.chain(service).chain(files).collect()
}

/// Each with its state before and after.
pub(crate) fn between(seen: &Observation) -> Vec<[String; 3]> {
    let facts = &seen.facts;
    // What a broken probe missed would look as if it were gone.
    let is_whole = facts.packages.is_ok() && facts.service.is_ok() && facts.config.is_ok() && facts.identity.is_ok();
    let Some(before) = seen.before.as_ref().filter(|_| is_whole) else { return Vec::new() };
    let (old, new) = (describe(&before.facts), describe(facts));
    let state = |of: &BTreeMap<String, String>, what: &String| of.get(what).map_or("none".into(), Clone::clone);
    let changed = old
        .keys()
        .chain(new.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter(|what| old.get(*what) != new.get(*what));
    let mut rows: Vec<_> =
        changed.take(MOST).map(|what| [what.clone(), state(&old, what), state(&new, what)]).collect();
    let only = |these: &BTreeSet<String>, those| match these.difference(those).map(String::as_str).collect::<Vec<_>>()[..]
    {
        [] => these.len().to_string(),
        ref names if names.len() > NAMES_SHOWN => {
            format!("{}, with {} and {} more", these.len(), names[..NAMES_SHOWN].join(", "), names.len() - NAMES_SHOWN)
        }
        ref names => format!("{}, with {}", these.len(), names.join(", ")),
    };
    if let Loaded::Listed(now) = &seen.loaded {
        for (kind, old, new) in
            before.loaded.iter().filter_map(|(kind, old)| Some((kind, old, now.get(kind).filter(|new| *new != old)?)))
        {
            rows.push([format!("loaded {kind}"), only(old, new), only(new, old)]);
        }
    }
    rows
}
