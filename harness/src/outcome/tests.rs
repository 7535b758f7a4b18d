use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::plan::tests::cells;
use crate::results::{Hop, Problem, Verdict};

/// A cell of two hops, with these declarations alone.
fn cell(declarations: &[&str]) -> Cell {
    let list: Vec<_> = declarations.iter().map(|text| format!("{{reason: r, {text}}}")).collect();
    let matrix = "matrix: {platform: debian-12, path: 3006.25 -> 3006.28 -> 3006.29}";
    let mut cell = cells(&format!("{matrix}\nknown_failures: [{}]", list.join(", ")), &[]).unwrap().remove(0);
    cell.known.truncate(list.len());
    cell.steps.drain(..cell.steps.len() - 2);
    cell
}

fn check(id: &str, verdict: Verdict) -> CheckResult {
    let hop = Some(Hop { from: "3006.28".into(), to: "3006.29".into(), via: "pkg.install".into() });
    CheckResult { hop, ..CheckResult::new(id.into(), "minion", "a hop", verdict) }
}

/// It passes if there is no problem.
fn found(id: &str, problems: &[&str]) -> CheckResult {
    check(id, Verdict::unless_any(problems.iter().map(|text| Problem::new("", "", *text)).collect(), "", ""))
}

/// The first hop has these checks and this state. The second runs if the first is done.
fn after(cell: &Cell, state: StepState, checks: &[CheckResult], ending: Ending) -> (Outcome, Option<String>) {
    let second = if state == StepState::Done { state } else { StepState::NotRun };
    decide(
        cell,
        &mut [
            StepRecord { state, checks: checks.into(), said: Vec::new() },
            StepRecord { state: second, checks: vec![], said: Vec::new() },
        ],
        &ending,
    )
}

fn outcome(declarations: &[&str], checks: &[CheckResult]) -> Outcome {
    after(&cell(declarations), StepState::Done, checks, Ending::Orderly).0
}

const ALWAYS: &str = "checks: logs, observed: KeyError";
const RACE: &str = "checks: logs, observed: race, intermittent: true";

#[test]
fn a_declaration_covers_only_the_problems_that_it_describes() {
    assert_eq!(outcome(&[ALWAYS], &[found("logs", &["a KeyError"])]), Outcome::KnownFailure);
    assert_eq!(outcome(&[ALWAYS], &[found("logs", &["an OSError"])]), Outcome::Failed);
    assert_eq!(outcome(&[ALWAYS], &[found("logs", &["a KeyError", "an OSError"])]), Outcome::Failed);
    assert_eq!(outcome(&[ALWAYS, RACE], &[found("logs", &["a KeyError", "a race"])]), Outcome::KnownFailure);
    assert_eq!(
        outcome(&[ALWAYS], &[found("logs", &["a KeyError"]), found("loader", &["a KeyError"])]),
        Outcome::Failed
    );
    assert_eq!(
        outcome(&[ALWAYS], &[found("logs", &["a KeyError"]), check("loader", Verdict::error("broke"))]),
        Outcome::Error
    );
}

#[test]
fn a_declared_failure_that_does_not_happen_is_red_unless_it_is_intermittent_or_had_no_chance() {
    let (passed, of_step) = ([found("logs", &[])], "checks: 'step:misspelt', observed: x");
    assert_eq!(outcome(&[ALWAYS], &passed), Outcome::UnexpectedPass);
    assert_eq!(outcome(&[ALWAYS, RACE], &[found("logs", &["a race"])]), Outcome::UnexpectedPass);
    assert_eq!(outcome(&[of_step], &passed), Outcome::UnexpectedPass);
    assert_eq!(outcome(&[RACE], &passed), Outcome::Passed);
    assert_eq!(outcome(&[&format!("{ALWAYS}, when: {{node: master}}")], &passed), Outcome::Passed);
    let ended =
        |declarations: &[&str], checks: &[_]| after(&cell(declarations), StepState::Failed, checks, Ending::Orderly).0;
    let failure = found("logs", &["KeyError"]);
    assert_eq!(ended(&[ALWAYS, of_step], std::slice::from_ref(&failure)), Outcome::KnownFailure);
    assert_eq!(
        ended(&[ALWAYS, "checks: loader, observed: x"], &[failure, found("loader", &[])]),
        Outcome::UnexpectedPass
    );
    let excerpt = Cell { is_excerpt: true, ..cell(&[ALWAYS]) };
    assert_eq!(after(&excerpt, StepState::Done, &passed, Ending::Orderly).0, Outcome::Passed);
}

