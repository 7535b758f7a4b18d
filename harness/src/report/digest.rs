//! What several cells of a run have in common, gathered once for every kind of report.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use crate::results::{CellResult, Known, Outcome, Results};
use crate::words::{counted, listed};

/// Each distinct line, with the cells that have it.
fn shared<'a, T: std::hash::Hash + Eq>(lines: impl Iterator<Item = (T, &'a CellResult)>) -> Vec<(T, String)> {
    let mut cells: IndexMap<T, IndexSet<&str>> = IndexMap::new();
    lines.for_each(|(line, cell)| cells.entry(line).or_default().extend([cell.id.as_str()]));
    let name = |ids: IndexSet<&str>| match ids.len() {
        1 => ids[0].into(),
        count => format!("{} and {} more", ids[0], count - 1),
    };
    cells.into_iter().map(|(line, ids)| (line, name(ids))).collect()
}

/// Each reason, with the cells that it is for.
pub(super) fn skip_reasons(results: &Results) -> Vec<(&str, String)> {
    let skipped = results.cells.iter().filter(|cell| cell.outcome == Outcome::Skipped);
    shared(skipped.map(|cell| (cell.reason.as_deref().unwrap_or_default(), cell)))
}

fn all_notices(results: &Results) -> impl Iterator<Item = (String, &CellResult)> {
    let checks = results.cells.iter().flat_map(|cell| cell.checks.iter().map(move |check| (check, cell)));
    checks
        .flat_map(|(check, cell)| check.verdict.notices.iter().map(move |line| (format!("{}: {line}", check.id), cell)))
}

/// Each notice behind its check's id, with the cells that share it.
pub(super) fn notices(results: &Results) -> Vec<(String, String)> {
    shared(all_notices(results))
}

/// One notice of each kind, with how many cells have one of that kind. Their counts and examples may differ.
pub(super) fn kinds_of_notice(results: &Results) -> Vec<(String, usize)> {
    let mut kinds: IndexMap<String, (String, IndexSet<&str>)> = IndexMap::new();
    for (line, cell) in all_notices(results) {
        let heading = line.split_once(" (").map_or(&*line, |(heading, _)| heading).into();
        kinds.entry(heading).or_insert((line, IndexSet::new())).1.insert(&cell.id);
    }
    kinds.into_values().map(|(line, ids)| (line, ids.len())).collect()
}

/// A line for each declaration that came true, with the cells that share it.
pub(super) fn known_failures(results: &Results) -> Vec<(String, String)> {
    let declared = || {
        let checks = results.cells.iter().flat_map(|cell| cell.checks.iter().map(move |check| (check, cell)));
        checks.filter_map(|(check, cell)| check.known.as_ref().map(|known| (known, check, cell)))
    };
    let mut checks: IndexMap<&Known, IndexSet<&str>> = IndexMap::new();
    declared().for_each(|(known, check, _)| checks.entry(known).or_default().extend([check.id.as_str()]));
    let line = |(known, cells): (&Known, String)| {
        let reference = known.reference.as_ref().map(|reference| format!(" See {reference}")).unwrap_or_default();
        let reason = known.reason.trim().replace('\n', " ");
        (format!("{}: {reason}{reference}", listed(checks[known].iter().copied())), cells)
    };
    shared(declared().map(|(known, _, cell)| (known, cell))).into_iter().map(line).collect()
}

/// How the trees fared, each line with the cells that share it.
pub(super) fn trees(results: &Results) -> Vec<(String, String)> {
    shared(results.cells.iter().flat_map(|cell| cell.trees.values().map(move |line| (line.clone(), cell))))
}

/// What a green cell does not prove.
pub(super) fn caveats(results: &Results) -> Vec<(&'static str, String)> {
    let ran = || results.cells.iter().filter(|cell| cell.logs.is_some());
    let off: IndexSet<_> = ran().flat_map(|cell| &cell.switched_off).map(String::as_str).collect();
    let sources: IndexSet<_> = ran().flat_map(|cell| &cell.sources).map(String::as_str).collect();
    let stand_ins: IndexSet<_> = ran().flat_map(|cell| &cell.stand_ins).collect();
    let stand_ins = stand_ins.into_iter().map(|(name, real)| ("stand-in", format!("{name} only stands in for {real}")));
    let installs = Some(ran().filter(|cell| cell.install_only).count()).filter(|count| *count > 0);
    let installs =
        installs.map(|count| ("upgrades", format!("{} stayed on one version of the agent", counted(count, "cell"))));
    let warnings: IndexSet<_> = results.warnings.iter().chain(ran().flat_map(|cell| &cell.warnings)).collect();
    let warnings = warnings.into_iter().map(|warning| ("warning", warning.lines().next().unwrap_or_default().into()));
    stand_ins
        .chain([
            ("packages", sources.into_iter().map(|source| format!("from {source}")).collect::<Vec<_>>().join(", ")),
            ("unchecked", listed(off)),
        ])
        .chain(installs)
        .chain(warnings)
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

pub(super) fn by_id(results: &Results) -> IndexMap<&str, Vec<&CellResult>> {
    let mut cells: IndexMap<&str, Vec<_>> = IndexMap::new();
    results.cells.iter().for_each(|cell| cells.entry(&cell.id).or_default().push(cell));
    cells
}

pub(super) fn count<'a>(cells: impl Iterator<Item = &'a CellResult>) -> String {
    let mut counts = BTreeMap::new();
    cells.for_each(|cell| *counts.entry(cell.outcome).or_insert(0) += 1);
    let parts: Vec<_> = counts.into_iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    if parts.is_empty() { "No cells".into() } else { parts.join(", ") }
}
