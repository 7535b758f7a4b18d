//! Verdicts on a host whose processors are taken. These tests disturb any other, so they run alone.

use crate::project::{Project, verdicts};

/// A shell line that keeps `each` processes a core runnable until it ends.
fn under_load(each: u32, niceness: u32, line: &str) -> String {
    let start = format!("nice -n {niceness} yes >/dev/null & loops=\"$loops $!\"");
    format!("for _ in $(seq $(({each} * $(nproc)))); do {start}; done; trap 'kill $loops' EXIT; {line}")
}

#[test]
#[ignore = "slow: `scripts/test-slow flakes` runs it"]
fn twenty_runs_of_every_release_on_a_loaded_host_have_the_same_verdicts() {
    let project = Project::tiny("controller: 3.1\nmatrix: {platform: debian-12, from: 3.0, to: '<=3.15'}");
    project.sh(&under_load(1, 0, "harness run t --repeat 20"), 1).says("20 passed, 280 failed");
    let mut verdicts = verdicts(&project.results());
    verdicts.dedup();
    assert_eq!(verdicts.len(), 15, "{verdicts:#?}");
}

#[test]
#[ignore = "slow: `scripts/test-slow flakes` runs it"]
fn a_cell_has_the_same_verdict_a_hundred_times_running_while_every_core_is_busy() {
    let project = Project::tiny("matrix: {platform: debian-12, path: 3.0 -> 3.1}");
    project.sh(&under_load(1, 0, "harness run t --repeat 100"), 0).says("100 passed");
    let mut verdicts = verdicts(&project.results());
    verdicts.dedup();
    assert_eq!(verdicts.len(), 1, "{verdicts:#?}");
}

#[test]
#[ignore = "slow: `scripts/test-slow flakes` runs it"]
fn silence_on_a_starved_host_is_an_error_unless_it_outlasts_the_load() {
    let silent = |answer: &str| {
        Project::tiny(&format!(
            "controller: 3.1\nmatrix: {{platform: debian-12, path: 3.0 -> 3.8}}\ntimeouts: {{answer: {answer}}}"
        ))
    };
    let (starved, recovering) = (silent("10s"), silent("25s"));
    starved.sh(&under_load(20, 19, "sleep 60; harness run t"), 3).says("lower --jobs or free the host");
    assert_eq!(starved.cell("t").with_status("failed"), [""; 0]);
    // The load's average takes a minute to fall, so the first deadline still passes on a starved host.
    recovering.sh("harness run t", 1);
    recovering.cell("t").fails("agent-answers", "timed out");
}
