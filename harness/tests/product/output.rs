//! The output folder belongs to one run, holds no stale green, and loses none of the user's files.

use crate::project::Project;

#[test]
fn a_run_that_waits_says_what_for_and_a_hop_has_a_timeline() {
    let project = Project::tiny("matrix: {platform: debian-12, path: 3.0 -> 3.1}\nverify: {name: nap, run: sleep 280}");
    let running = project.run_until("s: t/debian-12/3.0..3.1/job: nap (agent; step 7 of 7)");
    assert!(project.read("log").contains("0 of 1 cell finished, 1 running"));
    project.interrupt(running);

    let cell = project.cell("t").0;
    let spans = cell["timelines"][0]["spans"].as_array().unwrap();
    let start = |lane: &str, state: &str| {
        let span = spans.iter().rfind(|span| span["lane"] == lane && span["state"] == state);
        span.unwrap_or_else(|| panic!("no {lane} {state} in {spans:?}"))["start"].as_f64().unwrap()
    };
    assert!(start("installer", "working") <= start("installer", "ended") && start("job", "returned") > 0.0);
    assert!(start("service", "stopping") > 0.0 && start("service", "stopping") <= start("service", "running"));
}

#[test]
fn a_second_run_is_turned_away_and_only_the_harness_own_files_are_replaced() {
    let project = Project::tiny(
        "controller: none\nmatrix: {platform: debian-12, path: 3.0, do: sleep 280}\nsteps: {run: '${{ matrix.do }}'}",
    );
    let (quick, logs) = ("harness run t --set do=true", "harness-results/logs/t+debian-12+3.0+do=true");
    ["harness-results/summary.md", &format!("{logs}/access.log")].iter().for_each(|name| project.write(name, "mine"));
    project.sh(quick, 3).says("summary.md would be replaced");
    project.sh("mv harness-results/summary.md harness-results/notes.md", 0);
    let running = project.run_until("run sleep");
    project.sh(quick, 3).says("another run is writing");
    project.interrupt(running);
    project.sh(&format!("{quick} && grep mine harness-results/notes.md '{logs}/access.log'"), 0);

    project.sh("harness run t --set platform=debain-12", 2);
    project.sh(
        "cd harness-results && ls results.json junit.xml summary.md report.html 2>/dev/null | wc -l | grep -x 0",
        0,
    );
    project.sh(&format!("{quick} --failed"), 4).says("no cell was red");
}
