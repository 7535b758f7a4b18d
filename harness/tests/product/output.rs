//! The output folder belongs to one run, holds no stale green, and loses none of the user's files.

use crate::project::Project;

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
