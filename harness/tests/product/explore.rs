//! `harness explore`, and the steps that trials are made of.

use serde_json::Value;

use crate::project::{Project, RPM_PLATFORM, repository};

const QUICK: &str = "timeouts: {settle: 1s, rest: 300ms}";

/// With the folders `old` and `new`, and the scenario `t` for their packages.
fn courier(flaws: &str, more: &str) -> Project {
    let project = Project::empty();
    project.sh(&format!("bash {:?} . {flaws}", repository().join("fixtures/courier/build.sh")), 0);
    let head = "agent: {package: courier}\npackages: {dir: ../old}\nsources: {new: {dir: ../new}}";
    project.write(
        "scenarios/t.yaml",
        format!("{head}\nmatrix: {{platform: debian-12, path: 1 -> 2@new}}\n{QUICK}\n{more}"),
    );
    project
}

/// Each trial that did not pass, with its outcome.
fn exceptions(project: &Project) -> Vec<String> {
    let cells = project.cells().into_iter().filter(|cell| cell.text("outcome") != "passed");
    cells.map(|cell| format!("{} {}", cell.0["axes"]["trial"].as_str().unwrap(), cell.text("outcome"))).collect()
}

fn findings(project: &Project) -> Vec<Value> {
    project.results()["findings"].as_array().unwrap().clone()
}

#[test]
fn two_files_give_confirmed_findings_by_cause_whose_scenarios_reproduce_them() {
    let project = courier("service-stopped purge", "");
    let line = "harness explore old/courier_1_all.deb new/courier_2_all.deb";
    project
        .sh(&format!("{line} --only service-stopped --only '*masked' --only purge"), 1)
        .says("FINDING purge, confirmed");
    assert_eq!(exceptions(&project), ["service-stopped failed", "service-masked failed", "purge failed"]);
    let found = findings(&project);
    assert_eq!(Vec::from_iter(found.iter().map(|it| it["cells"].as_array().unwrap().len())), [2, 1]);
    assert_eq!(found[0]["gist"], "the postinst script of courier ended with 1: courier does not run");
    assert!(project.read("harness-results/summary.md").contains("### Findings"));
    assert!(project.read("harness-results/findings/purge.yaml").lines().count() <= 13);
    let left = "multi-user.target.wants/courier.service is left behind";
    project.sh("mkdir elsewhere && cd elsewhere && harness run ../harness-results/findings/purge.yaml", 1).says(left);
}

#[test]
fn what_the_old_version_fails_too_is_skipped_and_shared_trials_are_judged_one_by_one() {
    let project = courier(
        "",
        "trials:
  broken: {before: [{run: rm /etc/courier/courier.conf}, {restart: service}]}
  first: {shared: true, after: {run: touch /run/first}}
  second: {shared: true, after: {run: test -e /run/first && test ! -e /usr/share/courier/version}}
  third: {shared: true, after: {run: test ! -e /run/first}}
  typo: {before: {run: no-such-command}}",
    );
    let only = "--only broken --only first --only second --only third --only typo";
    project.sh(&format!("harness explore t {only}"), 3).says("the old version alone cannot live in this circumstance");
    assert_eq!(exceptions(&project), ["broken skipped", "second skipped", "typo error"]);
    assert!(project.cell("trial=first").0["notes"].to_string().contains("3 trials took turns"));
    assert!(findings(&project).is_empty());
}

#[test]
fn a_folder_keeps_its_setgid_bit_on_a_node_that_starts_from_a_snapshot() {
    let project = courier(
        "",
        "setup: {run: install -d -m 2750 -g adm /var/log/shared && touch /var/log/shared/a}
trials:
  writes: {before: {run: echo more >> /var/log/shared/a}, after: {run: sleep 1; test -g /var/log/shared}, no_control: true}",
    );
    project.sh("harness explore t --only writes", 0).says("2 passed");
}

#[test]
fn an_exploration_that_tried_nothing_is_not_green() {
    let project = courier("", "trials: {idle: {before: {run: echo nothing to do; exit 77}}}");
    project.sh("harness explore t --budget 1ms", 3).says("the budget left no time for clean, config-edited");
    project.sh("harness explore t --only idle", 4).says("nothing to do");
    project.sh("harness explore t --only no-such", 2).says("this names no trial");
    project.sh("harness explore t --set path=1", 4).says("no cell has an upgrade");
    project.sh("harness explore old old", 2).says("there is no upgrade");
    project.sh("harness explore old", 2).says("the new release is missing");
    project.sh("harness explore old scenarios", 2).says("holds none");
}