#[test]
fn when_is_matched_against_the_hop_that_failed() {
    let with = |when: &str| outcome(&[&format!("{ALWAYS}, when: {when}")], &[found("logs", &["KeyError"])]);
    assert_eq!(
        with("{from: '>=3006.28', via: pkg.*, platform: Debian-12, node: minion, backend: docker}"),
        Outcome::KnownFailure
    );
    assert_eq!(with("{path: 3006.25->3006.28→3006.29, to: 3006.x, step: a hop}"), Outcome::KnownFailure);
    for when in ["{from: 3006.25}", "{node: master}", "{to: 3006.28}", "{via: shell}", "{step: other}"] {
        assert_eq!(with(when), Outcome::Failed, "{when}");
    }
}

#[test]
fn a_race_closes_no_gate_and_a_cell_that_it_ends_is_not_green() {
    let (cell, race) = (cell(&[ALWAYS, RACE]), [found("logs", &["race"])]);
    let state = |is_gate, aftermath, checks: &[_]| {
        state_after(&cell, &Step { is_gate, ..cell.steps[0].clone() }, aftermath, checks)
    };
    assert_eq!(state(true, Aftermath::Unmet, &race), StepState::Done);
    assert_eq!(state(false, Aftermath::NodeUnfit, &race), StepState::Failed);
    for other in [found("logs", &["KeyError"]), found("logs", &["race", "new"]), check("logs", Verdict::error(""))] {
        let states = [(true, Aftermath::Harmless), (false, Aftermath::Unmet), (false, Aftermath::Harmless)]
            .map(|(is_gate, aftermath)| state(is_gate, aftermath, std::slice::from_ref(&other)));
        assert_eq!(states, [StepState::Failed, StepState::Failed, StepState::Done]);
    }
    let (outcome, reason) = after(&self::cell(&[RACE]), StepState::Failed, &race, Ending::Orderly);
    assert!(outcome == Outcome::Error && reason.unwrap().contains("intermittent"));
    let (outcome, reason) = after(&self::cell(&[]), StepState::Failed, &[], Ending::Orderly);
    assert!(outcome == Outcome::Error && reason.unwrap().contains("switched off"));
}

#[test]
fn only_a_cell_that_never_began_is_skipped_and_a_failure_outlasts_any_ending() {
    let (cell, lacking) = (cell(&[]), || Ending::Aborted(Abort::Unavailable("no image".into())));
    assert_eq!(after(&cell, StepState::NotRun, &[], lacking()), (Outcome::Skipped, Some("no image".into())));
    assert_eq!(after(&cell, StepState::Unfinished, &[], lacking()).0, Outcome::Error);
    assert_eq!(after(&cell, StepState::Unfinished, &[], Ending::Cancelled).0, Outcome::Cancelled);
    for ending in [lacking(), Ending::Cancelled, Ending::Aborted(Abort::testbed("lost"))] {
        assert_eq!(after(&cell, StepState::Unfinished, &[found("logs", &["x"])], ending).0, Outcome::Failed);
    }
}

