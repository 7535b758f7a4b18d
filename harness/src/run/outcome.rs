//! A cell's checks and its declared failures to its outcome. Pure.

use crate::plan::Cell;
use crate::results::{CellResult, CheckResult, Known, Outcome, Status};
use crate::scenario::KnownFailure;

/// Also marks each failure that a declaration covers.
pub(super) fn judge(cell: &Cell, result: &mut CellResult) -> (Outcome, Option<String>) {
    let mut missing = Vec::new();
    for known in &cell.known {
        let in_scope: Vec<usize> =
            (0..result.checks.len()).filter(|at| applies(known, cell, &result.checks[*at])).collect();
        for id in &known.checks {
            let (mut ran, mut happened) = (false, false);
            for &at in &in_scope {
                let check = &mut result.checks[at];
                ran |= check.id == id.value;
                let as_declared = known
                    .observed
                    .as_ref()
                    .is_none_or(|pattern| pattern.is_match(check.verdict.observed.as_deref().unwrap_or_default()));
                if check.id == id.value && check.verdict.status == Status::Failed && as_declared {
                    check.known = Some(Known { reason: known.reason.clone(), reference: known.reference.clone() });
                    happened = true;
                }
            }
            // A check that the cell never got to is not held against the declaration.
            let had_its_chance = ran || !in_scope.is_empty() && result.not_run.is_empty();
            if had_its_chance && !happened && !known.intermittent {
                missing.push(format!("`{}` did not fail as {} declares", id.value, known.place));
            }
        }
    }

    let broken = result.with_status(Status::Error).next();
    if result.with_status(Status::Failed).any(|check| check.known.is_none()) {
        (Outcome::Failed, None)
    } else if let Some(check) = broken {
        (Outcome::Error, Some(format!("the check `{}` could not run", check.id)))
    } else if !missing.is_empty() {
        (Outcome::UnexpectedPass, Some(format!("{}; if it is fixed, remove the declaration", missing.join("; "))))
    } else if result.with_status(Status::Failed).next().is_some() {
        (Outcome::KnownFailure, None)
    } else if !result.not_run.is_empty() {
        (
            Outcome::Error,
            Some("a hop left the node unfit for later steps, and the check that would say so is switched off".into()),
        )
    } else {
        (Outcome::Passed, None)
    }
}

fn applies(known: &KnownFailure, cell: &Cell, check: &CheckResult) -> bool {
    let node = cell.nodes.iter().find(|node| node.name == check.node);
    let backend = node.map(|node| node.backend.to_string());
    let value = |key: &str| {
        let of_cell = cell.axes.get(key).map(String::as_str);
        match (key, &check.hop) {
            ("from", Some(hop)) => Some(hop.from.as_str()),
            ("to", Some(hop)) => Some(hop.to.as_str()),
            ("via", Some(hop)) => Some(hop.via.as_str()),
            ("from", None) => cell.path.first().map(|release| release.version.as_str()),
            ("to", None) => cell.path.last().map(|release| release.version.as_str()),
            ("node", _) => Some(check.node.as_str()),
            ("step", _) if of_cell.is_none() => Some(check.step.as_str()),
            ("backend", _) => backend.as_deref(),
            ("platform", _) => node.map(|node| node.platform.name.as_str()),
            _ => of_cell,
        }
    };
    known
        .when
        .iter()
        .all(|(key, patterns)| value(key).is_some_and(|value| patterns.iter().any(|pattern| pattern.matches(value))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::cells;
    use crate::results::{Hop, Verdict};

    /// The outcome of a cell whose second hop has these verdicts, under one declaration.
    fn outcome(declaration: &str, verdicts: &[(&str, Verdict)]) -> Outcome {
        let matrix = "matrix: {platform: debian-12, path: 3006.25 -> 3006.28 -> 3006.29}";
        let cell = &cells(&format!("{matrix}\nknown_failures: [{{reason: r, {declaration}}}]"), &[]).unwrap()[0];
        let hop = Some(Hop { from: "3006.28".into(), to: "3006.29".into(), via: "pkg.install".into() });
        let check = |(id, verdict): &(&str, Verdict)| CheckResult {
            id: id.to_string(),
            node: "minion".into(),
            step: String::new(),
            verdict: verdict.clone(),
            hop: hop.clone(),
            known: None,
        };
        judge(cell, &mut CellResult { checks: verdicts.iter().map(check).collect(), ..CellResult::default() }).0
    }

    fn failed(observed: &str) -> Verdict {
        Verdict::failed("", observed)
    }

    #[test]
    fn a_declaration_covers_only_the_failure_that_it_describes() {
        let declared = "checks: logs, observed: KeyError";
        assert_eq!(outcome(declared, &[("logs", failed("a KeyError"))]), Outcome::KnownFailure);
        assert_eq!(outcome(declared, &[("logs", failed("an OSError"))]), Outcome::Failed);
        assert_eq!(
            outcome(declared, &[("logs", failed("a KeyError")), ("loader", failed("a KeyError"))]),
            Outcome::Failed
        );
        assert_eq!(
            outcome(declared, &[("logs", failed("a KeyError")), ("loader", Verdict::error("broke"))]),
            Outcome::Error
        );
    }

    #[test]
    fn a_declared_failure_that_does_not_happen_is_red_unless_it_is_intermittent() {
        let passed = [("logs", Verdict::passed(""))];
        assert_eq!(outcome("checks: logs", &passed), Outcome::UnexpectedPass);
        assert_eq!(outcome("checks: 'step:misspelt'", &passed), Outcome::UnexpectedPass);
        assert_eq!(outcome("checks: logs, intermittent: true", &passed), Outcome::Passed);
    }

    #[test]
    fn when_is_matched_against_the_hop_that_failed() {
        let with = |when: &str| outcome(&format!("checks: logs, when: {when}"), &[("logs", failed(""))]);
        assert_eq!(
            with("{from: '>=3006.28', via: pkg.*, platform: Debian-12, node: minion, backend: docker}"),
            Outcome::KnownFailure
        );
        assert_eq!(with("{path: 3006.25->3006.28→3006.29, to: 3006.x}"), Outcome::KnownFailure);
        assert_eq!(with("{from: 3006.25}"), Outcome::Failed);
        assert_eq!(with("{node: master}"), Outcome::Failed);
    }
}
