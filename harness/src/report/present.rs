//! Makes a cell's result fit to be shown and stored: problems joined, secrets masked, and long texts cut.

use crate::results::{CellResult, Verdict, join};
use crate::secrets;

/// How many of a check's problems its `observed` names. The rest are counted.
const NAMED: usize = 30;
/// How many problems and lines of evidence a stored check has. The logs have the rest.
const STORED: usize = 1000;
const LONGEST_TEXT: usize = 16_000;

pub(super) fn present(result: &mut CellResult) {
    result.checks.iter_mut().for_each(|check| summarise(&mut check.verdict));
    result.trees = super::trees::by_node(result);
    result.rewrite_texts(fit_to_show);
    result.trial.iter_mut().flat_map(|trial| &mut trial.scenario).for_each(|text| *text = secrets::mask(text));
    result.rerun = secrets::mask(&result.rerun);
}

fn summarise(verdict: &mut Verdict) {
    verdict.evidence.truncate(STORED);
    if verdict.problems.is_empty() {
        return;
    }
    // What nobody has declared comes first.
    verdict.problems.sort_by_key(|problem| problem.known);
    let (named, rest) = verdict.problems.split_at(verdict.problems.len().min(NAMED));
    verdict.observed =
        Some(join(named) + &if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) });
    verdict.problems.truncate(STORED);
}

fn fit_to_show(text: &str) -> String {
    let text = secrets::mask(text);
    text.char_indices()
        .nth(LONGEST_TEXT)
        .map_or_else(|| text.clone(), |(end, _)| format!("{} [cut; see the logs]", &text[..end]))
}
