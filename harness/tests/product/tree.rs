//! The key and the check `tree`.

use crate::project::{Cell, Project, repository};

/// What the check found, each problem by its text.
fn problems(cell: &Cell) -> Vec<&str> {
    let of_tree = cell.checks().iter().filter(|check| check["id"] == "tree");
    of_tree.flat_map(|check| check["problems"].as_array()).flatten().map(|it| it["text"].as_str().unwrap()).collect()
}

#[test]
fn a_tree_is_applied_on_each_version_and_fails_where_it_uses_what_is_gone_or_a_state_stops_working() {
    let project = Project::tiny("tree: tree\nmatrix: {platform: debian-12, from: 3.0, to: [3.1, 3.13]}");
    project.write("scenarios/tree/all/latent.sh", "true\nfalse && . /usr/lib/tiny/modules/disk.sh\n");
    project.write("scenarios/tree/all/picky.sh", "! dpkg-query --show tiny-agent | grep -q 3.13 || echo cannot work");
    project.sh("harness run t", 1).says("passed on 3.0 (2 states), passed on 3.1 (2 states)");
    let broken = project.cell("3.13");
    assert_eq!(
        problems(&broken),
        [
            "scenarios/tree/all/latent.sh:2: disk (modules) is gone in 3.13",
            "`picky` (script) in scenarios/tree/all/picky.sh fails: cannot work"
        ]
    );
    for report in ["results.json", "junit.xml", "report.html"] {
        let text = project.read(&format!("harness-results/{report}"));
        assert!(text.contains("passed on 3.0 (2 states), fails on 3.13"), "{report}");
    }
}

#[test]
fn a_tree_that_fails_on_the_old_version_is_red_and_still_compared_and_an_apply_step_gets_only_a_dry_run() {
    let project =
        Project::tiny("controller: none\ntree: tree\nmatrix: {platform: debian-12, path: 3.0 -> 3.1, via: shell}");
    project.write("scenarios/tree/all/never.sh", "echo cannot");
    project.sh("harness run t", 1).says("fails on 3.0, no worse on 3.1 (1 state, 1 failing)");

    let project = Project::tiny(
        r#"matrix: {platform: debian-12, path: 3.0 -> 3.1}
setup:
  - apply: {tree: {file: count.sh, as: all/count.sh}, pillar: {data: {mode: 0640, on: yes}}}
verify:
  - {run: wc -l </root/count; ls /var/lib/harness, expect: {stdout: {matches: '\A1\n', absent: inspected}}}
  - {run: cat /srv/data/data.yaml /srv/data/index, node: controller, expect: {stdout: "{mode: 0640, on: yes}\ndata.yaml"}}
"#,
    );
    project.write("scenarios/count.sh", "echo >>/root/count");
    project.sh("harness run t", 0).says("passed on 3.1 (1 state, a dry run)");
}

#[test]
fn a_tree_that_could_not_be_looked_at_or_a_file_without_a_place_is_refused() {
    let project = Project::without_engine();
    project.write("a.sls", "");
    for (body, said) in [
        ("agent: {extends: salt, apply: {inspect: }}\ntree: .", "cannot inspect a tree"),
        ("agent: salt\ntree: {tree: [., a.sls]}", "add `as: PATH`"),
        ("agent: salt\ntree: {tree: ., pillar: [., a.sls]}", "add `as: PATH`"),
        ("agent: salt\ntree: {tree: {folder: ., as: ../etc}}", "a path inside the tree"),
        ("agent: salt\ntree: {tree: {folder: ., file: a.sls}}", "takes one of"),
        ("agent: salt\ntree: {tree: ., pillar: {file: none.sls}}", "cannot read"),
    ] {
        project.write("t.yaml", format!("{body}\nmatrix: {{platform: debian-12, path: 3006.28 -> 3006.29}}"));
        project.sh("harness validate t.yaml", 2).says(said);
    }
}

fn with_fixture(name: &str, scenario: &str) -> Project {
    let project = Project::empty();
    project.sh(&format!("cp -r '{}'/fixtures/{name}/* .", repository().display()), 0);
    project.write("t.yaml", scenario);
    project
}

