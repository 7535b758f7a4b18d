use std::io::Write;
use std::process::Stdio;

use crate::project::{Project, wait_until};

const ONE_BAD_CELL: &str = "matrix: {platform: debian-12, path: 3.0, code: [0, 1]}\nsteps: {name: s, run: 'touch /root/seen; exit ${{ matrix.code }}'}";

#[test]
fn a_kept_node_is_sealed_and_unprivileged_and_can_be_entered_until_it_is_destroyed() {
    let project = Project::tiny(ONE_BAD_CELL);
    project.sh("harness run t --keep failed", 1).says("harness shell ");
    project.sh("harness clean && harness status", 0).says("t/debian-12/3.0/code=1").says("running");
    let resources = project.resources();
    assert_eq!(resources.len(), 3);
    let inspect = format!(
        "docker inspect -f '{{{{.HostConfig.Privileged}}}}' {} && docker network inspect -f '{{{{.Internal}}}}' {}",
        resources[0], resources[2]
    );
    assert_eq!(project.sh(&inspect, 0).stdout, "false\ntrue\n");

    assert_eq!(project.sh("harness exec -- cat /proc/1/comm", 0).stdout, "systemd\n");
    project.sh("harness exec code=1/controller -- test -e /root/seen", 1);
    project.sh("echo 'test -e /root/seen && exit 7' | harness shell agent", 7);
    project.sh("mkdir other && cd other && harness destroy && harness exec -- true", 2).says("no kept node");

    project.sh("harness destroy && harness status", 0).says("No nodes are kept");
    assert_eq!(project.resources(), [""; 0]);
}

#[test]
fn the_printed_command_and_failed_each_rerun_only_what_was_red() {
    let project = Project::tiny(ONE_BAD_CELL);
    project.sh("harness run t --set code=0 --set code=3", 1);
    project
        .sh("harness run t --set code=0 --set code=3 --failed --repeat 2", 1)
        .says("t/debian-12/3.0/code=3: 2 failed");
    assert_eq!(project.outcomes(), ["failed", "failed"]);
    project.sh(project.cell("code=3").text("rerun"), 1);
    assert_eq!(project.outcomes(), ["failed"]);
}

#[test]
fn fail_fast_cancels_the_other_cells() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: 3.0, do: ['false', sleep 280]}\nsteps: {run: '${{ matrix.do }}'}",
    );
    project.sh("harness run t --fail-fast", 1);
    assert_eq!((project.outcomes(), project.resources()), (vec!["failed".into(), "cancelled".into()], vec![]));
}

#[test]
fn shell_on_failure_opens_a_shell_on_the_node_before_later_steps_touch_it() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: 3.0}\nsteps: [{run: echo 41 >/n, expect: {exit: 1}}, {run: rm /n}]",
    );
    project.sh("harness run t --shell-on-failure", 2).says("needs a terminal");
    let mut terminal = project.program("script");
    terminal.args(["--quiet", "--flush", "--return", "--command", "harness run t --shell-on-failure", "screen"]);
    let mut child = terminal.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let screen = || std::fs::read_to_string(project.path("screen")).unwrap_or_default();
    wait_until("the prompt shows", || screen().contains("root@agent") || child.try_wait().unwrap().is_some());
    keyboard.write_all(b"echo is-$(($(cat /n) + 1)); exit\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(screen().contains("expected:  exit 1") && screen().contains("is-42"), "{}", screen());
    assert_eq!(project.resources(), [""; 0]);
}

#[test]
fn a_run_in_which_everything_is_skipped_is_not_green() {
    let project = Project::tiny("matrix: {platform: windows-2022, path: 3.0 -> 3.1}");
    project.sh("harness run t", 3).says("windows-2022 cannot run in a container").says("under `optional`");
    project.sh("harness run t --allow-skipped", 4).says("nothing ran");
    project.sh("harness run t --require windows", 3).says("was skipped");
    project.sh("harness run t no-such-cell", 4).says("no cell matches");
}

#[test]
fn a_release_that_does_not_exist_is_a_mistake_that_names_the_nearest() {
    Project::tiny("matrix: {platform: debian-12, path: 3.0 -> 3.99}")
        .sh("harness run t", 2)
        .says("t.yaml:3")
        .says("the nearest are 3.15, 3.16");
}

#[test]
fn doctor_passes_with_an_engine_and_says_what_to_do_without_one() {
    Project::empty().sh("harness doctor", 0).says("debian-12");
    let project = Project::without_engine();
    project.sh("harness doctor", 3).says("install and start Docker");
    project.sh("harness run upgrade-matrix", 3).says("no Docker engine answers");
}
