//! Green means checked: each test here is a way in which a run could exit 0 without having looked.

use crate::project::Project;
use crate::server::Server;

const ALONE: &str = "controller: none\nmatrix: {platform: debian-12, path: 3.0}";

/// A hop by `shell` after which the script `then` runs, for each of these named scripts.
fn hop_and_then(to: &str, scripts: &[(&str, &str)]) -> String {
    let via = |(name, then): &(&str, &str)| {
        format!("\n  - {{name: {name}, run: [sh, -c, '${{{{ upgrade.command }}}} && sleep 1 && {then}']}}")
    };
    format!(
        "controller: none\nmatrix:\n  platform: debian-12\n  path: 3.0 -> {to}\n  via:{}\n",
        scripts.iter().map(via).collect::<String>()
    )
}

#[test]
fn a_log_that_was_rotated_is_followed_and_one_that_lost_lines_has_not_passed() {
    let project = Project::tiny(&hop_and_then(
        "3.1",
        &[
            ("rotated", "cd /var/log && mv tiny-agent.log tiny-agent.log.1"),
            ("moved", "cd /var/log && mkdir new && echo PANIC >>tiny-agent.log && mv tiny-agent.log new/agent"),
            (
                "copied",
                "cd /var/log && echo PANIC >>tiny-agent.log && cp tiny-agent.log tiny-agent.log-1 && : >tiny-agent.log",
            ),
            ("rewritten", "seq 1000 >/var/log/tiny-agent.log"),
            ("vacuumed", "journalctl --rotate && journalctl --vacuum-size=1"),
        ],
    ));
    project.sh("harness run t", 1).says("was removed, replaced or cut short").says("the journal was emptied");
    assert_eq!(project.outcomes(), ["passed", "failed", "failed", "error", "error"]);
}

#[test]
fn the_first_line_that_a_service_writes_to_the_journal_in_a_hop_counts_and_its_last_line_before_does_not() {
    let project = Project::tiny(
        r#"controller: none
matrix:
  platform: debian-12
  path: 3.0 -> 3.1
  panics: [before, during]
  via: {name: own, run: [sh, -c, '/root/say during && ${{ upgrade.command }}']}
setup:
  - write:
      path: /root/say
      mode: 755
      content: |
        #!/bin/sh
        [ "$1" = ${{ matrix.panics }} ] || exec logger nothing to do with the agent
        printf 'MESSAGE=PANIC %s\nOBJECT_SYSTEMD_UNIT=tiny-agent.service\n' "$1" | logger --journald
  - run: sleep 1 && /root/say before"#,
    );
    project.sh("harness run t", 1);
    assert_eq!(project.outcomes(), ["passed", "failed"]);
    project.cell("during").fails("logs", "PANIC during");
}

#[test]
fn a_log_that_never_exists_has_not_passed_and_a_script_with_crlf_is_named() {
    let project = Project::tiny("");
    project.write(
        "own.yaml",
        "extends: scenarios/tiny/agent.yaml\nagent: {logs: [/var/log/tiny-agent.log, /var/log/typo.log]}",
    );
    project.write("t.yaml", format!("agent: own.yaml\npackages: source\n{ALONE}"));
    project.sh("harness run t.yaml", 3).says("the log /var/log/typo.log does not exist");
    project.write("saved.sh", "#!/bin/sh\r\ntrue\r\n");
    project.sh("echo '\nfiles: saved.sh' >>own.yaml && harness run t.yaml", 2).says("saved.sh: it has CRLF line ends");
}

#[test]
fn a_known_failure_hides_no_new_problem_and_a_race_closes_no_gate() {
    let known = "known_failures: {checks: logs, observed: out of tea, intermittent: true, reason: r}";
    let project =
        Project::tiny(&(hop_and_then("3.14", &[("both", "echo PANIC: no cups >>/var/log/tiny-agent.log")]) + known));
    project.sh("harness run t", 1).says("observed:  PANIC: no cups; out of tea");
    let problems = project.cell("t").checks().iter().find(|check| check["id"] == "logs").unwrap()["problems"].clone();
    assert!(problems[0]["known"].is_null() && problems[1]["known"] == true && problems[1]["kind"] == "crash");

    let fleet = "controller: none\nmatrix: {platform: debian-12, path: 3.0 -> 3.14, via: shell}\nnodes: {web: {count: 2}}\nsteps: {upgrade: {batch: 1}}\nverify: {run: 'true'}";
    let project = Project::tiny(&format!("{fleet}\n{known}"));
    project.sh("harness run t", 0).says("green, 1 of 1 cell ran");
    project
        .sh("sed -i 's/intermittent: true, //' scenarios/t.yaml && harness run t", 0)
        .says("not run:   2 steps: ")
        .says("green, but 2 steps not run");
}

