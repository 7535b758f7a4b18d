//! The calls that only Unix has.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use rustix::process::{self, Pid};
use tokio::process::{Child, Command};
use tokio::signal::unix::{self as signals, SignalKind};

use super::Signal;

pub(crate) use std::os::unix::net::UnixListener as Listener;

/// Gives it a process group of its own, so that a Ctrl-C reaches the harness alone.
pub(crate) fn apart(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

pub(crate) fn signal_group(leader: i32, signal: Signal) -> io::Result<()> {
    let leader = Pid::from_raw(leader).filter(|pid| !pid.is_init()).ok_or(io::ErrorKind::InvalidInput)?;
    let signal = match signal {
        Signal::Interrupt => process::Signal::INT,
        Signal::Kill => process::Signal::KILL,
        Signal::Pause => process::Signal::STOP,
        Signal::Resume => process::Signal::CONT,
    };
    match process::kill_process_group(leader, signal) {
        Err(rustix::io::Errno::SRCH) => Ok(()),
        outcome => Ok(outcome?),
    }
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn is_executable(path: &Path) -> io::Result<bool> {
    Ok(path.metadata()?.mode() & 0o100 != 0)
}

/// A guest's disk is mostly holes.
pub(crate) fn size_on_disk(file: &std::fs::Metadata) -> u64 {
    file.blocks() * 512
}

/// A socket's path may have only about 100 bytes, so it is reached through a short link to its folder.
pub(crate) async fn connect(folder: &Path, name: &str) -> io::Result<tokio::net::UnixStream> {
    let short = tempfile::tempdir()?;
    std::os::unix::fs::symlink(folder, short.path().join("in"))?;
    tokio::net::UnixStream::connect(short.path().join("in").join(name)).await
}

/// Starts the command with a connection as its standard input and output.
pub(crate) fn talk_over(
    command: &mut std::process::Command,
    connection: impl Into<OwnedFd>,
) -> io::Result<std::process::Child> {
    let connection = connection.into();
    command.stdin(connection.try_clone()?).stdout(connection).spawn()
}

/// Starts the program that `describe` adds. It holds `file` for as long as it lives, and its pid is in there.
pub(super) fn spawn_holding(file: &Path, describe: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Child> {
    let lock = File::options().create(true).truncate(false).read(true).write(true).open(file)?;
    lock.lock()?;
    lock.set_len(0)?;
    // The process writes its own pid, so a harness that is killed just now loses nothing.
    let mut command = Command::new("sh");
    apart(describe(command.args(["-c", r#"echo $$ >&0 && exec "$@""#, "sh"]).stdin(lock))).spawn()
}

pub(super) fn is_held(file: &Path) -> bool {
    File::open(file).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Ctrl-C, and the other requests to end.
pub(crate) struct Interrupts([signals::Signal; 3]);

impl Interrupts {
    pub(crate) fn listen() -> io::Result<Self> {
        let [ctrl_c, terminate, hang_up] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signals::signal);
        Ok(Self([ctrl_c?, terminate?, hang_up?]))
    }

    pub(crate) async fn any(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    pub(crate) async fn ctrl_c(&mut self) {
        self.0[0].recv().await;
    }
}

/// A path that another program has printed.
pub(crate) fn path_of(bytes: &[u8]) -> std::ffi::OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes.into())
}
