//! The states that fare worse than before the hop.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::TreeView;
use crate::agent::apply::Report;
use crate::check::apply::{of_run, of_state};
use crate::platform::facts::Probe;
use crate::results::{StateResult, Verdict};
use crate::scenario::Expect;
use crate::words::counted;

/// One declaration can give several states of one id and kind, so they are also counted.
fn by_key(report: &Report) -> IndexMap<(&str, &str, usize), &StateResult> {
    let mut counts = HashMap::new();
    let keyed = report.states.iter().map(|state| {
        let count = counts.entry((&state.id, &state.kind)).and_modify(|count| *count += 1).or_insert(0);
        ((state.id.as_str(), state.kind.as_str(), *count), state)
    });
    keyed.collect()
}

/// `lost` holds the names whose loss is already reported.
pub(super) fn regressions(old: &TreeView, new: &TreeView, lost: &HashSet<&str>) -> Probe<Vec<Verdict>> {
    let (before, now) = (&old.inspection.dry_run, &new.inspection.dry_run);
    if !before.states.is_empty() && now.states.is_empty() && now.errors.is_empty() {
        let text = format!("it gave this node {}, and now gives it none", counted(before.states.len(), "state"));
        return Ok(vec![Verdict::failed("no-states", "", text)]);
    }
    if before.states.is_empty() && before.errors.is_empty() {
        return Err("the dry run before the hop gave neither a state nor an error".into());
    }
    let (mut misses, foreseen) = (IndexMap::new(), by_key(now));
    let applications = old.applied.as_ref().zip(new.applied.as_ref());
    let runs = [applications.map(|(old, new)| (old, new, false)), Some((before, now, true))];
    for (old, new, is_dry) in runs.into_iter().flatten().filter(|(old, ..)| !old.states.is_empty()) {
        let earlier = by_key(old);
        for (key, state) in by_key(new).into_iter().filter(|(_, it)| !it.skipped && !lost.contains(it.kind.as_str())) {
            let was = earlier.get(&key);
            let what = match () {
                () if !state.ok && was.is_none_or(|was| was.ok) => ["fails", "would fail"][usize::from(is_dry)],
                () if is_dry && state.ok && state.changed && was.is_none_or(|was| was.ok && !was.changed) => {
                    "would change a converged node"
                }
                () => continue,
            };
            let line = state.line.or(foreseen.get(&key).and_then(|it| it.line));
            misses.entry(key).or_insert_with(|| of_state("", what, &StateResult { line, ..state.clone() }));
        }
    }
    // An agent that falls back to its cached catalog has no failed state.
    let of_agent =
        |report: &Report| if report.errors.is_empty() { of_run(report, &Expect::default()) } else { Vec::new() };
    let of_runs = applications.filter(|(old, _)| of_agent(old).is_empty()).map(|(_, new)| of_agent(new));
    Ok(misses.into_values().chain(of_runs.into_iter().flatten()).collect())
}

/// No application was repeated on the old version, so these may never have settled there either.
pub(super) fn unforeseen(new: &TreeView) -> Vec<String> {
    let foreseen = by_key(&new.inspection.dry_run);
    let changed = new.applied.iter().flat_map(by_key).filter(|(_, state)| state.changed);
    let unforeseen = changed.filter(|(key, _)| foreseen.get(key).is_some_and(|state| !state.changed));
    unforeseen.map(|(_, state)| format!("`{}` ({})", state.id, state.kind)).collect()
}
