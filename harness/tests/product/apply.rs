//! In the fixture's trees, a script is a state: it has changed something if it prints anything.

use crate::project::Project;

const ONCE: &str = "[ -e /root/once ] || { touch /root/once; echo made; }";
const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm t";

#[test]
fn a_tree_converges_from_scratch_and_from_the_previous_revision_with_its_roots_in_order() {
    let project = Project::tiny(
        r#"matrix: {platform: debian-12, path: 3.0, start: [scratch, previous]}
nodes:
  boss: {role: [controller, agent]}
  web: {id: web.example, grains: {tier: 3.10}}
steps:
  - apply: {tree: [local, tree], previous: HEAD, start: "${{ matrix.start }}", idempotent: true}
    node: web
    expect:
      changes: [new]
      file: [{path: /root/new, content: local}, {path: /etc/tiny/grains.yaml, content: "tier: '3.10'"}]
  - run: "[ -e /root/old ] && echo previous || echo scratch"
    node: web
    expect: {stdout: "${{ matrix.start }}"}
  - run: test ! -e /srv/tiny/web.example/old.sh
    node: boss
"#,
    );
    let state = |text: &str| format!("[ -e /root/new ] || echo {text} | tee /root/new");
    project.write("scenarios/tree/web.example/old.sh", "touch /root/old");
    project.write("scenarios/local/README", "");
    project.sh(&format!("git init -q && {COMMIT} && rm scenarios/tree/web.example/old.sh"), 0);
    project.write("scenarios/tree/web.example/new.sh", state("tree"));
    project.write("scenarios/local/web.example/new.sh", state("local"));
    project.write("scenarios/tree/other/never.sh", "echo cannot");
    project.sh("harness run t", 0);

    let applied = &project.cell("start=previous").0["applied"];
    let files: Vec<_> =
        applied.as_array().unwrap().iter().map(|run| run["states"][0]["file"].as_str().unwrap()).collect();
    let new = "scenarios/local/web.example/new.sh";
    assert_eq!(files, ["HEAD:scenarios/tree/web.example/old.sh", new, new]);
}

#[test]
fn a_state_that_fails_or_never_settles_and_a_tree_that_does_not_parse_each_name_their_file() {
    let project = Project::tiny(
        r#"controller: none
matrix: {platform: debian-12, path: 3.0, tree: [fails, restless, garbled, empty]}
steps:
  - apply: {tree: [common, "${{ matrix.tree }}"], masterless: true, idempotent: true}
  - run: "true"
"#,
    );
    project.write("scenarios/common/README", "");
    project.write("scenarios/empty/README", "");
    project.write("scenarios/fails/all/disk.sh", "echo cannot mount; exit 0");
    project.write("scenarios/restless/all/clock.sh", "date");
    project.write("scenarios/restless/all/once.sh", ONCE);
    project.write("scenarios/garbled/all/typo.sh", "true\nfi\n");
    project.sh("harness run t", 1).says("scenarios/t.yaml:6");

    let fails = project.cell("fails");
    fails.fails("step:apply", "`disk` (script) in scenarios/fails/all/disk.sh failed: cannot mount");
    assert_eq!(fails.0["not_run"], serde_json::json!(["run true"]));
    let restless = project.cell("restless");
    restless.fails("step:apply", "`clock` (script) in scenarios/restless/all/clock.sh changed again");
    assert_eq!(restless.with_status("failed").len(), 1);
    project.cell("garbled").fails("step:apply", "scenarios/garbled/all/typo.sh:2: ");
    project.cell("empty").fails("step:apply", "nothing was applied");
}

#[test]
fn a_tree_that_stops_its_own_controller_once_it_has_run_is_not_green() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: 3.0}\ntimeouts: {settle: 4s}\nnodes: {boss: {role: [agent, controller]}}\nsteps: {apply: tree}",
    );
    project.write(
        "scenarios/tree/all/stop.sh",
        "systemd-run sh -c 'while pgrep -f appl[y].sh; do sleep 0.1; done; systemctl stop tiny-controller'",
    );
    project.sh("harness run t", 1);
    project.cell("t").fails("step:apply", "its service is inactive");
}

#[test]
fn a_folder_or_revision_that_does_not_exist_is_a_mistake() {
    let project =
        Project::tiny("matrix: {platform: debian-12, path: 3.0}\nsteps:\n- apply: {tree: tree, previous: origin/main}");
    project.write("scenarios/tree/all/once.sh", ONCE);
    project.sh(&format!("git init -q && {COMMIT}"), 0);
    project.sh("harness validate t", 2).says("has no revision `origin/main`").says("t.yaml:5");
    project.sh("harness run t", 2).says("has no revision `origin/main`");
    project.sh("git update-ref refs/remotes/origin/main HEAD && harness validate t", 0);
    project.sh("rm -r scenarios/tree && harness validate t", 2).says("no such folder");
}
