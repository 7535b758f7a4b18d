//! The way into a POSIX guest that a backend provides: programs, started with their standard streams.

use std::io;
use std::pin::Pin;

use async_trait::async_trait;
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::command::{Command, Output};

pub(crate) type Input<'a> = &'a mut (dyn AsyncRead + Unpin + Send);

/// The standard streams of a program that runs in the guest. Dropping them ends its input.
pub(crate) struct Pipes {
    pub(crate) input: Pin<Box<dyn AsyncWrite + Send>>,
    pub(crate) stdout: Box<dyn AsyncRead + Unpin + Send>,
    pub(crate) stderr: Box<dyn AsyncRead + Unpin + Send>,
    /// The process or task that keeps the streams flowing.
    pub(crate) _owner: Box<dyn Send>,
}

#[async_trait]
pub(crate) trait Streams: Send + Sync {
    fn node(&self) -> &str;

    /// Runs one command on a connection of its own. Standard output goes to `file` when there is one. The error
    /// says why the channel broke.
    async fn execute(&self, command: &Command, stdin: Input<'_>, file: Option<&mut File>) -> Result<Output, String>;

    /// Starts a program that lives until its input ends.
    async fn open(&self, argv: &[&str]) -> io::Result<Pipes>;

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command>;

    /// Closes the connection that programs share, where there is one.
    async fn hang_up(&self);
}