fn salt(path: &str) -> Project {
    let head = "agent: salt\npackages: source\ntree: {tree: salt, pillar: pillar}";
    with_fixture("latent", &format!("{head}\nmatrix: {{platform: debian-12, path: {path}, via: detached}}\n"))
}

#[test]
fn a_real_salt_finds_the_uses_of_a_tree_and_passes_it_on_a_patch_release() {
    let project = salt("3006.28 -> 3006.29");
    project.sh("harness run t.yaml", 0).says("passed on 3006.28 (4 states), passed on 3006.29 (4 states)");
    project.sh("grep -E '11 files, [1-9][0-9] uses' harness-results/results.json", 0);
    project.sh("grep -r tangerine harness-results", 1);
}

#[test]
#[ignore = "slow: `scripts/test-slow tree` runs it"]
fn salt_3008_is_told_every_use_of_what_it_lost_and_the_state_that_would_write_asterisks() {
    let project = salt("3006.29 -> 3008.1");
    let settings = "controller: {config: {schedule: {keys: {function: vault.show_policies, days: 9, enabled: false}}}}";
    project.write("t.yaml", project.read("t.yaml") + settings);
    project
        .sh("harness run t.yaml", 1)
        .says("passed on 3006.29 (4 states), fails on 3008.1")
        .says("or for the version (1): salt/site.sls:21: memcached.managed")
        .says("apache_site will be removed in 3009");
    let cell = project.cell("t");
    let places: Vec<_> = problems(&cell).iter().map(|text| text.split(" (").next().unwrap()).collect();
    assert_eq!(
        places[..11],
        [
            "salt/_modules/site.py:7: vault.read_secret",
            "salt/files/db.conf:2: consul.status_leader",
            "salt/reactor/start.sls:2: helm.upgrade",
            "salt/ruby.sls:1: rbenv.is_installed",
            "salt/site.sls:4: mysql_database.present",
            "salt/site.sls:7: zfs.filesystem_present",
            "salt/site.sls:10: zpool.exists",
            "salt/site.sls:29: freezer.freeze",
            "salt/sites.sls:4: apache_site.disabled",
            "salt/sites.sls:6: apache_module.disabled",
            "pillar/settings.sls:5: haproxy",
        ]
    );
    assert!(places[11].contains("/master.d/") && places[11].ends_with("vault.show_policies"), "{places:?}");
    assert_eq!(places[12..], ["`/etc/settings.json`"]);
    cell.fails("tree", "in salt/settings.sls:1 would change")
        .fails("tree", "use the extension saltext-mysql")
        .fails("tree", "**********");
    assert_eq!(cell.with_status("failed"), ["tree"]);
    project.sh("grep -r tangerine harness-results", 1);
}

#[test]
#[ignore = "slow: `scripts/test-slow tree` runs it"]
fn puppet_8_is_told_every_use_of_a_legacy_fact() {
    let scenario = "agent: puppet\npackages: debian\ncontroller: none\ntree: environment";
    let project = with_fixture(
        "latent",
        &format!("{scenario}\nmatrix: {{platform: debian-12, from: 7.23.0-1, to: [7.23.x, 8.10.x], via: shell}}"),
    );
    project.sh("harness run t.yaml", 1);
    assert_eq!(project.cell("..7.23").text("outcome"), "passed");
    let cell = project.cell("..8.10");
    let places: Vec<_> = problems(&cell).iter().map(|text| text.split(" (").next().unwrap()).collect();
    assert_eq!(
        places,
        [
            "environment/hiera.yaml:4: operatingsystem",
            "environment/manifests/site.pp:2: osfamily",
            "environment/modules/web/manifests/init.pp:3: processorcount",
            "environment/modules/web/manifests/init.pp:4: architecture",
            "environment/modules/web/templates/motd.epp:1: operatingsystemrelease",
            "environment/modules/web/templates/motd.erb:2: hardwaremodel",
        ]
    );
    cell.fails("tree", "use $facts['os']['family']");
}
