//! Upgrades that are not one package hop: an agent's own updater, a push from another node, and a new system.

use crate::project::{Cell, Project, repository};

fn comet(body: &str) -> Project {
    let (project, definition) = (Project::empty(), repository().join("fixtures/comet/agent.yaml"));
    project.write("scenarios/t.yaml", format!("agent: {definition:?}\npackages: source\n{body}"));
    project
}

/// What one check says of one node, the last time that it ran.
fn said(cell: &Cell, id: &str, node: &str) -> String {
    let check = cell.checks().iter().rfind(|check| check["id"] == id && check["node"] == node).unwrap();
    ["status", "observed", "reason", "notices"].map(|key| check[key].to_string()).join(" ")
}

#[test]
fn an_agent_that_updates_itself_passes_and_each_of_its_flawed_releases_fails() {
    let project = comet(
        "matrix:
  include:
    - {platform: debian-12, path: 1.0 -> 1.1, trial: download-cut}
    - {platform: debian-12, path: 2.0 -> 2.1}
    - {platform: debian-12, path: 3.0 -> 3.1}
    - {platform: debian-12, path: 4.0 -> 4.1, trial: download-cut}",
    );
    project.sh("harness run t", 1);
    assert_eq!(project.outcomes(), ["passed", "failed", "failed", "failed"]);
    let sound = project.cell("1.0..1.1");
    assert!(sound.checks().iter().any(|check| check["evidence"].to_string().contains("the download is damaged")));
    assert!(said(&sound, "running-version", "node").starts_with(r#""passed" "1.1""#));
    assert!(said(&sound, "package-db", "node").contains("is in no package database"));
    project.cell("2.0..2.1").fails("stale-processes", "from before the upgrade lives on");
    project.cell("3.0..3.1").fails("files-kept", "/opt/comet/3.0/events was abandoned");
    project.cell("4.0..4.1").fails("service-state", "it is failed");
}

#[test]
fn releases_come_from_a_folder_and_an_update_that_does_nothing_is_not_green() {
    let project = comet(
        "timeouts: {answer: 3s}
matrix: {platform: debian-12, path: 1.0 -> latest, via: [shell, {name: idle, run: [sleep, '0']}]}",
    );
    let build = format!("bash {:?}", repository().join("fixtures/comet/recipe/build.sh"));
    project.sh(&format!("{build} 1.0 && {build} 1.1 && harness run t --packages '{{dir: out}}'"), 1);
    assert_eq!(project.outcomes(), ["passed", "failed"]);
    project.cell("idle").fails("running-version", "it runs 1.0");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn a_fault_strikes_in_the_middle_of_a_download() {
    let project = comet("matrix: {platform: debian-12, path: 1.0 -> 1.1}\nsetup: {fault: {stop: comet, at: download}}");
    project.sh("harness run t && grep -h 'Stopped comet' harness-results/logs/*/node.journal.log", 0);
    project
        .sh("sed -i 's/stop: comet/fill: \\/tmp/' scenarios/t.yaml && harness run t", 1)
        .says("the download is damaged");
}

#[test]
fn a_push_over_ssh_is_judged_on_each_node_and_those_that_it_never_reached_keep_their_version() {
    let project = Project::tiny(
        r#"controller: none
timeouts: {answer: 5s}
nodes: {web: {count: 2}, control: {role: helper}}
matrix:
  platform: debian-12
  path: 3.0 -> 3.1
  ending: ["true", "exit 7", break]
  via:
    name: push
    node: control
    run: [sh, -ec, 'for node in $(grep -m 2 web- /var/lib/harness/inventory); do ssh $node "$0"; ${{ matrix.ending }}; done', '${{ upgrade.command }}']"#,
    );
    project.sh("harness run t", 1);
    assert_eq!(project.outcomes(), ["passed", "failed", "failed"]);
    let stopped = project.cell("exit");
    assert_eq!(stopped.fails("step:upgrade to 3.1", "exit 7").with_status("failed").len(), 1);
    assert!(said(&stopped, "installed-version", "web-1").contains("tiny-agent 3.1"));
    assert!(said(&stopped, "installed-version", "web-2").contains("tiny-agent 3.0"));
    project.cell("break").fails("installed-version", "is at 3.0").fails("exit-code", "never began");
}

#[test]
#[ignore = "slow: `scripts/test-slow daemons` runs it"]
fn a_new_system_must_really_be_installed_and_excuses_no_harm_to_the_users_files() {
    let project = Project::empty();
    project.write(
        "scenarios/t.yaml",
        r#"agent: {package: memcached}
packages: debian
setup: {run: echo ours >/etc/site.conf}
matrix:
  platform: debian-12 -> debian-13
  path: latest
  via:
    - {name: partial, run: [apt-get, install, --yes, memcached, base-files]}
    - {name: careless, run: [sh, -c, 'rm /etc/site.conf; ${{ upgrade.command }}']}"#,
    );
    project.sh("harness run t", 1);
    project.cell("partial").fails("installed-version", "not upgraded: ");
    let careless = project.cell("careless");
    assert_eq!(careless.fails("files-kept", "/etc/site.conf is gone").with_status("failed"), ["files-kept"; 2]);
    assert!(said(&careless, "other-services", "node").contains("of the system that its upgrade changed"));
}

#[test]
fn what_these_upgrades_cannot_do_is_refused() {
    let project = Project::without_engine();
    let (salt, matrix) = ("agent: salt\n", "matrix: {platform: debian-12, path: 1 -> 2}\n");
    let own = "agent: {agent: {service: a, install: a, version: a}}\npackages: {dir: .}\n";
    let system = "matrix: {platform: debian-12 -> debian-13, path: 1}\n";
    for (parts, says) in [
        ([salt, "matrix: {platform: debian-13 -> debian-12, path: 1}", ""], "it can run debian-12 -> debian-13"),
        ([salt, system, "steps: {check: all}"], "no step upgrades to debian-13"),
        ([salt, system, "verify: {packages: roll-back}"], "after a new release of its system"),
        ([salt, matrix, "setup: {fault: {cut: download}}"], "nothing is downloaded"),
        ([salt, matrix, "nodes: {a: {role: helper}}\nverify: {check: all, node: a}"], "is a helper, and has no agent"),
        ([salt, matrix, "steps: {upgrade: {via: {name: v, node: minion, run: [a]}}}"], "would upgrade itself"),
        ([own, matrix, "setup: {fault: {kill: package-manager, at: unpack}}"], "without a package manager"),
        ([own, matrix, "verify: {packages: purge}"], "no packages to remove"),
        (["agent: {agent: {service: a, install: a}}\n", matrix, ""], "whether this agent was updated"),
    ] {
        project.write("t.yaml", parts.concat());
        project.sh("harness validate t.yaml", 2).says(says);
    }
}
