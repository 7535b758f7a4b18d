use crate::project::{Project, RPM_PLATFORM};

/// Each broken release of the fixture, what its own check must say, and all the checks that it fails.
const BROKEN: [(&str, &str, &[&str]); 14] = [
    ("3.2", "no return", &["job-returned"]),
    ("3.3", "exit 1", &["exit-code", "job-returned", "installed-version", "running-version", "stale-processes"]),
    ("3.4", "half-configured", &["package-db", "job-returned", "exit-code"]),
    ("3.5", "disk.sh", &["package-files"]),
    ("3.6", "tiny-tools is not installed", &["installed-version"]),
    ("3.7", "it is disabled", &["service-state"]),
    ("3.8", "no answer", &["agent-answers"]),
    ("3.9", "it runs 3.0", &["running-version", "stale-processes"]),
    ("3.10", "sleep infinity", &["stale-processes"]),
    ("3.11", "key changed", &["identity", "agent-answers"]),
    ("3.12", "harness.yaml changed its content", &["config-kept", "privileges"]),
    ("3.13", "modules gone: clock, disk", &["loader"]),
    ("3.14", "out of tea", &["logs"]),
    ("3.15", "keeps crashing", &["service-state", "agent-answers", "logs"]),
];

fn sorted<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut ids: Vec<_> = ids.into_iter().collect();
    ids.sort_unstable();
    ids
}

/// Runs every release after 3.0, and holds each broken one but `unlike` to the table.
fn run_every_release(platform: &str, unlike: &str) -> Project {
    let matrix = format!("matrix: {{platform: {platform}, from: 3.0, to: '<=3.15'}}");
    let project =
        Project::tiny(&format!("{RPM_PLATFORM}\ncontroller: {{version: 3.1, platform: debian-12}}\n{matrix}"));
    // Another test shares the host, and a missed deadline is judged only while the load is bearable.
    project.sh("harness run t --jobs 4", 1).says("1 passed, 14 failed");
    for (version, says, failing) in BROKEN.into_iter().filter(|(version, ..)| *version != unlike) {
        let cell = project.cell(&format!("..{version}/"));
        assert_eq!(
            sorted(cell.fails(failing[0], says).with_status("failed")),
            sorted(failing.iter().copied()),
            "{version}"
        );
        assert_eq!(cell.checks().len(), 19);
    }
    assert_eq!((project.cell("..3.1/").with_status("passed").len(), project.resources()), (18, vec![]));
    project
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn the_same_flaws_are_caught_in_rpms_where_a_failed_scriptlet_exits_0() {
    let cell = run_every_release("rpm", "3.4").cell("..3.4/");
    assert_eq!(cell.fails("exit-code", "exit 0, despite: Error in POSTIN").with_status("failed"), ["exit-code"]);
    assert_eq!(cell.0["stand_ins"]["rpm"], "the RHEL family");
}

#[test]
fn rpm_keeps_an_edited_file_beside_the_new_default_and_sees_a_new_kind_of_difference() {
    let project = Project::tiny(&format!(
        "{RPM_PLATFORM}
matrix: {{platform: rpm, path: 3.1 -> 3.0}}
steps:
  - run: echo '# mine' >>/etc/tiny/agent.yaml
  - upgrade: next
  - run: chown daemon /usr/bin/tiny-agent; mv /etc/tiny/agent.yaml /etc/tiny/agent.yaml.rpmsave
  - check: [package-files, config-kept]"
    ));
    project.sh("harness run t --no-snapshots", 1);
    let cell = project.cell("t");
    assert!(
        cell.checks()
            .iter()
            .any(|check| check["status"] == "passed" && check["notices"].to_string().contains("agent.yaml.rpmnew"))
    );
    cell.fails("package-files", "has another owner").fails("config-kept", "agent.yaml.rpmsave");
    assert_eq!(cell.with_status("failed").len(), 2);
}

#[test]
fn each_check_fails_on_its_broken_release_and_passes_on_the_healthy_one() {
    let project = run_every_release("debian-12", "");
    let causes = |version| project.cell(version).0["diagnoses"].to_string();
    assert!(causes("..3.4/").contains("the package's postinst failed"));
    assert!(causes("..3.3/").contains("the preinst script of tiny-"), "{}", causes("..3.3/"));
    assert!(causes("..3.15/").contains("log: release 3.15 starts"), "{}", causes("..3.15/"));
    let of_machine = crate::whole_machine::FLAWED.map(|(_, id, _)| id);
    let mut covered = sorted(BROKEN.map(|(_, _, failing)| failing[0]).into_iter().chain(of_machine));
    covered.dedup();
    assert_eq!(sorted(project.cell("..3.1/").with_status("passed")), covered);

    assert_eq!(project.cell("..3.8/").with_status("blocked"), ["running-version", "loader"]);
    project
        .cell("..3.13/")
        .fails("loader", "disk: its file is gone")
        .fails("loader", "ships and does not load: clock needs a sundial");
    assert_eq!(project.cell("..3.14/").0["diagnoses"], serde_json::json!([]));
}

#[test]
fn paths_of_any_length_and_direction_run_and_an_unsound_hop_ends_its_cell() {
    let project = Project::tiny(
        "
matrix:
  platform: debian-12
  path: 3.1
  include:
    - {platform: debian-12, path: 3.1 -> 3.0 -> 3.1, via: detached}
    - {platform: debian-12, path: 3.0 -> 3.4 -> 3.1, via: shell}
    - {platform: debian-12, path: 3.14}
verify: {remote: version}",
    );
    project.sh("harness run t --no-snapshots", 1);
    assert_eq!(project.outcomes(), ["passed", "passed", "failed", "failed"]);
    assert_eq!(project.cell("3.1..3.0..3.1").with_status("passed").len(), 2 * 19);
    assert_eq!(
        project.cell("..3.4..").0["not_run"],
        serde_json::json!(["remote version", "upgrade to 3.1", "remote version"])
    );
    assert_eq!(project.cell("..3.4..").with_status("not-applicable"), ["job-returned", "tree"]);
    project.cell("/3.14").fails("logs", "out of tea");
}

#[test]
fn a_declared_failure_is_green_only_while_it_happens_as_declared() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, from: 3.0, to: [3.14, 3.1]}\n\
         known_failures: {checks: logs, observed: out of tea, reason: Nobody made any.}",
    );
    project.sh("harness run t", 1).says("Nobody made any.").says("`logs` did not fail as scenarios/t.yaml:4 declares");
    assert_eq!(project.outcomes(), ["known-failure", "unexpected-pass"]);
}
