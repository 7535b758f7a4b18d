//! What makes a container differ from a real machine.

use crate::project::{Project, repository};

const HAS_NO_SHORTCUT: &str = "'! grep -r ^force-unsafe-io /etc/dpkg/dpkg.cfg.d && ! findmnt /usr/lib/tiny'";

#[test]
fn shortcuts_are_left_out_on_request_and_the_nightly_job_fails_if_that_changes_a_verdict() {
    let project = Project::tiny(&format!(
        "controller: none\nmatrix: {{platform: debian-12, path: 3.0 -> 3.1, via: shell}}\nverify: {{run: {HAS_NO_SHORTCUT}}}"
    ));
    let nightly = format!("NIGHTLY_SCENARIO=t {:?}", repository().join("scripts/nightly"));
    project.sh(&format!("{nightly} plan && {nightly} doctor"), 0).says("ok      package-db");
    let differences = project.sh(&format!("{nightly} faithful"), 1).stdout;
    let ends: Vec<_> = differences
        .lines()
        .filter(|line| line.starts_with(['<', '>']))
        .map(|line| (&line[..1], line.rsplit(' ').next().unwrap()))
        .collect();
    assert_eq!(ends, [("<", "failed"), (">", "passed")]);
    assert!(project.read("nightly/compared--faithful/results.json").contains("--faithful"));

    project.write("scenarios/t.yaml", project.read("scenarios/t.yaml").replace(HAS_NO_SHORTCUT, "'true'"));
    project.sh(&format!("{nightly} faithful"), 0);
}

#[test]
fn a_cell_with_a_full_disk_has_no_shortcut_and_every_node_can_listen_on_ipv6() {
    Project::tiny(&format!(
        "controller: none
matrix: {{platform: debian-12, path: 3.0}}
setup:
  - fault: {{fill: /srv}}
  - run: {HAS_NO_SHORTCUT}
  - run: getent ahostsv6 ::1 && grep -q eth0 /proc/net/if_inet6"
    ))
    .sh("harness run t", 0);
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn a_stock_daemon_that_needs_ipv6_starts_from_the_archive_of_each_nodes_own_release() {
    let project = Project::empty();
    project.write("munin.yaml", "name: munin\ntimeouts: {upgrade: 5m, answer: 20s, settle: 2s}\nagent: {node: n, service: munin-node, packages: [munin-node]}");
    project.write(
        "t.yaml",
        "agent: munin.yaml\npackages: debian\nmatrix: {platform: [debian-12, debian-13], path: latest}",
    );
    project.sh("harness run t.yaml", 0);
    assert!(project.cell("debian-13").0["notes"].to_string().contains("Debian 13's own package"));
}
