//! What has changed since an earlier run.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::results::{CellResult, Change, Outcome, Results};

/// The outcomes of each cell's attempts that ran.
fn outcomes(results: &Results) -> HashMap<String, Vec<Outcome>> {
    let mut outcomes: HashMap<_, Vec<_>> = HashMap::new();
    results
        .cells
        .iter()
        .filter(|cell| cell.outcome.ran())
        .for_each(|cell| outcomes.entry(cell.id.clone()).or_default().push(cell.outcome));
    outcomes
}

/// A lost cell is handed on from night to night until it runs again or `is_retired`. Otherwise the second night
/// without it would be green.
pub(crate) fn compare(results: &mut Results, baseline: &Results, is_retired: impl Fn(&str) -> bool) {
    let (now, then) = (outcomes(results), outcomes(baseline));
    let is_red = |attempts: &Vec<Outcome>| attempts.iter().any(|outcome| outcome.is_red());
    for cell in &mut results.cells {
        cell.change = now.get(&cell.id).and_then(|attempts| match (then.get(&cell.id).map(is_red), is_red(attempts)) {
            (_, true) if attempts.iter().any(|outcome| !outcome.is_red()) => Some(Change::Flaky),
            (None, _) => Some(Change::New),
            (Some(false), true) => Some(Change::NewlyFailing),
            (Some(true), true) => Some(Change::StillFailing),
            (Some(true), false) => Some(Change::Fixed),
            (Some(false), false) => None,
        });
    }
    let ran_before =
        baseline.cells.iter().filter(|cell| cell.outcome.ran()).map(|cell| &cell.id).chain(&baseline.no_longer_run);
    results.no_longer_run = ran_before
        .filter(|id| !now.contains_key(*id) && !is_retired(id))
        .cloned()
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect();
    results.baseline = Some(baseline.started.clone());
}

/// The red cells, with the one to look at first at the front.
pub(super) fn red_cells(results: &Results) -> Vec<&CellResult> {
    let mut cells: Vec<_> = results.cells.iter().filter(|cell| cell.outcome.is_red()).collect();
    cells.sort_by_key(|cell| (cell.change, cell.outcome));
    cells
}

/// Each kind of change that there is, with its cells' ids.
pub(super) fn changes(results: &Results) -> Vec<(String, Vec<&str>)> {
    let of = |change: Change| {
        let ids: IndexSet<_> =
            results.cells.iter().filter(|cell| cell.change == Some(change)).map(|cell| cell.id.as_str()).collect();
        (change.to_string(), Vec::from_iter(ids))
    };
    let mut changes =
        Vec::from([Change::NewlyFailing, Change::Flaky, Change::New, Change::StillFailing, Change::Fixed].map(of));
    changes.insert(1, ("no longer run".into(), results.no_longer_run.iter().map(String::as_str).collect()));
    changes.retain(|(_, ids)| !ids.is_empty());
    changes
}