#[test]
fn trials_are_listed_and_dealt_to_shards_without_an_engine() {
    let project = Project::without_engine();
    let list = |flags: &str| {
        project.sh(&format!("harness explore upgrade-matrix debian-12/3006.28..3006.29 --list {flags}"), 0).stdout
    };
    let ids = |text: String| Vec::from_iter(text.lines().map(|line| line.split(' ').next().unwrap().to_owned()));
    let picked = ids(list("--only other-user --only as-fresh")).join("\n");
    insta::assert_snapshot!(picked.replace("upgrade-matrix/debian-12/3006.28..3006.29/", ""), @r"
    pkg.install/trial=clean
    pkg.install/trial=other-user
    pkg.install/trial=as-fresh
    shell/trial=controller.clean
    shell/trial=controller.other-user
    detached/trial=clean
    detached/trial=other-user
    detached/trial=as-fresh
    ");
    let mut dealt = ids(list("--shard 1/2") + &list("--shard 2/2"));
    dealt.sort();
    let mut all = ids(list(""));
    all.sort();
    assert_eq!((dealt, all.len()), (all, 74));
}

#[test]
#[ignore = "slow: `scripts/test-slow trials` runs it"]
fn a_sound_package_passes_every_trial() {
    let project = courier("", "");
    project.sh("harness explore old new --soak 15s", 0).says("24 passed");
    project.sh(
        "harness explore t --only reinstall --shard 2/2 -o b && harness explore t --only reinstall --shard 1/2 -o a",
        0,
    );
    project.sh("harness report a b", 0).says("2 passed");
}

#[test]
#[ignore = "slow: `scripts/test-slow trials` runs it"]
fn each_trial_finds_the_flaw_that_it_is_for() {
    let flaws = "config-edited config-deleted service-stopped unit-override other-user strict-umask state-symlinked \
                 tmp-noexec no-start-policy killed-at-unpack killed-at-configure link-cut housekeeping reboot reinstall \
                 rollback purge as-fresh";
    let project = courier(flaws, "");
    project.sh("harness explore t '!trial=soak' '!trial=restart'", 1);
    for (trial, check, says) in [
        ("config-edited", "config-kept", "courier.conf changed its content"),
        ("config-deleted", "exit-code", "/etc/default/courier: No such file"),
        ("service-stopped", "exit-code", "courier does not run"),
        ("service-disabled", "exit-code", "courier does not run"),
        ("service-masked", "exit-code", "courier does not run"),
        ("unit-override", "step:see that the override applies", "no longer applies"),
        ("other-user", "files-kept", "changed its owner from ops:ops"),
        ("strict-umask", "files-kept", "route changed its mode"),
        ("state-symlinked", "files-kept", "no longer points to"),
        ("tmp-noexec", "exit-code", "/tmp/migrate: Permission denied"),
        ("no-start-policy", "exit-code", "exit status 101"),
        ("killed-at-unpack", "exit-code", "pre-installation script"),
        ("killed-at-configure", "package-db", "courier-data 2 is half-configured"),
        ("disk-full", "exit-code", "pre-installation script"),
        ("link-cut", "files-kept", "route was emptied"),
        ("housekeeping", "step:rotate logs and run periodic jobs", "no tool to tidy with"),
        ("reboot", "service-state", "it is "),
        ("reinstall", "exit-code", "already migrated"),
        ("rollback", "service-state", "it is "),
        ("purge", "step:purge", "is left behind"),
        ("as-fresh", "step:compare with fresh", "courier-admin is a group after a fresh install"),
    ] {
        let cell = project.cell(&format!("trial={trial}"));
        assert_eq!(cell.fails(check, says).0["trial"]["confirmed"], true, "{trial}");
    }
}

#[test]
#[ignore = "slow: `scripts/test-slow trials` runs it"]
fn a_leak_fails_the_soak_and_a_known_failure_can_name_its_trial() {
    let known = "known_failures: {when: {trial: restart}, checks: [service-state, logs], observed: 'it is |crashing|exit-code', reason: r}";
    let project = courier("soak restart", &format!("{known}\nchecks: {{resources: {{allow: log-volume}}}}"));
    project.sh("harness explore t --only soak --only restart --soak 12s", 1);
    assert_eq!(exceptions(&project), ["soak failed", "restart known-failure"]);
    project.cell("trial=soak").fails("step:soak", "descriptors kept growing");
    project.sh("harness run harness-results/findings/soak.yaml", 1).says("descriptors kept growing");
}

#[test]
#[ignore = "slow: `scripts/test-slow trials` runs it"]
fn an_rpm_and_its_controller_are_explored_and_a_hop_that_fails_when_clean_is_not() {
    let project = Project::tiny(&format!("{RPM_PLATFORM}\nmatrix: {{platform: rpm, path: [3.0 -> 3.1, 3.0 -> 3.11]}}"));
    let only = "service-masked killed-at-configure disk-full reboot reinstall rollback purge";
    let only: String = only.split(' ').map(|name| format!(" --only {name}")).collect();
    project.sh(&format!("harness explore t '!3.11/shell' {only}"), 1).says("the hop does not pass on a clean node");
    // The fixture's scriptlets enable a masked unit, and do not stop the service when it is removed.
    let (skipped, red): (Vec<_>, Vec<_>) = exceptions(&project).into_iter().partition(|it| it.ends_with("skipped"));
    let failed = ["service-masked", "purge", "controller.service-masked", "controller.purge", "clean"];
    assert_eq!((red, skipped.len()), (failed.map(|trial| format!("{trial} failed")).into(), 7));
}

#[test]
#[ignore = "slow: `scripts/test-slow trials` runs it"]
fn a_removal_keeps_the_configuration_and_the_agent_can_be_installed_again() {
    let project = courier(
        "",
        "steps:
  - install: 1
  - restart: service
  - upgrade: next
  - packages: remove
  - expect: {package: {name: courier, installed: false}, file: {path: /etc/courier/courier.conf, exists: true}}
  - install: 2@new
  - restart: service",
    );
    project.sh("harness run t", 0);
}
