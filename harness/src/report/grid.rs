//! The table of outcomes, with a column for each platform and a row for each path and via.

use console::{Alignment, pad_str};
use indexmap::{IndexMap, IndexSet};

use super::digest::by_id;
use super::inert;
use super::layout::paint;
use crate::results::{Outcome, Results};
use crate::words::counted;

/// Past `most` rows, those that need the least attention are only counted.
pub(super) fn render(results: &Results, most: usize) -> String {
    let mut columns = IndexSet::new();
    let mut rows: IndexMap<String, IndexMap<&str, Outcome>> = IndexMap::new();
    for (id, attempts) in by_id(results) {
        let axes = &attempts[0].axes;
        let others =
            axes.iter().filter(|(axis, _)| !["platform", "path", "from", "to", "via"].contains(&axis.as_str()));
        let parts = ["path", "via"]
            .iter()
            .filter_map(|axis| axes.get(*axis).cloned())
            .chain(others.map(|(axis, value)| format!("{axis}={value}")));
        let label = Some(parts.collect::<Vec<_>>().join("  ")).filter(|label| !label.is_empty()).unwrap_or(id.into());
        let column = axes.get("platform").map_or("", String::as_str);
        let outcomes = attempts.iter().map(|attempt| attempt.outcome);
        columns.insert(column);
        rows.entry(inert(&label))
            .or_default()
            .extend(outcomes.max_by_key(|outcome| (outcome.is_red(), *outcome)).map(|worst| (column, worst)));
    }
    let left_out = rows.len().saturating_sub(most);
    if left_out > 0 {
        let attention = |row: &IndexMap<&str, Outcome>| {
            std::cmp::Reverse(row.values().map(|outcome| (outcome.is_red(), *outcome != Outcome::Passed)).max())
        };
        rows.sort_by_cached_key(|_, row| attention(row));
        rows.truncate(most);
    }
    let mark = |outcome: &Outcome| {
        let word = if *outcome == Outcome::KnownFailure { "known".into() } else { outcome.to_string() };
        paint(*outcome, &if outcome.is_red() { word.to_uppercase() } else { word }).to_string()
    };
    let mut table = vec![std::iter::once("").chain(columns.iter().copied()).map(inert).collect::<Vec<_>>()];
    table.extend(rows.iter().map(|(label, row)| {
        std::iter::once(label.clone())
            .chain(columns.iter().map(|column| row.get(column).map_or("-".into(), mark)))
            .collect()
    }));
    let widths: Vec<_> = (0..=columns.len())
        .map(|column| table.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(text, width)| pad_str(text, width + 2, Alignment::Left, None)).collect::<String>()
    };
    let more = (left_out > 0).then(|| format!("and {}", counted(left_out, "more row")));
    let lines = table.iter().map(line).filter(|line| !line.trim().is_empty()).chain(more);
    lines.map(|line| format!("{}\n", line.trim_end())).collect()
}
