//! The transport contract on real nodes. It lives here because making a node takes an image.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::docker::Docker;
use crate::backend::{Address, Backends, Group, Kind, NodeSpec, Origin};
use crate::cache::Cache;
use crate::command::{Command, Exit, Os};
use crate::event::Events;
use crate::host;
use crate::image::BuildContext;
use crate::location::Location;
use crate::platform::{Catalogue, Manager, linux, system};
use crate::shell::cmd;
use crate::state::{RunLock, State};
use crate::transport::{Upload, contract};
use crate::version::tests::sample;

/// With a cache and state of the tests' own, under `target`, so that their images are built once.
pub(crate) async fn begin_real_run() -> (State, RunLock, Arc<Backends>, BuildContext) {
    let docker = Docker::connect().await.unwrap_or_else(|error| panic!("this test needs an engine: {error}"));
    let folder = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().join("unit-tests");
    let (state, cache) = (
        State::in_folder(&folder.join("state"), &crate::backend::docker::Address::current().engine()).unwrap(),
        Cache::at(folder.join("cache")).unwrap(),
    );
    let (run, backends) = (state.begin_run().unwrap(), Backends::new(docker.clone(), state.root()).await.unwrap());
    let builds = BuildContext::new(docker, cache, Events::new(drop), &run.id, backends.engine.clone());
    (state, run, Arc::new(backends), builds)
}

/// The second is through real ssh, as a user with sudo whose login prints something: as for Linux, and as for macOS.
#[tokio::test]
async fn the_docker_and_ssh_transports_keep_the_contract() {
    let (state, run, backends, builds) = begin_real_run().await;
    let image = builds
        .builder_image(&crate::platform::Platform::default_linux(), &Location::builtin("fixtures/machines/sshd.sh"))
        .await
        .unwrap()
        .id;
    let (id, for_test) = (builds.new_group(), backends.clone());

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
        contract::sessions_hold_for(exec.as_ref()).await;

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
        contract::sessions_hold_for(ssh.as_ref()).await;
        let backend = for_test.get(Kind::Ssh);
        contract::holds_for(backend.transport(&backend.handle(&id, "node"), Os::MacOs).as_ref()).await;
        assert!(ssh.run(&Command::sh("pkill -KILL sshd; sleep 60")).await.is_err());
    });
    let checked = checked.await;
    super::sweep::sweep(&backends, &state, run).await.unwrap();
    checked.unwrap();
}

#[tokio::test]
#[ignore = "slow: `scripts/test-slow windows` runs it"]
async fn wines_cmd_passes_words_codes_and_text_on_whole() {
    let (state, run, backends, builds) = begin_real_run().await;
    let platform = Catalogue::builtin().all().find(|platform| platform.is_wine()).unwrap();
    let nodes = vec![NodeSpec::new("node", Origin::Image(builds.node_image(platform).await.unwrap().id))];
    let (id, backend) = (builds.new_group(), backends.get(Kind::Docker).clone());

    let checked = tokio::spawn(async move {
        backend.create_group(&Group { id: id.clone(), is_open: false, nodes }).await.unwrap();
        let [linux, wine] = [Os::Linux, Os::Windows].map(|os| backend.transport(&backend.handle(&id, "node"), os));
        linux.put(&system::scripts(Manager::Apt)).await.unwrap();
        linux.run(&system::await_boot(Os::Linux)).await.unwrap();
        let run = async |command: Command| wine.run(&command).await.unwrap();

        let output = run(Command::sh("echo out\n>&2 echo err\nexit 3010")).await;
        assert_eq!((output.exit, &*output.stdout, &*output.stderr), (Exit::Code(3010), "out\n", "err\n"));
        assert_eq!(run(Command::sh("exit /b -1073741819")).await.exit, Exit::Code(0xC000_0005));
        assert!(run(Command::sh(">&2 echo in %0 here")).await.stderr.ends_with(".cmd here\n"));
        let output = run(Command::sh("cd").folder(r"C:\Program Files")).await;
        assert_eq!((output.exit, &*output.stdout), (Exit::Code(0), "C:\\Program Files\n"));
        assert_eq!(run(Command::sh("exit 0").folder(r"C:\nowhere")).await.exit, Exit::Code(1));
        // A heap this large covers Wine's shared page in one start of twenty, unless the preloader has reserved it.
        let starts = Command::sh("for _ in $(seq 150); do in-wine hostname; done");
        let output = linux.run(&starts.env("GLIBC_TUNABLES", "glibc.malloc.top_pad=67108864")).await.unwrap();
        assert_eq!(output.stdout.lines().count(), 150, "{output:?}");
        // wmic writes UTF-16.
        assert!(run(Command::argv(["wmic", "process", "get", "ProcessId"])).await.stdout.starts_with("ProcessID\n"));
        assert_eq!(run(Command::sh(":again\ngoto again").timeout(Duration::from_secs(2))).await.exit, Exit::TimedOut);

        // Each word goes into the registry as an argument, and comes back from there.
        let words = sample(proptest::collection::vec(cmd::tests::AWKWARD, 150));
        let words: Vec<_> = words.iter().map(|word| format!("[{}]", word.replace('é', ""))).collect();
        let add = |(number, word): (usize, &String)| {
            cmd::join(["reg", "add", r"HKCU\t", "/v", &format!("{number:03}"), "/d", word]) + " >nul\n"
        };
        let listing = run(Command::sh(&(words.iter().enumerate().map(add).collect::<String>() + r"reg query HKCU\t")))
            .await
            .stdout;
        assert_eq!(
            listing.lines().filter_map(|line| Some(line.split_once("REG_SZ    ")?.1)).collect::<Vec<_>>(),
            words
        );
        let value = r#"a "b&c" %d% ^e"#;
        assert_eq!(run(Command::sh("set OURS").env("OURS", value)).await.stdout, format!("OURS={value}\n"));
    });
    let checked = checked.await;
    super::sweep::sweep(&backends, &state, run).await.unwrap();
    checked.unwrap();
}
