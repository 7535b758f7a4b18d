//! One command to a running QEMU, over QMP.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::arguments::MONITOR;
use crate::host;

/// Saving a guest's memory can take a while.
const LIMIT: Duration = Duration::from_secs(600);

/// Runs a line of the human monitor, which alone tells a forwarded port, and returns what it printed.
pub(super) async fn ask(folder: &Path, line: &str) -> io::Result<String> {
    let exchange = async {
        let mut socket = BufReader::new(host::connect(folder, MONITOR).await?);
        let request = json!({"execute": "human-monitor-command", "arguments": {"command-line": line}, "id": "ours"});
        socket.write_all(format!("{}\n{request}\n", json!({"execute": "qmp_capabilities"})).as_bytes()).await?;
        let mut lines = socket.lines();
        while let Some(line) = lines.next_line().await? {
            let reply: Value = serde_json::from_str(&line)?;
            if reply["id"] == "ours" {
                return reply["return"]
                    .as_str()
                    .map(Into::into)
                    .ok_or_else(|| io::Error::other(reply["error"].to_string()));
            }
        }
        Err(io::Error::other("QEMU closed its monitor"))
    };
    tokio::time::timeout(LIMIT, exchange).await?
}

/// For a line that prints nothing unless it fails.
pub(super) async fn tell(folder: &Path, line: &str) -> io::Result<()> {
    match ask(folder, line).await?.trim() {
        "" => Ok(()),
        complaint => Err(io::Error::other(complaint.to_owned())),
    }
}

/// The host's port that leads to a port of the guest, from `info usernet`.
pub(super) fn forwarded_port(table: &str, guest: &str) -> Option<u16> {
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["TCP[HOST_FORWARD]", _, _, host, _, to, ..] if to == guest => host.parse().ok(),
        _ => None,
    })
}
