//! What a bug report needs: expectations, pasted files, the reporter's settings, and a fix to prove.

use crate::project::Project;

const HOP: &str = "matrix: {platform: debian-12, path: 3.0 -> 3.14, via: shell}\nchecks: {logs: false}";

#[test]
fn each_comparison_fails_where_it_does_not_hold_and_passes_where_it_does() {
    let project = Project::tiny(&format!(
        "{HOP}
verify:
  - {{name: changed, remote: version, expect: {{as_before: true}}}}
  - {{name: same, run: cat /etc/os-release, expect: {{as_before: true}}}}
  - {{name: differs, remote: version, expect: {{not: {{as_before: true}}}}}}
  - {{name: many, run: echo 50, expect: {{below: 50}}}}
  - {{name: few, run: echo 50, expect: {{above: 50}}}}
  - {{name: between, run: echo 50, expect: {{above: 49.5, below: 51}}}}
  - {{name: words, run: echo none, expect: {{not: {{above: 3}}}}}}
  - {{name: succeeds, run: 'true', expect: {{exit: {{not: 0}}}}}}
  - {{name: fails, run: exit 7, expect: {{exit: {{not: 0}}}}}}
  - {{name: panic, expect: {{log: {{absent: PANIC}}}}}}
  - {{name: unsaid, expect: {{log: {{contains: out of coffee}}}}}}
  - {{name: said, expect: {{log: {{contains: out of tea, absent: out of coffee}}}}}}"
    ));
    project.sh("harness run t", 1);
    let cell = project.cell("3.14");
    let failed = ["changed", "many", "few", "words", "succeeds", "panic", "unsaid"].map(|name| format!("step:{name}"));
    assert_eq!(cell.with_status("failed"), failed);
    cell.fails("step:changed", "3.14").fails("step:panic", "PANIC in the scheduler");
    assert!(cell.checks().iter().any(|check| check["expected"] == "the result is as before the hop: 3.0"));
    cell.fails("step:words", "number");
}

#[test]
fn a_comparison_that_could_see_nothing_is_refused() {
    let refused = |body: &str, says: &str| {
        let project = Project::without_engine();
        project.write_tiny(body);
        project.sh("harness list t", 2).says(says);
    };
    let install = "matrix: {platform: debian-12, path: 3.0}";
    refused(&format!("{install}\nverify: {{run: id, expect: {{as_before: true}}}}"), "before");
    refused(&format!("{HOP}\nverify: {{run: id, expect: {{as_before: false}}}}"), "would test nothing");
    refused(&format!("{HOP}\nverify: {{run: id, expect: {{below: many}}}}"), "number");
    refused(&format!("{HOP}\nverify: {{run: id, expect: {{not: {{}}}}}}"), "this tests nothing");
    refused(&format!("{HOP}\nverify: {{run: id, expect: {{exit: {{not: bad}}}}}}"), "an exit code is a whole number");
    refused(&format!("{HOP}\nverify: {{expect: {{log: {{below: 3}}}}}}"), "a log is searched for a text");
}

#[test]
fn a_reporters_settings_and_host_name_reach_the_node_and_their_controller_does_not() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: 3.0}
nodes: {agent: {config: theirs.conf, hostname: web01.example.com}}
verify:
  - {run: uname -n, expect: {equals: web01.example.com}}
  - {run: cat /etc/tiny/agent.d/harness.yaml, expect: {contains: teapot, absent: their-host}}",
    );
    project.write("scenarios/theirs.conf", "# As it was pasted.\r\ncontroller: their-host\r\nvessel: teapot\r\n");
    project.sh("harness run t", 0);
}

#[test]
fn a_known_failure_excuses_nothing_after_its_last_day_and_is_warned_of_a_week_ahead() {
    let run = |days: i32, code: i32| {
        let until =
            jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date() + jiff::Span::new().days(days);
        let project = Project::tiny(&format!(
            "controller: none\nmatrix: {{platform: debian-12, path: 3.0}}\nverify: {{name: a, run: exit 3}}
known_failures: {{checks: 'step:a', observed: exit 3, reason: r, until: {until}}}"
        ));
        project.sh("harness run t", code)
    };
    run(3, 0).says("excuses nothing after");
    run(-2, 1).says("ran out on");
}

#[test]
fn a_pasted_report_gives_a_scenario_and_none_of_its_text() {
    let project = Project::without_engine();
    let report = "It broke. $(touch ran)\n```\nSalt Version:\n  Salt: 3006.27\n\nSystem Versions:\n  dist: linuxmint 21.3 `id`\n```";
    project.write("issue.md", report);
    project.sh("harness init --from-report issue.md", 0).says("The nearest platform is ubuntu-22.04.");
    project.sh("harness list bug", 0).says("bug/ubuntu-22.04/3006.26..3006.27/detached");
    assert!(!project.path("ran").exists() && !project.read("scenarios/bug.yaml").contains(['`', '$']));
    project.sh("echo It broke. >short.md && harness init other --from-report short.md", 2).says("versions-report");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn a_fix_is_proven_only_if_the_release_fails_and_the_working_tree_passes() {
    let wants = |module: &str| {
        let verify = format!("verify: {{remote: modules, expect: {{contains: {module}}}}}");
        let project =
            Project::tiny(&format!("matrix: {{platform: debian-12, path: 3.0 -> 3.1, via: shell}}\n{verify}"));
        project.sh("git init -q tree && touch tree/kettle.sh", 0);
        project
    };
    wants("kettle").sh("harness prove t --checkout tree", 0).says("The fix is proven");
    wants("teapot").sh("harness prove t --checkout tree", 1).says("the working tree fails");
    wants("clock").sh("harness prove t --checkout tree", 1).says("3.1 does not fail");
}
