//! The harness's own machine: processes that outlive it, signals, sockets and load.

mod daemon;
mod script;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use daemon::Daemon;
pub(crate) use script::run_script;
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

/// Runnable processes for each core.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Load {
    pub(crate) last_minute: f64,
    pub(crate) now: f64,
}

impl Load {
    /// Where the system tells.
    pub(crate) fn read() -> Option<Self> {
        Self::parse(&std::fs::read_to_string("/proc/loadavg").ok()?, cores())
    }

    fn parse(loadavg: &str, cores: usize) -> Option<Self> {
        let field = |at| Some(loadavg.split([' ', '/']).nth(at)?.parse::<f64>().ok()? / cores as f64);
        Some(Self { last_minute: field(0)?, now: field(3)? })
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_load_is_divided_among_the_cores() {
        assert_eq!(Load::parse("3.50 1.17 0.46 9/212 4821\n", 2), Some(Load { last_minute: 1.75, now: 4.5 }));
    }
}
