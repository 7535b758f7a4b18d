//! The report of an application of a tree, state by state. Each function returns what failed.

use std::collections::BTreeSet;

use super::shorten;
use crate::agent::apply::{Report, TreeError};
use crate::results::{StateResult, Verdict};
use crate::yaml::Located;

/// More findings of one kind are only counted. `results.json` has every state.
const SHOWN: usize = 20;

pub(crate) fn failures(report: &Report) -> Vec<Verdict> {
    if !report.errors.is_empty() {
        return at_most_a_page(report.errors.iter().map(tree_error).collect(), "errors");
    }
    if report.states.is_empty() {
        return vec![Verdict::failed("the tree has states for this node", "nothing was applied")];
    }
    let (mut skipped, mut failed): (Vec<_>, Vec<_>) =
        report.states.iter().filter(|state| !state.ok).partition(|state| state.skipped);
    if failed.is_empty() {
        failed = std::mem::take(&mut skipped);
    }
    let mut verdicts: Vec<_> =
        failed.into_iter().map(|state| of_state("every state succeeds", "failed", state)).collect();
    if let Some(first) = verdicts.first_mut().filter(|_| !skipped.is_empty()) {
        first.evidence.insert(0, format!("not run because of a failure: {}", ids(skipped)));
    }
    at_most_a_page(verdicts, "states failed")
}

/// `report` is of the second application.
pub(crate) fn not_idempotent(report: &Report) -> Vec<Verdict> {
    let changed = report.states.iter().filter(|state| state.ok && state.changed);
    let again = changed.map(|state| of_state("a second application changes nothing", "changed again", state));
    let mut verdicts = failures(report);
    for observed in verdicts.iter_mut().filter_map(|verdict| verdict.observed.as_mut()) {
        observed.insert_str(0, "the second time: ");
    }
    [verdicts, at_most_a_page(again.collect(), "states changed again")].concat()
}

/// `wanted` holds the ids of exactly the states that must have changed something.
pub(crate) fn unexpected_changes(report: &Report, wanted: &Located<Vec<String>>) -> Vec<Verdict> {
    let expected = match wanted.is_empty() {
        true => "no state changes anything".into(),
        false => format!("exactly these states change: {}", wanted.join(", ")),
    };
    let changed: Vec<_> = report.states.iter().filter(|state| state.changed).collect();
    let surplus = changed.iter().filter(|state| !wanted.contains(&state.id));
    let lacking = wanted.iter().filter(|id| changed.iter().all(|state| state.id != **id));
    let verdicts = surplus
        .map(|state| of_state(&expected, "changed", state))
        .chain(lacking.map(|id| Verdict::failed(&expected, format!("`{id}` changed nothing"))));
    at_most_a_page(verdicts.map(|verdict| verdict.at(&wanted.place)).collect(), "states differ")
}

pub(crate) fn summary(report: &Report) -> String {
    format!("{} states, {} changed", report.states.len(), report.states.iter().filter(|state| state.changed).count())
}

fn ids(states: Vec<&StateResult>) -> String {
    Vec::from_iter(states.into_iter().map(|state| state.id.as_str()).collect::<BTreeSet<_>>()).join(", ")
}

fn of_state(expected: &str, what: &str, state: &StateResult) -> Verdict {
    let place = state.file.as_ref().map(|file| format!(" in {}", with_line(file, state.line))).unwrap_or_default();
    let observed = format!("`{}` ({}){place} {what}: {}", state.id, state.kind, shorten(&state.comment));
    Verdict::failed(expected, observed).evidence(state.changes.lines().take(40).map(Into::into))
}

fn tree_error(error: &TreeError) -> Verdict {
    let place = error.file.as_ref().map(|file| format!("{}: ", with_line(file, error.line))).unwrap_or_default();
    let mut lines = error.message.lines().filter(|line| !line.trim().is_empty());
    let observed = format!("{place}{}", shorten(lines.next().unwrap_or_default()));
    Verdict::failed("the tree can be applied", observed).evidence(lines.take(40).map(Into::into))
}

fn with_line(file: &str, line: Option<u32>) -> String {
    line.map_or_else(|| file.into(), |line| format!("{file}:{line}"))
}

fn at_most_a_page(mut verdicts: Vec<Verdict>, what: &str) -> Vec<Verdict> {
    if verdicts.len() > SHOWN {
        let rest = verdicts.split_off(SHOWN);
        let observed = format!("{} more {what}", rest.len());
        let evidence = rest.iter().filter_map(|verdict| verdict.observed.clone()).collect();
        verdicts.push(Verdict { observed: Some(observed), evidence, ..rest[0].clone() });
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::tests::yaml;

    fn report(states: Value) -> Report {
        serde_json::from_value(json!({"states": states})).unwrap()
    }

    fn observed(verdicts: Vec<Verdict>) -> Vec<String> {
        verdicts.into_iter().map(|verdict| verdict.observed.unwrap()).collect()
    }

    #[test]
    fn a_report_without_states_or_with_only_skipped_ones_is_never_green() {
        assert_eq!(observed(failures(&report(json!([])))), ["nothing was applied"]);
        assert_eq!(failures(&report(json!([{"id": "a", "ok": false, "changed": false, "skipped": true}]))).len(), 1);
    }

    #[test]
    fn expected_changes_are_exact_both_ways() {
        let report = report(json!([
            {"id": "a", "kind": "k", "ok": true, "changed": true, "comment": "c"},
            {"id": "b", "ok": true, "changed": false},
        ]));
        let misses = |wanted: &str| observed(unexpected_changes(&report, &yaml(wanted).decode().unwrap()));
        assert_eq!(misses("[a]"), [""; 0]);
        assert_eq!(misses("[b]"), ["`a` (k) changed: c", "`b` changed nothing"]);
    }

    #[test]
    fn failures_past_a_page_are_counted_and_kept_as_evidence() {
        let states = (0..25).map(|id| json!({"id": id.to_string(), "ok": false, "changed": false}));
        let last = failures(&report(states.collect())).pop().unwrap();
        assert_eq!((last.observed.unwrap(), last.evidence.len()), ("5 more states failed".into(), 5));
    }
}