fn any_step() -> impl Strategy<Value = StepRecord> {
    let problems = prop::collection::vec(prop::sample::select(&["KeyError", "race", "new"][..]), 0..3);
    let one = prop_oneof![9 => problems.prop_map(|texts| found("logs", &texts)), 1 => Just(check("loader", Verdict::error("")))];
    let state = prop::sample::select(
        &[StepState::Done, StepState::Done, StepState::Failed, StepState::Unfinished, StepState::NotRun][..],
    );
    (state, prop::collection::vec(one, 0..2)).prop_map(|(state, checks)| StepRecord { state, checks, said: Vec::new() })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..crate::version::tests::seeded() })]

    #[test]
    fn a_green_cell_has_no_undeclared_failure_and_no_step_unaccounted_for(
        mut steps in [any_step(), any_step()],
        ending in 0..8,
    ) {
        static CELL: LazyLock<Cell> = LazyLock::new(|| cell(&[ALWAYS, RACE]));
        let troubles =
            [Ending::Cancelled, Ending::Aborted(Abort::testbed("")), Ending::Aborted(Abort::Unavailable("".into()))];
        let ending = troubles.into_iter().nth(ending as usize).unwrap_or(Ending::Orderly);
        let (outcome, _) = decide(&CELL, &mut steps, &ending);
        let has = |step: &StepRecord, text| step.checks.iter().any(|check| check.verdict.text().contains(text));
        prop_assert_eq!(outcome == Outcome::Failed, steps.iter().any(|step| has(step, "new")));
        if matches!(outcome, Outcome::Passed | Outcome::KnownFailure) {
            let all_ran = steps.iter().all(|step| matches!(step.state, StepState::Done | StepState::Failed));
            let ended_as_declared = steps.iter().any(|step| step.state != StepState::Done && has(step, "KeyError"));
            prop_assert!(matches!(ending, Ending::Orderly) && (all_ran || ended_as_declared));
            prop_assert!(steps.iter().flat_map(|step| &step.checks).all(|check| check.verdict.status != Status::Error));
        }
    }
}

#[test]
fn a_declaration_for_a_platform_holds_on_the_nodes_of_that_platform_alone() {
    let declared = "known_failures: {when: {platform: debian-13}, checks: logs, observed: KeyError, reason: r}";
    let nodes = "nodes: {old: {platform: debian-12}, new: {platform: debian-13}}";
    let cell =
        cells(&format!("matrix: {{path: 3006.28}}\ncontroller: none\n{nodes}\n{declared}"), &[]).unwrap().remove(0);
    let on =
        |node: &str| known::applies(&cell.known[0], &cell, &CheckResult { node: node.into(), ..found("logs", &[]) });
    assert_eq!([on("old"), on("new")], [false, true]);
}

#[test]
fn outside_a_hop_a_declaration_is_held_to_the_ends_of_the_path_and_an_axis_wins_over_the_steps_name() {
    let holds = |when: &str, axis: Option<&str>| {
        let mut cell = cell(&[&format!("when: {{{when}}}, {ALWAYS}")]);
        cell.axes.retain(|name, _| name == "platform");
        cell.axes.extend(axis.map(|value| ("step".into(), value.into())));
        known::applies(&cell.known[0], &cell, &CheckResult { hop: None, ..found("logs", &[]) })
    };
    assert_eq!([holds("from: 3006.25, to: 3006.29", None), holds("from: 3006.28", None)], [true, false]);
    assert_eq!([holds("step: a hop", None), holds("step: a hop", Some("other"))], [true, false]);
}

#[test]
fn a_declaration_for_a_via_and_a_target_is_held_to_the_hops_own() {
    let holds = |via: &str| {
        let cell = cell(&[&format!("when: {{to: 2, via: {via}}}, {ALWAYS}")]);
        let hop = Some(Hop { from: "1".into(), to: "2".into(), via: "detached".into() });
        known::applies(&cell.known[0], &cell, &CheckResult { hop, ..found("logs", &[]) })
    };
    assert_eq!([holds("detached"), holds("pkg.install")], [true, false]);
}
