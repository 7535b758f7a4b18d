//! The checks of the whole machine, notices, and agents that have no definition.

use crate::project::{Project, RPM_PLATFORM, repository};

/// Each flawed release of the fixture's line 2.x, the only check that it fails, and what that says.
pub const FLAWED: [(&str, &str, &str); 7] = [
    ("2.1", "files-kept", "/var/lib/tiny/history is gone"),
    ("2.2", "privileges", "tiny-agent.service lost cap_net_bind_service"),
    ("2.3", "listening", "7071/tcp listened on loopback alone, and now listens on 0.0.0.0"),
    ("2.4", "other-services", "systemd-tmpfiles-clean.timer was active and is inactive"),
    ("2.5", "resources", "memory rose from"),
    ("2.6", "logs", "it keeps logging a new error: ERROR: page"),
    ("2.7", "service-state", "tiny-status.socket was enabled and is disabled"),
];

/// The scenario `t` for the fixture's package, of which the harness is told only the name.
fn undefined(body: &str) -> Project {
    let project = Project::empty();
    let agent = "agent: {package: tiny-agent, recipe: tiny/recipe, timeouts: {settle: 1s, rest: 300ms}}";
    project.write("scenarios/t.yaml", format!("{agent}\npackages: source\n{RPM_PLATFORM}\n{body}"));
    std::os::unix::fs::symlink(repository().join("fixtures/tiny"), project.path("scenarios/tiny")).unwrap();
    project
}

fn each_flaw_fails_its_check(platform: &str) {
    let project = undefined(&format!("matrix: {{platform: {platform}, from: 2.0, to: '2.*'}}"));
    project.sh("harness run t --jobs 4", 1).says("7 failed");
    for (version, id, says) in FLAWED {
        assert_eq!(project.cell(&format!("..{version}/")).fails(id, says).with_status("failed"), [id], "{version}");
    }
}

#[test]
fn each_flaw_of_a_deb_without_a_definition_fails_its_check() {
    each_flaw_fails_its_check("debian-12");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn each_flaw_of_an_rpm_without_a_definition_fails_its_check() {
    each_flaw_fails_its_check("rpm");
}

#[test]
fn a_notice_shows_in_every_report_and_fails_only_a_strict_run_and_allow_excuses_only_what_it_names() {
    let project = undefined(
        "matrix: {platform: debian-12, path: [2.0 -> 2.1, 2.0 -> 2.4]}
checks: {files-kept: {allow: /var/lib/tiny/hist*}, other-services: {allow: another.timer}}
setup:
  run: |
    echo '# ours' >>/etc/tiny/agent.yaml
    ln -s /usr/bin/tiny-agent /etc/tiny/plugin",
    );
    let notice = "a plain apt-get would stop to ask, without --force-confold (1): /etc/tiny/agent.yaml";
    let ran = project.sh("harness run t", 1);
    assert_eq!(project.outcomes(), ["passed", "failed"]);
    assert_eq!(ran.says(notice).stdout.matches(notice).count(), 1);
    for report in ["summary.md", "report.html"] {
        assert!(project.read(&format!("harness-results/{report}")).contains("would stop to ask"), "{report}");
    }
    project.sh("harness run t 2.1 --strict", 1).says("--strict");
    project.cell("2.1").fails("config-kept", notice);
}

#[test]
fn a_lost_edit_is_shown_as_a_diff_without_its_secrets_and_a_link_or_an_odd_name_hides_nothing() {
    let project = undefined(
        "matrix: {platform: debian-12, path: 3.0 -> 3.1}
steps:
  - run: |
      printf 'site: ours\\npassword: %s\\n' \"$(echo 2retnuh | rev)\" >/etc/tiny/site.yaml
      ln -s /usr/bin/tiny-agent /usr/local/bin/tiny; echo a >'/srv/odd name
      '
  - upgrade: next
  - run: echo 'site:' >/etc/tiny/site.yaml; ln -sf /gone /usr/local/bin/tiny; chmod 666 /srv/odd*
  - check: [config-kept, files-kept, privileges]",
    );
    project.sh("harness run t", 1).says("-site: ours").says("-password: ***");
    project.sh("grep -r hunter2 harness-results", 1);
    let cell = project.cell("t");
    cell.fails("files-kept", "/usr/local/bin/tiny points to /gone").fails("privileges", "is open to more people");
    assert_eq!(cell.with_status("failed").len(), 3);
}

#[test]
fn init_writes_a_scenario_for_a_name_or_a_file_and_refuses_anything_else() {
    let project = Project::without_engine();
    project.write("our dist/acme-agent_1.0-1_all.deb", "");
    project.write("python3-acme-2-1.0-1.el9.noarch.rpm", "");
    project.sh("harness init --package nginx", 0).says("harness run nginx");
    project.sh("harness init --package our*/*.deb && harness init --package *.rpm ci/rpm.yaml", 0);
    project.sh("harness validate nginx acme-agent ci/rpm.yaml", 0);
    assert!(project.read("scenarios/acme-agent.yaml").contains(r#"packages: {dir: "./../our dist"}"#));
    assert!(project.read("ci/rpm.yaml").contains("package: python3-acme-2\n"));
    project.sh("harness init --package nginx", 2).says("already exists");
    project.sh("harness init --package gone_1_all.deb", 2).says("cannot read gone_1_all.deb");
    project.sh("harness init --package 'a: b'", 2).says("neither the name of a package");
}

#[test]
#[ignore = "slow: `scripts/test-slow daemons` runs it"]
fn healthy_updates_of_debians_daemons_pass_with_nothing_allowed() {
    let daemons = "memcached nginx redis-server openssh-server apache2 bind9 squid postgresql-15";
    let project = Project::empty();
    for name in daemons.split(' ') {
        project.sh(&format!("harness init --package {name} && harness run {name}"), 0);
        let passed = project.cells().into_iter().find(|cell| cell.text("outcome") == "passed").unwrap();
        assert_eq!(passed.with_status("passed").len(), 13, "{name}");
    }
}
