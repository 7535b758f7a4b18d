//! A process that may outlive the harness, and that a later one can find and end.
//!
//! It holds the lock of a file with its pid. The pid is used only while that lock is held, so it can
//! never be one that another process has since been given.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};

use super::Signal;
use crate::command::tail;

const POLL: Duration = Duration::from_millis(20);
const DEATH: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub(crate) struct Daemon {
    folder: PathBuf,
    name: &'static str,
}

impl Daemon {
    pub(crate) fn new(folder: &Path, name: &'static str) -> Self {
        Self { folder: folder.into(), name }
    }

    fn lock(&self) -> PathBuf {
        self.folder.join(format!("{}.pid", self.name))
    }

    /// Both its output streams, since its last start.
    pub(crate) fn log(&self) -> PathBuf {
        self.folder.join(format!("{}.log", self.name))
    }

    pub(crate) fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log()).unwrap_or_default()).into()
    }

    pub(crate) fn last_words(&self) -> String {
        tail(&self.output(), 6).join("\n")
    }

    /// `describe` adds the program, its arguments and its environment. It starts in the daemon's folder.
    pub(crate) fn start(&self, describe: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Child> {
        let log = File::create(self.log())?;
        let errors = log.try_clone()?;
        super::spawn_holding(&self.lock(), |command| {
            describe(command.current_dir(&self.folder).stdout(log).stderr(errors))
        })
    }

    pub(crate) fn is_running(&self) -> bool {
        super::is_held(&self.lock())
    }

    /// To it and its children.
    pub(crate) fn signal(&self, signal: Signal) -> io::Result<()> {
        match fs::read_to_string(self.lock()).unwrap_or_default().trim().parse() {
            Ok(pid) if self.is_running() => super::signal_group(pid, signal),
            _ => Ok(()),
        }
    }

    /// Whether it ended in time.
    pub(crate) async fn await_end(&self, limit: Duration) -> bool {
        let started = Instant::now();
        while self.is_running() && started.elapsed() < limit {
            tokio::time::sleep(POLL).await;
        }
        !self.is_running()
    }

    pub(crate) async fn kill(&self) -> io::Result<()> {
        let started = Instant::now();
        // More than once, since one that has only just started has not written its pid yet.
        while self.is_running() {
            if started.elapsed() > DEATH {
                return Err(io::Error::other(format!("the process of {} does not end", self.lock().display())));
            }
            self.signal(Signal::Kill)?;
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Waits until `is_ready` holds. If the process ends first, the error is its last words.
    pub(crate) async fn await_ready(&self, limit: Duration, mut is_ready: impl FnMut() -> bool) -> io::Result<()> {
        let started = Instant::now();
        while !is_ready() {
            if !self.is_running() || started.elapsed() > limit {
                return Err(io::Error::other(format!("{} did not start: {}", self.name, self.last_words())));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_daemon_is_found_and_ended_by_its_file_and_a_stale_pid_is_never_signalled() {
        let folder = tempfile::tempdir().unwrap();
        let daemon = Daemon::new(folder.path(), "nap");
        drop(daemon.start(|command| command.args(["sleep", "600"])).unwrap());
        assert!(Daemon::new(folder.path(), "nap").is_running());
        daemon.kill().await.unwrap();
        assert!(!daemon.is_running());

        let mut other = super::super::apart(Command::new("sleep").arg("600")).kill_on_drop(true).spawn().unwrap();
        fs::write(daemon.lock(), other.id().unwrap().to_string()).unwrap();
        daemon.signal(Signal::Kill).unwrap();
        assert!(tokio::time::timeout(10 * POLL, other.wait()).await.is_err());
    }
}
