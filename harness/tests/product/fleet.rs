use std::net::{TcpListener, TcpStream};

use crate::project::Project;

#[test]
fn a_fleet_upgrade_takes_the_controller_first_and_stops_at_the_first_unhealthy_batch() {
    let project = Project::tiny(
        r#"matrix: {platform: debian-12, path: 3.0 -> 3.1, via: detached}
nodes:
  boss: {role: [controller, agent]}
  web: {count: 3}
steps:
  - run: echo 'ExecStartPre=/bin/sh -c "echo PANIC >>/var/log/tiny-agent.log"' | sed '1i[Service]' | install -D /dev/stdin /etc/systemd/system/tiny-agent.service.d/x.conf
    node: web-2
  - upgrade: {batch: 34%}
"#,
    );
    project.sh("harness run t", 1);
    let cell = project.cell("t");
    let at_target = |check: &&serde_json::Value| check["id"] == "running-version" && check["observed"] == "3.1";
    let upgraded: Vec<_> =
        cell.checks().iter().filter(at_target).map(|check| check["node"].as_str().unwrap()).collect();
    assert_eq!(upgraded, ["boss", "web-1", "web-2"]);
    assert_eq!(cell.fails("logs", "PANIC").with_status("failed").len(), 1);
    assert_eq!(cell.0["not_run"], serde_json::json!(["upgrade web-3 to 3.1"]));
}

#[test]
fn a_bootstrap_script_must_really_install_the_version_and_may_put_an_agent_ahead() {
    let project = Project::tiny(
        r#"matrix: {platform: debian-12, path: 3.1, does: [install, show]}
nodes: {controller: {role: controller}}
steps:
  - install: {script: boot.sh, args: "${{ matrix.does }}"}
  - {install: 3.0, node: controller}
  - remote: version
    expect: {equals: 3.1}
"#,
    );
    let script =
        "\u{feff}#!/bin/sh\r\napt-get \"$1\" --yes tiny-agent=$PACKAGE_VERSION tiny-tools >/dev/null || true\r\n";
    project.write("scenarios/boot.sh", script);
    project.sh("harness run t", 1).says("warning: `agent` runs 3.1, ahead of its controller's 3.0");
    assert_eq!(project.outcomes(), ["passed", "failed"]);
    project.cell("does=show").fails("step:install 3.1", "tiny-agent");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn a_sealed_node_installs_the_packages_and_wheels_that_are_served_and_no_others() {
    let project = Project::tiny(
        r#"controller: none
matrix: {platform: debian-12, path: 3.0}
serve: {packages: tree, wheels: [exceptiongroup==1.2.2, own-1.0-py3-none-any.whl], python: 3.10}
steps:
  - run: apt-get install --yes tree && ! apt-get install --yes bc
  - run: ls "$(sed -n 's/^find-links = //p' /etc/pip.conf)"
    expect: {stdout: "exceptiongroup-1.2.2-py3-none-any.whl\nown-1.0-py3-none-any.whl"}
"#,
    );
    project.write("scenarios/own-1.0-py3-none-any.whl", "");
    project.sh("harness run t", 0);
}

#[test]
fn an_open_node_keeps_its_repositories_and_has_a_way_out_a_port_and_a_memory_limit() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let project = Project::tiny(&format!(
        r#"network: open
matrix: {{platform: debian-12, path: 3.0}}
nodes: {{boss: {{role: [controller, agent], ports: "{port}:7070", memory: 256M}}}}
steps:
  - run: cut -f2 /proc/net/route | grep -x 00000000 && grep -rq bookworm /etc/apt/sources.list*
"#
    ));
    project.sh("harness up t", 0);
    // Some engines give a sealed node a default route too, to a gateway that does not exist.
    project.sh(&format!("docker network inspect -f '{{{{.Internal}}}}' {}", project.resources()[1]), 0).says("false");
    assert!(TcpStream::connect(("127.0.0.1", port)).is_ok());
    let inspect = "docker inspect -f '{{.HostConfig.Memory}} {{.HostConfig.PortBindings}}'";
    project.sh(&format!("{inspect} {}", project.resources()[0]), 0).says("268435456 ").says("127.0.0.1");
}
