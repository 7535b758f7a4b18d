//! The backends ssh and local. A container is the machine that is lent.

use std::net::TcpListener;

use crate::project::{Project, repository};

const HOP: &str = "matrix: {platform: debian-12, path: 3.0 -> 3.1}";
const RESET: &str = "--reset 'systemctl stop tiny-agent; apt-get purge --yes tiny-agent tiny-tools'";

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn an_ssh_host_must_be_the_right_one_is_reset_only_on_request_and_outlives_its_cells() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let lender = Project::tiny(&format!(
        r#"controller: none
network: open
platforms: {{lent: {{base: debian-12, prepare: "{}"}}}}
matrix: {{platform: lent, path: 3.0}}
nodes: {{lent: {{ports: "{port}:22"}}}}
steps: {{copy: {{from: ../key.pub, to: /home/admin/.ssh/authorized_keys}}}}"#,
        repository().join("fixtures/machines/sshd.sh").display()
    ));
    lender.sh("ssh-keygen -qN '' -t ed25519 -f key && harness up t", 0);
    let borrower = |host_key: &str, body: &str| {
        let (key, host_key) = (lender.path("key"), host_key.trim());
        let host =
            format!("{{address: 'admin@127.0.0.1:{port}', identity: '{}', host_key: {host_key}}}", key.display());
        Project::tiny(&format!("backend: ssh\nhosts: {{default: {host}}}\n{body}"))
    };
    let host_key = lender.sh("harness exec -- cat /etc/ssh/ssh_host_ed25519_key.pub", 0).stdout;
    let installed = || lender.sh("harness exec -- dpkg-query --show tiny-agent", 0);

    borrower(&lender.read("key.pub"), HOP).sh(&format!("harness run t {RESET}"), 3).says("Host key verification");
    borrower(&host_key, &HOP.replace("debian-12", "debian-13"))
        .sh(&format!("harness run t {RESET}"), 3)
        .says("it runs debian 12, and debian-13 is debian 13");
    let project = borrower(&host_key, "matrix: {platform: debian-12, path: [3.0 -> 3.1, 3.0 -> 3.5]}");
    project.sh("harness run t 3.1", 3).says("it already has the package tiny-agent 3.0-1");
    project.sh("harness run t 3.1 --reset true", 3).says("after `reset` it still has");
    installed().says("3.0-1");

    project.sh(&format!("harness run t {RESET}"), 1).says("wait until another cell is done with");
    assert_eq!(project.outcomes(), ["passed", "failed"]);
    assert_eq!(project.cell("3.5").with_status("failed"), ["package-files"]);
    assert_eq!(project.leftovers(), [""; 0]);
    installed();
    lender
        .sh(
            "harness exec -- ls /var/lib/harness /etc/apt/sources.list.d/harness.list /etc/tiny/agent.d/harness.yaml",
            2,
        )
        .says("cannot access '/var/lib/harness'");

    // The lent machine greets each login.
    let reach = r#"verify:
  on_host: ssh -F "$HARNESS_SSH_CONFIG" "$HARNESS_NODES" whoami
  expect: {stdout: "welcome\nadmin"}"#;
    borrower(&host_key, &format!("{HOP}\n{reach}")).sh(&format!("harness run t --allow-host-steps {RESET}"), 0);

    let steps = "setup:\n- write: {path: /etc/issue, content: '${{ secrets.TOKEN }}'}\n- write: {path: /srv/new, content: '${{ secrets.TOKEN }}'}";
    borrower(&host_key, &format!("{HOP}\n{steps}")).env("TOKEN", "s3cr3t").sh(&format!("harness run t {RESET}"), 0);
    lender.sh("harness exec -- sh -c 'grep Debian /etc/issue && ! grep -rs s3cr3t /etc /srv /var/lib /run'", 0);

    let project = borrower(&host_key, &format!("{HOP}\nsetup: {{run: sleep 280}}"));
    let mut run = project.start_until(&format!("exec harness run t {RESET}"), "run sleep");
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(project.leftovers().iter().any(|line| line.starts_with("/proc")), "its relay runs");
    project.sh("harness clean", 0);
    assert_eq!(project.leftovers(), [""; 0]);
    installed();
}

/// Debian 13, so that a binary built on this host runs there.
#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn the_local_machine_is_changed_only_with_its_flag() {
    let project = Project::tiny("matrix: {platform: debian-13, path: 3.0 -> 3.1, via: detached}");
    project.sh("harness run t --backend local", 3).says("add --allow-local");
    project.sh("harness up t --no-snapshots", 0);
    let image = project.sh(&format!("docker inspect -f '{{{{.Image}}}}' {}", project.resources()[0]), 0).stdout;
    let run = project.results()["run"].as_str().unwrap().to_owned();
    let runner = format!(
        r#"set -e
cache=${{HARNESS_CACHE_DIR:-${{XDG_CACHE_HOME:-$HOME/.cache}}/harness}}
socket=${{DOCKER_HOST:-/var/run/docker.sock}}
runner=$(docker run --detach --label harness.run={run} --network none --cap-add SYS_ADMIN --cap-add SYS_PTRACE \
    --security-opt apparmor=unconfined --cgroupns private --tmpfs /run --tmpfs /run/lock --tmpfs /tmp --env container=docker \
    --volume "${{socket#unix://}}:/docker.sock" --volume "$cache:$cache" --volume "{tiny}:/job/tiny:ro" \
    --volume "{tiny}/../windows:/job/windows:ro" \
    --volume "$(command -v docker):/usr/bin/docker:ro" --volume "$(command -v harness):/usr/bin/harness:ro" \
    --volume "$PWD/scenarios/t.yaml:/job/t.yaml:ro" --entrypoint /usr/local/sbin/harness-init {image})
trap 'docker rm --force "$runner"' EXIT
docker exec --workdir /job --env DOCKER_HOST=unix:///docker.sock --env "HARNESS_CACHE_DIR=$cache" "$runner" \
    sh -c 'harness run t.yaml --backend local --allow-local --offline --no-snapshots && dpkg-query --show tiny-agent'"#,
        tiny = repository().join("fixtures/tiny").display(),
        image = image.trim(),
    );
    project.sh(&runner, 0).says("1 passed").says("tiny-agent\t3.1-1");
}
