//! Steps that run on the harness's own machine.

use crate::project::Project;

const FLEET: &str = "controller: none\nmatrix: {platform: debian-12, path: 3.0}\nnodes: {web: {count: 2}}";

#[test]
fn a_step_runs_on_the_host_only_with_its_flag_and_then_once_beside_its_scenario() {
    let project = Project::tiny(&format!(
        r#"{FLEET}
verify:
  - on_host: |
      echo "$HARNESS_NODES" >>ran
      docker exec "${{HARNESS_NODE_WEB_2#docker://}}" systemctl is-active tiny-agent
    expect: {{stdout: active}}
  - {{name: fails, on_host: "echo 1 failed; exit 3"}}
  - {{name: hangs, on_host: "sleep 600 & echo $! >pid; wait", timeout: 1s}}
"#
    ));
    project.sh("harness run t", 3).says("add --allow-host-steps");
    assert!(!project.path("scenarios/ran").exists());
    project.sh("harness run t --allow-host-steps", 1);
    let (cell, ran) = (project.cell("t"), project.read("scenarios/ran"));
    assert_eq!((ran.lines().count(), ran.matches("docker://").count()), (1, 2));
    cell.fails("step:fails", "1 failed").fails("step:hangs", "timed out");
    assert_eq!(cell.with_status("failed").len(), 2);
    assert!(!cell.text("rerun").contains("--allow"));
    project.sh("grep -s 'State:.S' /proc/$(cat scenarios/pid)/status || exit 1", 1);
}

#[test]
#[ignore = "slow: `scripts/test-slow tree` runs it"]
fn the_real_testinfra_reaches_each_node_and_its_failure_is_the_cells() {
    let step = r#"on_host: '"$PYTEST" --hosts="$HARNESS_NODES" -k ${{ matrix.test }} ../test_node.py'"#;
    let project = Project::tiny(&format!(
        "{}\nverify:\n  - name: testinfra\n    {step}",
        FLEET.replace("3.0", "3.0, test: [runs, lacks]")
    ));
    project.write(
        "test_node.py",
        "def test_runs(host):\n    assert host.service('tiny-agent').is_running\n\n\
         def test_lacks(host):\n    assert host.package('nginx').is_installed\n",
    );
    project.sh("harness run t --allow-host-steps", 1);
    assert_eq!(project.cell("runs").text("outcome"), "passed");
    project.sh("grep -r '2 passed' harness-results/logs/*runs*", 0);
    project.cell("lacks").fails("step:testinfra", "2 failed");
}
