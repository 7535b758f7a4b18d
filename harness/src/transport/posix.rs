//! The transport to any guest that has `tar` and `cat`: files travel over a command's standard streams.

use std::io::{self, Seek};
use std::path::Path;

use async_trait::async_trait;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::session::Sessions;
use super::streams::{Input, Streams};
use super::{Content, Transport, TransportError, Upload};
use crate::command::{Command, Os, Output};

pub(crate) struct Posix<S> {
    streams: S,
    /// `None` where each command gets a connection of its own.
    sessions: Option<Sessions>,
}

impl<S: Streams> Posix<S> {
    pub(crate) fn new(streams: S, os: Os) -> Self {
        Self { streams, sessions: os.is_linux().then(Sessions::default) }
    }

    fn error(&self, operation: &str) -> impl FnOnce(String) -> TransportError {
        move |cause| TransportError::new(self.streams.node(), operation, cause)
    }

    async fn execute(
        &self,
        command: &Command,
        stdin: (Input<'_>, u64),
        file: Option<&mut File>,
    ) -> Result<Output, String> {
        match self.sessions.as_ref().filter(|_| command.is_probe) {
            Some(sessions) => {
                sessions.execute(&self.streams, command, stdin, file).await.map_err(|cause| cause.to_string())
            }
            None => self.streams.execute(command, stdin.0, file).await,
        }
    }
}

fn require_success(output: Output) -> Result<(), String> {
    if output.succeeded() { Ok(()) } else { Err(output.describe_failure()) }
}

#[async_trait]
impl<S: Streams> Transport for Posix<S> {
    async fn run(&self, command: &Command) -> Result<Output, TransportError> {
        self.execute(command, (&mut command.stdin.as_slice(), command.stdin.len() as u64), None)
            .await
            .map_err(self.error("run a command"))
    }

    async fn put(&self, files: &[Upload]) -> Result<(), TransportError> {
        let files = files.to_vec();
        let put = async {
            let archive = tokio::task::spawn_blocking(move || archive(&files)).await.map_err(io::Error::other);
            let archive = File::from_std(archive.flatten().map_err(|cause| cause.to_string())?);
            // Without -P, the tar of macOS refuses to write through the links /etc and /var.
            let unpack = Command::argv(["tar", "-xmPf", "-", "-C", "/"]).probe();
            let size = archive.metadata().await.map_err(|cause| cause.to_string())?.len();
            require_success(
                self.execute(&unpack, (&mut tokio::io::BufReader::with_capacity(1 << 20, archive), size), None).await?,
            )
        };
        put.await.map_err(self.error("receive files"))
    }

    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError> {
        let get = async {
            let mut file = File::create(host).await.map_err(|cause| cause.to_string())?;
            let read = Command::argv(["cat", "--", guest]).probe();
            let output = self.execute(&read, (&mut tokio::io::empty(), 0), Some(&mut file)).await?;
            file.flush().await.map_err(|cause| cause.to_string())?;
            require_success(output)
        };
        get.await.map_err(self.error(&format!("copy {guest} to {}", host.display())))
    }

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        self.streams.attach(argv, terminal)
    }

    async fn hang_up(&self) {
        self.sessions.iter().for_each(Sessions::close);
        self.streams.hang_up().await;
    }
}

pub(crate) fn archive(files: &[Upload]) -> io::Result<std::fs::File> {
    let mut builder = tar::Builder::new(tempfile::tempfile()?);
    for file in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(file.mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        let path = Path::new(&file.path)
            .strip_prefix("/")
            .map_err(|_| io::Error::other(format!("{} is a path of Windows", file.name())))?;
        match &file.content {
            Content::Bytes(bytes) => {
                header.set_size(bytes.len() as u64);
                builder.append_data(&mut header, path, bytes.as_slice())?;
            }
            Content::HostFile(source) => {
                let source = std::fs::File::open(source)?;
                header.set_size(source.metadata()?.len());
                builder.append_data(&mut header, path, source)?;
            }
        }
    }
    let mut archive = builder.into_inner()?;
    archive.rewind()?;
    Ok(archive)
}
