//! What every transport must do. Each backend's tests run this against a real node.

use std::time::Duration;

use super::{Transport, Upload};
use crate::command::{Command, Exit, Output};

pub(crate) async fn holds_for(transport: &dyn Transport) {
    holds(transport, false).await;
    holds(transport, true).await;
}

/// For a Linux node, whose probes share sessions.
pub(crate) async fn sessions_hold_for(transport: &dyn Transport) {
    let session = async || {
        let grandparent = Command::sh("ps -o ppid= -p $PPID").probe();
        transport.run(&grandparent).await.unwrap().stdout.trim().to_owned()
    };
    let first = session().await;
    assert_eq!(session().await, first);

    assert!(transport.run(&Command::argv(["kill", "-KILL", &first])).await.unwrap().succeeded());
    let second = session().await;
    assert_ne!(second, first, "a session that died while it was idle is replaced");
    let suicide = Command::argv(["kill", "-KILL", &second]).probe();
    assert!(transport.run(&suicide).await.is_err(), "one that dies during a command is an error");

    let large =
        transport.run(&Command::sh(r"printf '\377'; head -c 20000000 /dev/zero").probe().large()).await.unwrap();
    assert_eq!((large.bytes.len(), large.bytes[0], large.truncated), (20_000_001, 0xff, false));
}

async fn holds(transport: &dyn Transport, is_probe: bool) {
    let run = async |command: Command| transport.run(&Command { is_probe, ..command }).await.unwrap();

    let output = run(Command::sh("echo out; echo err >&2; exit 137")).await;
    assert_eq!((output.exit, &*output.stdout, &*output.stderr), (Exit::Code(137), "out\n", "err\n"));

    assert_eq!(run(Command::sh("exit 255")).await.exit, Exit::Code(255));
    assert_eq!(run(Command::argv(["id", "-u"])).await.stdout, "0\n");
    let left_running = run(Command::sh("sleep 200 & echo $!").timeout(Duration::from_secs(100))).await;
    assert!(run(Command::argv(["kill", left_running.stdout.trim()])).await.succeeded());

    let awkward = "a b'\"$HOME`x`\n*";
    assert_eq!(run(Command::argv(["printf", "%s", awkward])).await.stdout, awkward);
    assert_eq!(
        run(Command::sh(r#"printf %s "$PWD $V""#).env("V", awkward).folder("/tmp")).await.stdout,
        format!("/tmp {awkward}")
    );

    let large = "x".repeat(3 << 20);
    assert!(run(Command::argv(["cat"]).stdin(large.clone())).await.stdout == large);
    assert!(run(Command::argv(["true"]).stdin(large)).await.succeeded());

    let flood = run(Command::sh("head -c 50000000 /dev/zero")).await;
    assert!(flood.succeeded() && flood.truncated && flood.stdout.len() == Output::LIMIT);

    let slow = run(Command::sh("sleep 4321 & sleep 4321").timeout(Duration::from_secs(1))).await;
    assert_eq!(slow.exit, Exit::TimedOut);
    assert_eq!(run(Command::argv(["pgrep", "-fx", "sleep 4321"])).await.exit, Exit::Code(1));

    let (path, bytes) = ("/run/new folder/é.bin", (0..=255).collect::<Vec<u8>>());
    transport.put(&[Upload::bytes(path, bytes.clone()).mode(0o640)]).await.unwrap();
    assert_eq!(run(Command::argv(["stat", "-c", "%U %a", path])).await.stdout, "root 640\n");
    let copy = tempfile::NamedTempFile::new().unwrap();
    transport.get(path, copy.path()).await.unwrap();
    assert_eq!(std::fs::read(copy.path()).unwrap(), bytes);
    assert!(transport.get("/no/such/file", copy.path()).await.is_err());
}
