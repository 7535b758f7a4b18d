//! Hosts as users have them. Each runs one healthy release of the fixture agent, and one whose flaw shows in its cgroup.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::project::{Project, repository, verdicts, wait_until};

const TWO_HOPS: &str = "controller: 3.1
matrix: {platform: debian-12, from: 3.0, to: [3.1, 3.10]}
timeouts: {upgrade: 10m, answer: 3m}";

/// The other engine builds nothing: it gets the images for which this host's engine has built.
fn gives_the_usual_verdicts(engine: &str, doctor_says: &str, network: &str) {
    let here = Project::tiny(TWO_HOPS);
    here.sh("harness run t", 1);
    let image = here.cell("t").0["inputs"]["images"]["debian-12"].as_str().unwrap().to_owned();
    let ancestors = format!("docker history --quiet {image} | grep -v missing");
    let names = format!("docker image inspect --format '{{{{join .RepoTags \" \"}}}}' $({ancestors})");
    here.sh(&format!("docker save $({names}) | docker --host {engine} load"), 0);

    let there = Project::tiny(&format!("{TWO_HOPS}\nnetwork: {network}")).env("DOCKER_HOST", engine);
    there.sh("harness doctor", 0).says(doctor_says);
    there.sh("harness run t --offline --jobs 1", 1);
    assert_eq!(verdicts(&there.results()), verdicts(&here.results()));
    assert_eq!(there.outcomes(), ["passed", "failed"]);
    there.cell("..3.10/").fails("stale-processes", "sleep infinity");
    assert_eq!(there.resources(), [""; 0]);
}

#[test]
fn docker_on_cgroup_v2_with_apparmor() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let guest = Project::tiny(&format!(
        r#"backend: qemu
controller: none
network: open
platforms: {{docker-host: {{base: debian-12, prepare: "{}"}}}}
matrix: {{platform: docker-host, path: 3.0}}
nodes: {{host: {{memory: 2G, ports: "{port}:2375"}}}}
steps: {{wait: docker version}}"#,
        repository().join("fixtures/machines/docker-host.sh").display()
    ));
    guest.sh("harness up t", 0);
    let engine = format!("tcp://127.0.0.1:{port}");
    guest
        .sh(&format!("docker --host {engine} info --format 'v{{{{.CgroupVersion}}}} {{{{.SecurityOptions}}}}'"), 0)
        .says("v2 ")
        .says("apparmor");

    gives_the_usual_verdicts(&engine, "cgroup v2", "sealed");
}

/// Podman with its storage in 2 GiB of memory. It ends, with all that it holds, when this is dropped.
struct Podman {
    service: Child,
    folder: tempfile::TempDir,
}

impl Podman {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = std::process::Command::new("unshare");
        command.args(["--mount", "--net", "bash"]).arg(repository().join("fixtures/machines/podman.sh"));
        let service = command.current_dir(&folder).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("Podman listens", || folder.path().join("podman.sock").exists());
        Self { service, folder }
    }

    fn address(&self) -> String {
        format!("unix://{}/podman.sock", self.folder.path().display())
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        self.service.wait().ok();
    }
}

#[test]
fn podman_and_an_engine_whose_disk_is_full() {
    let podman = Podman::start();
    gives_the_usual_verdicts(&podman.address(), "Podman", "open");
    let sealed = Project::tiny(TWO_HOPS).env("DOCKER_HOST", &podman.address());
    sealed.sh("harness run t --offline", 3).says("network: open");

    // With some room left a step fails, and with none the engine starts no command.
    for (room, says) in [("8M", "the engine's disk is full, with"), ("0", "or the engine's disk is full")] {
        let full = Project::tiny(&format!(
            "controller: none
network: open
matrix: {{platform: debian-12, path: 3.0}}
steps:
  - run: cat /dev/zero >/ballast || truncate --size=-{room} /ballast
  - run: head -c 20M /dev/zero >/more || ! rm /more"
        ))
        .env("DOCKER_HOST", &podman.address());
        full.sh("harness run t --offline", 3).says(says);
        assert_eq!((full.cell("t").with_status("failed"), full.resources()), (vec![], vec![]));
    }
}
