use serde_json::json;

use crate::project::{Project, verdicts};

const CACHED: &str = r#"controller: none
matrix: {platform: debian-12, path: 3.0}
setup:
  - copy: {from: input, to: /root/input}
  - {name: cached, run: "cat /root/input /proc/sys/kernel/random/uuid >/usr/lib/tiny/made", cache: true}
steps:
  - {name: look, run: cat /usr/lib/tiny/made /var/lib/tiny/key /etc/tiny/agent.d/harness.yaml; false}
"#;

#[test]
fn a_snapshot_stands_in_for_its_steps_has_no_keys_to_share_and_never_serves_a_changed_input() {
    let project = Project::tiny(CACHED);
    // The input, a value that is new each time the step really runs, the key, the controller and the id.
    let look = |flags: &str| {
        project.sh(&format!("harness run t {flags}"), 1);
        let cell = project.cell("t");
        assert_eq!(cell.with_status("passed"), ["step:cached"]);
        cell.checks()[1]["evidence"].as_array().unwrap().clone()
    };
    let input = project.path("").display().to_string();
    project.write("scenarios/input", format!("{input}\n"));
    let (first, second, anew) = (look(""), look(""), look("--no-snapshots"));
    assert_eq!((&first[..2], &second[4]), (&second[..2], &json!("id: agent")));
    assert!(first[2] != second[2] && first[1] != anew[1]);
    project.write("scenarios/input", format!("{input} changed\n"));
    assert_eq!(look("")[0], format!("{input} changed"));
}

fn verdicts_are_the_same(targets: &str, ways: &[&str]) {
    let project = Project::tiny(&format!("controller: 3.1\nmatrix: {{platform: debian-12, from: 3.0, to: {targets}}}"));
    project.sh("harness run t", 1);
    let usual = verdicts(&project.results());
    assert!(project.cell("..3.1/").0["phases"].to_string().contains("upgrade to 3.1: installer"));
    for flags in ways {
        project.sh(&format!("harness run t {flags}"), 1);
        assert_eq!(verdicts(&project.results()), usual, "{flags}");
    }
}

#[test]
fn a_healthy_and_a_stale_release_have_the_same_verdicts_alone_and_without_snapshots() {
    verdicts_are_the_same("[3.1, 3.10]", &["--no-snapshots --jobs 1"]);
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn every_release_has_the_same_verdicts_alone_and_without_snapshots() {
    verdicts_are_the_same("'<=3.15'", &["--no-snapshots", "--jobs 1"]);
}

#[test]
fn a_run_trims_the_cache_to_its_limit() {
    let project = Project::tiny("matrix: {platform: windows-2022, path: 3.0}").env("HARNESS_CACHE_DIR", "cache");
    project.write("cache/entries/old/x.deb", vec![1; 65 << 20]);
    project.sh("harness run t; test -e cache/entries/old", 0);
    project.sh("HARNESS_CACHE_LIMIT=lots harness run t", 2).says("HARNESS_CACHE_LIMIT");
    project.sh("HARNESS_CACHE_LIMIT=64M harness run t; test ! -e cache/entries/old", 0);
}
