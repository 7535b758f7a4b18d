use std::process::Stdio;

use crate::project::{Project, repository, wait_until};

#[test]
fn an_agent_that_needs_longer_for_each_answer_than_the_first_question_waits_is_still_heard() {
    let project = Project::tiny("matrix: {platform: debian-12, path: 3.0}\ntimeouts: {answer: 2m}");
    let slow = r"sed -i 's/^    version) /&sleep 13; /' /usr/bin/tiny-agent && systemctl restart tiny-agent";
    let steps = format!("\nsteps: [{{run: \"{slow}\"}}, {{check: agent-answers}}]");
    project.write("scenarios/t.yaml", project.read("scenarios/t.yaml") + &steps);
    project.sh("harness run t", 0);
    assert!(project.cell("t").with_status("passed").contains(&"agent-answers"));
    assert!(project.cell("t").0["seconds"].as_f64().unwrap() > 13.0, "the agent was not slowed down");
}

#[test]
fn a_daemon_from_debians_archive_is_upgraded_by_its_definition_alone() {
    let project = Project::empty();
    project.sh("harness run own-agent", 0);
    let cell = &project.cells()[0];
    let without_channel = ["job-returned", "agent-answers", "running-version", "identity", "loader", "tree"];
    assert_eq!((cell.with_status("not-applicable"), cell.with_status("passed").len()), (without_channel.into(), 14));
}

#[test]
fn cells_that_leave_a_shared_controller_alone_use_one_start_of_it_and_another_gets_its_own() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: [3.0 -> 3.1, 3.1 -> 3.0], on: agent, include: {platform: debian-12, path: 3.1, on: controller}}
setup: {run: 'true', node: '${{ matrix.on }}'}",
    );

    project.sh("harness run t", 0);
    let shared = |part: &str| {
        let notes = project.cell(part).0["notes"].clone();
        notes.as_array().unwrap().iter().find(|note| note.as_str().unwrap().contains("shared")).cloned()
    };
    assert!(
        shared("3.0..3.1").is_some() && shared("3.0..3.1") == shared("3.1..3.0") && shared("on=controller").is_none()
    );
    assert_eq!(project.resources(), [""; 0]);
}

#[test]
fn a_shared_controller_that_dies_is_an_error_and_not_the_agents_failure() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: 3.0}
steps: [{wait: test -e /go, timeout: 5m}, {remote: version, timeout: 1s}]",
    );

    let mut run =
        project.program("harness").args(["run", "t"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let log = || {
        std::fs::read_to_string(project.path("harness-results/logs/t+debian-12+3.0/commands.log")).unwrap_or_default()
    };
    wait_until("the cell waits", || log().contains("== wait") || run.try_wait().unwrap().is_some());
    let name = format!("harness-{}", project.results()["run"].as_str().unwrap());
    let node = |role: &str| format!("$(docker ps --quiet --filter 'name={name}-.*-{role}')");
    project.sh(&format!("docker exec {} systemctl stop tiny-controller", node("controller")), 0);
    project.sh(&format!("docker exec {} touch /go", node("agent")), 0);
    assert_eq!(run.wait().unwrap().code(), Some(3));
    assert!(project.cell("t").text("reason").contains("shared controller no longer serves"));
}

#[test]
fn a_kill_at_each_change_catches_a_sync_in_place_and_passes_one_by_two_renames() {
    let project = Project::tiny(
        r#"controller: none
matrix: {platform: debian-12, path: 3.0}
steps:
  - copy: {from: two-renames.sh, to: /root/}
  - run: cd /root; mkdir old new; echo 1 | tee old/a >old/b; echo 2 | tee new/a >new/b
  - name: in place
    run: for name in a b; do cp /root/new/$name /root/next; mv /root/next /srv/lib/$name; done
    kill: &test
      in: /srv/lib
      reset: rm -rf /srv/lib*; cp -a /root/old /srv/lib
      invariant: diff -rq /root/old /srv/lib || diff -rq /root/new /srv/lib
  - {name: no recovery, run: /root/two-renames.sh /srv/lib /root/new, kill: *test}
  - name: two renames
    run: /root/two-renames.sh /srv/lib /root/new
    kill: {<<: *test, then: /root/two-renames.sh /srv/lib}
  - {name: elsewhere, run: "true", kill: *test}
"#,
    );
    project.write(
        "scenarios/two-renames.sh",
        std::fs::read(repository().join("fixtures/plugins/two-renames.sh")).unwrap(),
    );
    project.sh("harness run t", 1).says("the script ended before change 1 in /srv/lib");
    let cell = project.cell("t");
    cell.fails("step:in place", "after a kill at change 1, the invariant failed")
        .fails("step:no recovery", "No such file");
    assert_eq!(
        (cell.with_status("failed").len(), cell.with_status("passed")),
        (
            2,
            vec![
                "step:run cd /root; mkdir old new; echo 1 | tee old/a >old/b; echo 2 | tee new/a >new/b",
                "step:two renames"
            ]
        )
    );
}

#[test]
fn a_definition_is_validated_on_its_own() {
    let project = Project::without_engine();
    project.sh("harness validate --agent openvox", 0);
    for (text, message) in [
        ("extends: puppet\nagent: {servise: x}", "own.yaml:2"),
        ("extends: puppet\nchannel:", "both `controller` and `channel`"),
        ("extends: ./own.yaml", "in a circle"),
    ] {
        project.write("own.yaml", text);
        project.sh("harness validate --agent own.yaml", 2).says(message);
    }
}
