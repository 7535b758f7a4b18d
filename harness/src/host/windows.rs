//! What `unix.rs` has, for Windows. There are no Unix sockets here, so no QEMU guests and no relay over ssh.

use std::fs::File;
use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;

use tokio::process::{Child, Command};
use tokio::signal::windows as signals;

use super::Signal;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const FILE_SHARE_READ: u32 = 1;
const ERROR_SHARING_VIOLATION: i32 = 32;

fn unsupported<T>(what: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, format!("{what} needs a host with Linux or macOS")))
}

pub(crate) enum Listener {}

impl Listener {
    pub(crate) fn bind(_path: &str) -> io::Result<Self> {
        unsupported("a relay over ssh")
    }

    pub(crate) fn accept(&self) -> io::Result<(TcpStream, ())> {
        match *self {}
    }
}

pub(crate) fn apart(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

pub(crate) fn signal_group(leader: i32, signal: Signal) -> io::Result<()> {
    match signal {
        Signal::Pause | Signal::Resume => unsupported("pausing a process"),
        // It also fails for a process that has just ended, so callers look for themselves.
        _ => std::process::Command::new("taskkill").args(["/t", "/f", "/pid", &leader.to_string()]).output().map(drop),
    }
}

/// A folder in the user's profile is private already.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

pub(crate) fn is_executable(_path: &Path) -> io::Result<bool> {
    Ok(false)
}

pub(crate) fn size_on_disk(file: &std::fs::Metadata) -> u64 {
    file.len()
}

pub(crate) async fn connect(_folder: &Path, _name: &str) -> io::Result<tokio::net::TcpStream> {
    unsupported("QEMU")
}

/// A socket cannot be a standard stream here, so two threads copy.
pub(crate) fn talk_over(
    command: &mut std::process::Command,
    mut connection: TcpStream,
) -> io::Result<std::process::Child> {
    let (mut child, mut back) =
        (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?, connection.try_clone()?);
    let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).expect("they are piped");
    std::thread::spawn(move || io::copy(&mut connection, &mut input));
    std::thread::spawn(move || io::copy(&mut output, &mut back).and(back.shutdown(Shutdown::Both)));
    Ok(child)
}

/// A lock is not handed down to a child, but a handle that shuts other writers out is.
pub(super) fn spawn_holding(file: &Path, describe: impl FnOnce(&mut Command) -> &mut Command) -> io::Result<Child> {
    let mut held =
        File::options().create(true).truncate(true).read(true).write(true).share_mode(FILE_SHARE_READ).open(file)?;
    let child = apart(describe(Command::new("cmd").args(["/d", "/c", "call"]).stdin(held.try_clone()?))).spawn()?;
    write!(held, "{}", child.id().unwrap_or_default()).map(|()| child)
}

pub(super) fn is_held(file: &Path) -> bool {
    File::options().write(true).open(file).is_err_and(|cause| cause.raw_os_error() == Some(ERROR_SHARING_VIOLATION))
}

pub(crate) struct Interrupts(signals::CtrlC, signals::CtrlBreak, signals::CtrlClose);

impl Interrupts {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self(signals::ctrl_c()?, signals::ctrl_break()?, signals::ctrl_close()?))
    }

    pub(crate) async fn any(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
            _ = self.2.recv() => {}
        }
    }

    pub(crate) async fn ctrl_c(&mut self) {
        self.0.recv().await;
    }
}

pub(crate) fn path_of(bytes: &[u8]) -> std::ffi::OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
}
