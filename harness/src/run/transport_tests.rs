//! The transport contract on real nodes. It lives here because making a node takes an image.

use std::sync::Arc;

use crate::backend::docker::Docker;
use crate::backend::{Address, Backends, Group, Kind, NodeSpec, Origin};
use crate::cache::Cache;
use crate::command::{Command, Os};
use crate::event::Events;
use crate::host;
use crate::image::Workshop;
use crate::location::Location;
use crate::platform::{Manager, linux, system};
use crate::state::State;
use crate::transport::{Upload, contract};

/// The second is through real ssh, as a user with sudo whose login prints something: as for Linux, and as for macOS.
#[tokio::test]
async fn the_docker_and_ssh_transports_keep_the_contract() {
    let docker = Docker::connect().await.unwrap_or_else(|error| panic!("this test needs an engine: {error}"));
    let state = State::open(&Docker::address()).unwrap();
    let (run, backends) =
        (state.begin_run().unwrap(), Arc::new(Backends::new(docker.clone(), state.root()).await.unwrap()));
    let workshop = Workshop::new(docker, Cache::open().unwrap(), Events::new(drop), &run.id, backends.engine.clone());
    let image = workshop.builder_image(&Location::builtin("fixtures/machines/sshd.sh")).await.unwrap().id;
    let (id, for_test) = (workshop.new_group(), backends.clone());

    let checked = tokio::spawn(async move {
        let start = async |kind, node| {
            let backend = for_test.get(kind);
            backend.create_group(&Group { id: id.clone(), is_open: true, nodes: vec![node] }).await.unwrap();
            backend.transport(&backend.handle(&id, "node"), Os::Linux)
        };
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let node = NodeSpec { ports: vec![(port, 22)], ..NodeSpec::new("node", Origin::Image(image)) };
        let exec = start(Kind::Docker, node).await;
        exec.put(&system::scripts(Manager::Apt)).await.unwrap();
        assert!(exec.run(&system::await_boot(Os::Linux)).await.unwrap().succeeded());
        contract::holds_for(exec.as_ref()).await;

        let folder = tempfile::tempdir().unwrap();
        let key = folder.path().join("key");
        host::run(tokio::process::Command::new("ssh-keygen").args(["-qN", "", "-t", "ed25519", "-f"]).arg(&key))
            .await
            .unwrap();
        exec.put(&[Upload::host_file("/home/admin/.ssh/authorized_keys", key.with_extension("pub"))]).await.unwrap();
        let host_key = exec.run(&linux::read_file("/etc/ssh/ssh_host_ed25519_key.pub")).await.unwrap().stdout;
        let address = Address {
            destination: "admin@127.0.0.1".into(),
            port: Some(port),
            identity: Some(key),
            host_key: Some(host_key),
        };
        let ssh = start(Kind::Ssh, NodeSpec::new("node", Origin::Host(address))).await;
        contract::holds_for(ssh.as_ref()).await;
        let backend = for_test.get(Kind::Ssh);
        contract::holds_for(backend.transport(&backend.handle(&id, "node"), Os::MacOs).as_ref()).await;
        assert!(ssh.run(&Command::sh("pkill -KILL sshd; sleep 60")).await.is_err());
    });
    let checked = checked.await;
    super::sweep::sweep(&backends, &state, run).await.unwrap();
    checked.unwrap();
}
