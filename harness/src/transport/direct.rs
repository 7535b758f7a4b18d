//! Carries batch files to real Windows: through its OpenSSH server, or on this very machine.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{Content, Ssh, Transport, TransportError, Upload};
use crate::command::{Capture, Command, Exit, Output, Program};
use crate::host::{self, Signal};
use crate::shell::powershell;

const COPY: Duration = Duration::from_secs(1800);
/// A process that the command left running may hold its streams open for good.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

pub(super) struct Direct {
    pub(super) node: String,
    /// Where the machine's [`Ssh`] is stored. `None` for this machine.
    pub(super) folder: Option<PathBuf>,
}

async fn capture(stream: Option<impl AsyncRead + Unpin>, into: &mut Capture) {
    let (mut stream, mut buffer) = (stream.expect("it is piped"), vec![0; 1 << 16]);
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        into.add(&buffer[..count]);
    }
}

/// When ssh is killed, the server ends the processes of its session.
async fn complete(mut program: tokio::process::Command, stdin: &[u8], limit: Duration) -> io::Result<Output> {
    program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = host::apart(&mut program).spawn()?;
    let (mut input, stdout, stderr) =
        (child.stdin.take().expect("it is piped"), child.stdout.take(), child.stderr.take());
    let [mut out, mut err] = [Capture::default(), Capture::default()];
    let feed = async move { input.write_all(stdin).await.ok() };
    let mut streams = Box::pin(async { tokio::join!(feed, capture(stdout, &mut out), capture(stderr, &mut err)) });
    let mut end = Box::pin(tokio::time::timeout(limit, child.wait()));
    let ended = tokio::select! {
        _ = &mut streams => end.as_mut().await,
        ended = &mut end => {
            tokio::time::timeout(LAST_OUTPUT, &mut streams).await.ok();
            ended
        }
    };
    drop((streams, end));
    let exit = match ended {
        Ok(status) => Exit::Code(status?.code().unwrap_or(-1) as u32),
        Err(_) => {
            child.id().map_or(Ok(()), |pid| host::signal_group(pid as i32, Signal::Kill))?;
            Exit::TimedOut
        }
    };
    Ok(Output::new(exit, [out, err]))
}

/// A path as an order to sftp has it.
fn quoted(path: &str) -> io::Result<String> {
    match path.contains(['\r', '\n']) {
        true => Err(io::Error::other("a path has a line break")),
        false => Ok(format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""))),
    }
}

fn on_server(path: &str) -> String {
    format!("/{}", path.replace('\\', "/"))
}

fn on_host(path: &Path) -> io::Result<String> {
    quoted(&std::path::absolute(path)?.to_string_lossy())
}

async fn sftp(folder: &Path, orders: &str) -> io::Result<()> {
    let output = complete(Ssh::load(folder)?.sftp(folder), orders.as_bytes(), COPY).await?;
    if output.succeeded() { Ok(()) } else { Err(io::Error::other(output.describe_failure())) }
}

impl Direct {
    fn launcher(&self, argv: &[String], line: String, terminal: bool) -> io::Result<tokio::process::Command> {
        let (mut program, words) = match &self.folder {
            Some(folder) => (Ssh::load(folder)?.command(folder, &[if terminal { "-t" } else { "-T" }]), vec![line]),
            None => (tokio::process::Command::new(&argv[0]), argv[1..].to_vec()),
        };
        program.args(words);
        Ok(program)
    }

    async fn send(&self, files: &[Upload]) -> io::Result<()> {
        let (scratch, mut orders) = (tempfile::tempdir()?, String::new());
        for (number, file) in files.iter().enumerate() {
            let source = match &file.content {
                Content::HostFile(source) => source.clone(),
                Content::Bytes(bytes) => {
                    let source = scratch.path().join(number.to_string());
                    fs::write(&source, bytes).map(|()| source)?
                }
            };
            if self.folder.is_none() {
                Path::new(&file.path).parent().map_or(Ok(()), fs::create_dir_all)?;
                tokio::fs::copy(&source, &file.path).await?;
            }
            let target = on_server(&file.name());
            // After a dash, an order may fail: the folder may be there already.
            for (end, _) in target.match_indices('/').skip(2) {
                orders += &format!("-mkdir {}\n", quoted(&target[..end])?);
            }
            orders += &format!("put {} {}\n", on_host(&source)?, quoted(&target)?);
        }
        match &self.folder {
            Some(folder) => sftp(folder, &orders).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Transport for Direct {
    async fn run(&self, command: &Command) -> Result<Output, TransportError> {
        let Program::Argv(argv) = &command.program else { unreachable!("a carrier only starts cmd") };
        let run =
            async { complete(self.launcher(argv, argv.join(" "), false)?, &command.stdin, command.timeout).await };
        run.await.map_err(|cause| TransportError::new(&self.node, "run a command", cause))
    }

    async fn put(&self, files: &[Upload]) -> Result<(), TransportError> {
        self.send(files).await.map_err(|cause| TransportError::new(&self.node, "receive files", cause))
    }

    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError> {
        let get = async {
            match &self.folder {
                Some(folder) => sftp(folder, &format!("get {} {}\n", quoted(&on_server(guest))?, on_host(host)?)).await,
                None => tokio::fs::copy(guest, host).await.map(drop),
            }
        };
        get.await.map_err(|cause| TransportError::new(&self.node, &format!("copy {guest}"), cause))
    }

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        self.launcher(argv, powershell::line_for_any_shell(argv), terminal)
    }

    async fn hang_up(&self) {
        if let Some(folder) = &self.folder {
            Ssh::hang_up(folder).await;
        }
    }
}