#[test]
fn an_error_keeps_the_verdicts_that_its_hop_had_reached() {
    let project = Project::tiny(
        r#"matrix: {platform: debian-12, path: 3.0}
nodes: {boss: {role: controller, version: 3.0}, web: {}}
steps:
  - node: boss
    upgrade: {to: 3.1, via: {name: v, run: [sh, -c, "${{ upgrade.command }} && echo >>/usr/bin/tiny-session && rm /usr/bin/jq"]}}"#,
    );
    project.sh("harness run t", 1).says("the controller's channel gave 0 replies");
    project.cell("t").fails("package-files", "tiny-session has other content");
}

#[test]
fn a_check_step_sees_a_library_that_a_script_replaced_and_sessions_survive_that_unseen() {
    let project = Project::tiny(&format!(
        "{ALONE}
steps:
  - run: cd /lib/*-linux-gnu && cp -a libtinfo.so.6.* /root/new && mv /root/new libtinfo.so.6.*
  - check: all
verify: {{name: last, run: 'false'}}"
    ));
    project.sh("harness run t", 1).says("stayed on one version of the agent");
    let cell = project.cell("t");
    assert_eq!(cell.fails("stale-processes", "libtinfo").with_status("failed"), ["stale-processes", "step:last"]);
    assert!(!cell.0["checks"].to_string().contains("harness-session"));
}

#[test]
fn a_cell_without_a_controller_starts_at_most_six_commands_through_the_engine() {
    let project = Project::tiny("controller: none\nmatrix: {platform: debian-12, path: 3.0 -> 3.1, via: shell}");
    let log = project.sh("HARNESS_LOG=harness=debug harness run t --no-snapshots", 0).text;
    let execs = log.lines().filter(|line| line.contains("docker exec") && line.ends_with("-agent\"")).count();
    assert!((1..=6).contains(&execs), "{execs}");
    assert!(
        log.contains(r#"cell{id="t/debian-12/3.0..3.1/shell"}:step{name="upgrade to 3.1"}:node{name="agent"}"#),
        "{log}"
    );
}

#[test]
fn a_platform_that_was_not_tested_is_green_only_by_permission() {
    let project = Project::tiny("controller: none\nmatrix: {platform: [debian-12, windows-2022], path: 3.0}");
    project.sh("harness run t", 3).says("1 cell on windows-2022 did not run");
    project.sh("harness report", 3).says("incomplete, 1 of 2 cells skipped");
    project.sh("echo '\noptional: windows-*' >>scenarios/t.yaml && harness run t windows --require windows", 3);
    let ran = project.sh("harness run t", 0);
    assert!(
        ran.stdout.trim_end().ends_with("green, but 1 of 2 cells skipped, and no upgrade tested"),
        "{}",
        ran.stdout
    );
    assert!(project.read("harness-results/summary.md").starts_with("## t: green, but 1 of 2 cells skipped"));
}

#[test]
fn an_image_that_a_registry_lacks_and_a_script_that_exits_3_are_errors() {
    let project = Project::empty();
    project.write("site/v2/index.html", "{}");
    let registry = Server::start(|port| {
        let mut command = project.program("python3");
        command.args(["-m", "http.server", "--directory", "site", "--bind", "127.0.0.1", &port.to_string()]);
        command
    });
    project.write("scenarios/three.sh", "exit 3");
    project.write_tiny(&format!(
        "controller: none
platforms: {{typo: {{packages: deb, image: '{}/debain:12'}}, broken: {{base: debian-12, prepare: three.sh}}}}
matrix: {{platform: [typo, broken], path: 3.0}}",
        registry.address
    ));
    project.sh("harness run t --allow-skipped", 3).says("2 error");
}

#[test]
fn a_damaged_package_in_the_cache_is_built_again_and_never_blamed_on_the_agent() {
    let project = Project::tiny(ALONE);
    project.sh("cp -rL scenarios/tiny/recipe own && echo \"echo '$PWD' >out/notes.txt\" >>own/build.sh", 0);
    let run = "harness run t --packages '{recipe: own}'";
    let entry = r#"entry=$(dirname "$(grep -lF "$PWD" "${HARNESS_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/harness}"/entries/built-3.0-*/manifest.json)")"#;
    project.sh(&format!("{run} && {entry} && truncate --size=-600 \"$entry\"/tiny-agent_*.deb"), 0);
    project.sh(&format!("{run} --offline"), 3).says("not whole in the cache");
    project.sh(run, 0).says("is damaged, and is made again");
}

#[test]
fn a_flag_or_filter_that_nothing_heeds_is_refused() {
    let project = Project::without_engine();
    for flags in [
        "--source 'rc={dir: .}'",
        "--pin latest=3006.29",
        "--host rokcy-9=lab",
        "--box macos-14=x",
        "debian rocyk",
        "--set path=3006.29 --set via=shell",
    ] {
        let text = project.sh(&format!("harness list upgrade-matrix {flags}"), 2).text;
        assert!(
            ["makes use of this", "picks no cell", "no upgrade would"].iter().any(|part| text.contains(part)),
            "{text}"
        );
    }
}
