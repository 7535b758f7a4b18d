//! The report of an application of a tree, state by state. Each function returns what failed.

use std::collections::BTreeSet;

use super::shorten;
use crate::agent::apply::{Report, TreeError};
use crate::results::{Catalog, StateResult, Verdict};
use crate::scenario::Expect;
use crate::words::counted;
use crate::yaml::Located;

/// How many of a report's warnings are quoted as evidence.
const SHOWN: usize = 20;

pub(crate) fn failures(report: &Report) -> Vec<Verdict> {
    if !report.errors.is_empty() {
        return report.errors.iter().map(tree_error).collect();
    }
    if report.states.is_empty() {
        return vec![Verdict::failed("no-states", "the tree has states for this node", "nothing was applied")];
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
    verdicts
}

/// What an agent with catalogs and exit codes can get wrong apart from its states.
pub(crate) fn of_run(report: &Report, expect: &Expect) -> Vec<Verdict> {
    let mut misses = Vec::new();
    let behind = report.exit.map(|exit| format!(", and exited {}", exit.code)).unwrap_or_default();
    let is_wrong = match &expect.catalog {
        Some(wanted) => report.catalog != Some(wanted.value),
        None => report.catalog == Some(Catalog::Fallback),
    };
    if is_wrong {
        let wanted = expect.catalog.as_ref().map_or(Catalog::Fresh, |wanted| wanted.value);
        let applied = report.catalog.map_or("no catalog".into(), |catalog| catalog.to_string());
        let cause = cause_of(&report.warnings).map(|cause| format!(": {}", headline(cause))).unwrap_or_default();
        let miss = Verdict::failed(
            "catalog",
            format!("the agent applies {wanted}"),
            format!("it applied {applied}{behind}{cause}"),
        );
        misses.push(Verdict { at: expect.catalog.as_ref().map(|wanted| wanted.place.to_string()), ..miss });
    }
    match (report.exit, expect.layers().find_map(|layer| layer.exit.as_ref())) {
        (Some(exit), None) if !exit.ok && report.states.iter().all(|state| state.ok) => {
            misses.push(Verdict::failed("exit", "its exit code means success", format!("exit {}", exit.code)))
        }
        (Some(exit), Some(_)) => {
            let mut tally = super::expect::Tally::default();
            super::expect::of_exit(&mut tally, expect, exit.code, &[]);
            misses.extend(tally.misses);
        }
        (None, Some(wanted)) => {
            misses.push(Verdict::failed("exit", "an exit code", "it has no exit code").at(&wanted.place))
        }
        _ => {}
    }
    misses.into_iter().map(|miss| miss.evidence(warnings(report))).collect()
}

/// The first that names a file, or else the first.
fn cause_of(errors: &[TreeError]) -> Option<&TreeError> {
    errors.iter().find(|error| error.file.is_some()).or(errors.first())
}

pub(crate) fn warnings(report: &Report) -> impl Iterator<Item = String> {
    report.warnings.iter().take(SHOWN).map(headline)
}

/// `report` is of the second application.
pub(crate) fn not_idempotent(report: &Report) -> Vec<Verdict> {
    let changed = report.states.iter().filter(|state| state.ok && state.changed);
    let again = changed.map(|state| of_state("a second application changes nothing", "changed again", state));
    let mut verdicts = failures(report);
    if verdicts.is_empty() {
        verdicts = of_run(report, &Expect::default());
    }
    verdicts.into_iter().map(|verdict| verdict.prefixed("the second time: ")).chain(again).collect()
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
        .chain(lacking.map(|id| Verdict::failed("unchanged", &expected, format!("`{id}` changed nothing")).about(id)));
    verdicts.map(|verdict| verdict.at(&wanted.place)).collect()
}

pub(crate) fn summary(report: &Report) -> String {
    let changed = report.states.iter().filter(|state| state.changed).count();
    let catalog = report.catalog.map(|catalog| format!(", from {catalog}")).unwrap_or_default();
    format!("{}, {changed} changed{catalog}", counted(report.states.len(), "state"))
}

fn ids(states: Vec<&StateResult>) -> String {
    Vec::from_iter(states.into_iter().map(|state| state.id.as_str()).collect::<BTreeSet<_>>()).join(", ")
}

pub(super) fn of_state(expected: &str, what: &str, state: &StateResult) -> Verdict {
    let place = state.file.as_ref().map(|file| format!(" in {}", with_line(file, state.line))).unwrap_or_default();
    let observed = format!("`{}` ({}){place} {what}: {}", state.id, state.kind, shorten(&state.comment));
    let kind = if state.ok { "changed" } else { "state-failed" };
    in_file(Verdict::failed(kind, expected, observed).about(&state.id), &state.file, state.line)
        .evidence(state.changes.lines().take(40).map(Into::into))
}

pub(super) fn tree_error(error: &TreeError) -> Verdict {
    let rest = error.message.lines().filter(|line| !line.trim().is_empty()).skip(1);
    in_file(Verdict::failed("tree-error", "the tree can be applied", headline(error)), &error.file, error.line)
        .evidence(rest.take(40).map(Into::into))
}

pub(super) fn headline(error: &TreeError) -> String {
    let place = error.file.as_ref().map(|file| format!("{}: ", with_line(file, error.line))).unwrap_or_default();
    format!("{place}{}", shorten(error.message.trim().lines().next().unwrap_or_default()))
}

fn in_file(mut verdict: Verdict, file: &Option<String>, line: Option<u32>) -> Verdict {
    verdict.problems[0].place = file.as_ref().map(|file| with_line(file, line));
    verdict
}

pub(super) fn with_line(file: &str, line: Option<u32>) -> String {
    line.map_or_else(|| file.into(), |line| format!("{file}:{line}"))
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
        verdicts.into_iter().map(|verdict| verdict.text()).collect()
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
    fn the_three_kinds_of_catalog_and_the_exit_code_are_told_apart() {
        let misses = |catalog: &str, code: u32, expect: &str| {
            let report = json!({"states": [], "catalog": catalog, "exit": {"code": code, "ok": code < 4}});
            observed(of_run(&serde_json::from_value(report).unwrap(), &yaml(expect).decode().unwrap()))
        };
        assert_eq!([misses("fresh", 2, "{}"), misses("requested", 0, "{}")], [[""; 0]; 2]);
        assert_eq!(misses("fallback", 0, "{}"), ["it applied its cached catalog, after a failure, and exited 0"]);
        assert_eq!(misses("fallback", 0, "{catalog: fallback, exit: 0}"), [""; 0]);
        assert_eq!(misses("fallback", 0, "{catalog: requested}").len(), 1);
        assert_eq!([misses("fresh", 4, "{}"), misses("fresh", 2, "{exit: 0}")], [["exit 4"], ["exit 2"]]);
    }

    #[test]
    fn every_failed_state_is_a_problem_with_its_id_and_its_file() {
        let states =
            (0..25).map(|id| json!({"id": id.to_string(), "file": "a.sls", "line": id, "ok": false, "changed": false}));
        let last = &failures(&report(states.collect()))[24].problems[0];
        assert_eq!((&*last.kind, &*last.subject, last.place.as_deref()), ("state-failed", "24", Some("a.sls:24")));
    }
}
