//! The transport to any guest that has `tar` and `cat`: files travel over a command's standard streams.

use std::io::{self, Seek};
use std::path::Path;

use async_trait::async_trait;
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncWriteExt};

use super::{Content, Transport, TransportError, Upload};
use crate::command::{Command, Output};

pub(crate) type Input<'a> = &'a mut (dyn AsyncRead + Unpin + Send);

#[async_trait]
pub(crate) trait Streams: Send + Sync {
    fn node(&self) -> &str;

    /// Standard output goes to `file` when there is one. The error says why the channel broke.
    async fn execute(&self, command: &Command, stdin: Input<'_>, file: Option<&mut File>) -> Result<Output, String>;

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command>;

    async fn hang_up(&self) {}
}

pub(crate) struct Posix<S>(pub(crate) S);

impl<S: Streams> Posix<S> {
    fn error(&self, operation: &str) -> impl FnOnce(String) -> TransportError {
        move |cause| TransportError::new(self.0.node(), operation, cause)
    }
}

fn require_success(output: Output) -> Result<(), String> {
    if output.succeeded() { Ok(()) } else { Err(output.describe_failure()) }
}

#[async_trait]
impl<S: Streams> Transport for Posix<S> {
    async fn run(&self, command: &Command) -> Result<Output, TransportError> {
        self.0.execute(command, &mut command.stdin.as_slice(), None).await.map_err(self.error("run a command"))
    }

    async fn put(&self, files: &[Upload]) -> Result<(), TransportError> {
        let files = files.to_vec();
        let put = async {
            let archive = tokio::task::spawn_blocking(move || archive(&files)).await.map_err(io::Error::other);
            let archive = File::from_std(archive.flatten().map_err(|cause| cause.to_string())?);
            // Without -P, the tar of macOS refuses to write through the links /etc and /var.
            let unpack = Command::argv(["tar", "-xmPf", "-", "-C", "/"]);
            require_success(
                self.0.execute(&unpack, &mut tokio::io::BufReader::with_capacity(1 << 20, archive), None).await?,
            )
        };
        put.await.map_err(self.error("receive files"))
    }

    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError> {
        let get = async {
            let mut file = File::create(host).await.map_err(|cause| cause.to_string())?;
            let read = Command::argv(["cat", "--", guest]);
            let output = self.0.execute(&read, &mut tokio::io::empty(), Some(&mut file)).await?;
            file.flush().await.map_err(|cause| cause.to_string())?;
            require_success(output)
        };
        get.await.map_err(self.error(&format!("copy {guest} to {}", host.display())))
    }

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        self.0.attach(argv, terminal)
    }

    async fn hang_up(&self) {
        self.0.hang_up().await;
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
        let path = file
            .path
            .strip_prefix('/')
            .ok_or_else(|| io::Error::other(format!("{} is a path of Windows", file.path)))?;
        let path = path.trim_start_matches('/');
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
