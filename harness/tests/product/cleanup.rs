use std::process::Child;

use crate::project::Project;

/// A run whose one cell is in the middle of a long step.
fn run_in_progress() -> (Project, Child) {
    let project = Project::tiny("matrix: {platform: debian-12, path: 3.0}\nsteps: {run: sleep 280}");
    let child = project.run_until("run sleep");
    assert_eq!(project.resources().len(), 4);
    (project, child)
}

#[test]
fn ctrl_c_removes_everything_and_exits_130() {
    let (project, child) = run_in_progress();
    project.interrupt(child);
    assert_eq!((project.outcomes(), project.resources()), (vec!["cancelled".into()], vec![]));
}

#[test]
fn clean_spares_a_live_run_and_removes_all_of_a_killed_one() {
    let (project, mut child) = run_in_progress();
    project.sh("harness clean", 0).says("1 live run");
    project.sh("HARNESS_CACHE_DIR=cache harness clean --cache", 3).says("in use");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(project.resources().len(), 4);
    project.sh("harness clean", 0).says("2 group");
    assert_eq!(project.resources(), [""; 0]);
}

#[test]
fn a_node_that_is_killed_from_outside_is_an_error_and_not_the_agents_fault() {
    let (project, mut child) = run_in_progress();
    let run = project.results()["run"].as_str().unwrap().to_owned();
    project.sh(&format!("docker kill $(docker ps --quiet --filter label=harness.run={run} --filter name=agent)"), 0);
    assert_eq!(child.wait().unwrap().code(), Some(3), "{}", project.read("log"));
    assert_eq!((project.cell("t").with_status("failed"), project.resources()), (vec![], vec![]));
}

#[test]
fn clean_cache_removes_the_harness_own_folders_and_nothing_beside_them() {
    let project = Project::empty().env("HARNESS_CACHE_DIR", "cache");
    project.write("cache/entries/built/x.deb", "");
    project.write("cache/notes.txt", "mine");
    project.sh("harness clean --cache && test ! -e cache/entries/built && test -e cache/notes.txt", 0);
}
