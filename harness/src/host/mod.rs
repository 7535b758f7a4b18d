//! The harness's own machine: processes that outlive it, signals, sockets and load.

mod daemon;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use daemon::Daemon;
pub(crate) use system::*;

use std::io;
use std::process::Stdio;

use tokio::process::Command;

use crate::command::tail;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Signal {
    Interrupt,
    Kill,
    Pause,
    Resume,
}

/// Runs a program that must succeed, and returns its standard output.
pub(crate) async fn run(command: &mut Command) -> io::Result<String> {
    let name = command.as_std().get_program().display().to_string();
    let output = apart(command).stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|cause| io::Error::new(cause.kind(), format!("{name}: {cause}")))?;
    if !output.status.success() {
        let said = tail(&String::from_utf8_lossy(&output.stderr), 6).join("\n");
        return Err(io::Error::other(format!("{name} ended with {}: {said}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// This program. On Linux the path holds even if its file is replaced during a long run.
pub(crate) fn own_program() -> io::Result<std::path::PathBuf> {
    if cfg!(target_os = "linux") {
        Ok(format!("/proc/{}/exe", std::process::id()).into())
    } else {
        std::env::current_exe()
    }
}

/// Runnable processes for each core over the last minute, where the system tells.
pub(crate) fn load_per_core() -> Option<f64> {
    let load: f64 = std::fs::read_to_string("/proc/loadavg").ok()?.split(' ').next()?.parse().ok()?;
    Some(load / cores() as f64)
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, Into::into)
}
