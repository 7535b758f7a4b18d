//! Ways to reach the engine. Each leads to this host's own, through a server that the test starts on loopback.

use crate::project::Project;
use crate::server::Server;

const HOP: &str = "matrix: {platform: debian-12, path: 3.0 -> 3.1}";

/// With Docker settings of its own. Also returns the socket of this host's engine.
fn project() -> (Project, String) {
    let project = Project::tiny(HOP);
    let host = project.sh("docker context inspect --format '{{.Endpoints.docker.Host}}'", 0).stdout;
    let config = project.path("docker-config");
    (
        project.env("DOCKER_CONFIG", config.to_str().unwrap()).env("DOCKER_HOST", ""),
        host.trim().strip_prefix("unix://").unwrap().into(),
    )
}

#[test]
fn a_context_with_tls_is_followed_and_nodes_kept_before_it_are_still_found() {
    let (project, socket) = project();
    project.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert", 0);
    let server = Server::start(|port| {
        let mut command = project.program("socat");
        let listen = format!("OPENSSL-LISTEN:{port},bind=127.0.0.1,fork,backlog=64,cert=cert,key=key,cafile=cert");
        command.args(["-t", "120", &listen, &format!("UNIX-CONNECT:{socket}")]);
        command
    });
    project.sh("harness up t --set path=3.0", 0);
    let endpoint = format!("host=tcp://{},ca=cert,cert=cert,key=key", server.address);
    project.sh(&format!("docker context create far --docker {endpoint} && docker context use far"), 0);
    project.sh("harness run t", 0);

    drop(server);
    project.sh("harness run t", 3).says("no Docker engine answers at tcp://127.0.0.1");
    project.sh("DOCKER_CONTEXT=absent harness run t", 3).says("absent");
    project.sh("harness exec -- true && harness destroy", 0).says("Removed");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn a_cell_runs_on_an_engine_behind_ssh() {
    let (project, socket) = project();
    project.sh("ssh-keygen -qN '' -t ed25519 -f host && ssh-keygen -qN '' -t ed25519 -f key", 0);
    let server = Server::start(|port| {
        let [host, key] = ["host", "key.pub"].map(|name| project.path(name).display().to_string());
        project.write("sshd_config", format!("ListenAddress 127.0.0.1:{port}\nHostKey \"{host}\"\nAuthorizedKeysFile \"{key}\"\nStrictModes no\nPidFile none\nPasswordAuthentication no\nSetEnv DOCKER_HOST=unix://{socket}\n"));
        let mut command = project.program(project.sh("command -v sshd", 0).stdout.trim());
        command.args(["-D", "-f"]).arg(project.path("sshd_config"));
        command
    });
    // ssh finds its settings by the account's home, so the test's are given by a wrapper.
    let ssh = project.sh("command -v ssh", 0).stdout;
    project.write(
        "bin/ssh",
        format!(
            "#!/bin/sh\nexec {} -F none -i key -o UserKnownHostsFile=known -o StrictHostKeyChecking=accept-new \"$@\"",
            ssh.trim()
        ),
    );
    let run = format!("chmod +x bin/ssh && PATH=$PWD/bin:$PATH DOCKER_HOST=ssh://{} harness run t", server.address);
    project.sh(&run, 0).says("1 passed");
    assert_eq!(project.resources(), [""; 0]);
    project.sh(&format!("rm key && {run}"), 3).says("Permission denied");
}
