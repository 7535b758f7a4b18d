//! The transport into a container. Files travel through exec too: the engine's archive calls do not
//! see folders that are in memory.

use std::io::{self, Seek};
use std::path::Path;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::{CreateExecOptions, StartExecResults};
use futures_util::TryStreamExt;
use tokio::io::{AsyncRead, AsyncWriteExt};

use super::{Docker, describe};
use crate::command::{Command, Exit, Output, Program};
use crate::transport::{Content, Transport, TransportError, Upload};

/// How long after a command's own time-out the engine may take to say so.
const ENGINE_GRACE: Duration = Duration::from_secs(60);
const KILLED: u32 = 137;

pub(super) struct Exec {
    pub(super) docker: Docker,
    pub(super) container: String,
}

impl Exec {
    /// Standard output goes to `file` when there is one.
    async fn exchange(
        &self,
        command: &Command,
        mut stdin: impl AsyncRead + Unpin + Send,
        mut file: Option<&mut tokio::fs::File>,
    ) -> Result<Output, Error> {
        // No call of the API ends an exec, so the guest keeps the time.
        let mut argv =
            vec!["timeout".into(), "--signal=KILL".into(), command.timeout.as_secs_f64().max(0.001).to_string()];
        match &command.program {
            Program::Argv(words) => argv.extend(words.iter().cloned()),
            Program::Sh(script) => argv.extend(["sh".into(), "-c".into(), script.clone()]),
        }
        let options = CreateExecOptions {
            cmd: Some(argv),
            env: Some(command.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: command.folder.clone(),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let client = &self.docker.client;
        let id = client.create_exec(&self.container, options).await?.id;
        let started = Instant::now();
        let StartExecResults::Attached { mut output, mut input } = client.start_exec(&id, None).await? else {
            return Err(io::Error::other("the engine did not attach").into());
        };

        let (mut stdout, mut stderr, mut truncated) = (Vec::new(), Vec::new(), false);
        let feed = async {
            // A command may end without reading its input; its exit code tells the rest.
            tokio::io::copy(&mut stdin, &mut input).await.ok();
            input.shutdown().await.ok();
            std::future::pending().await
        };
        let drain = async {
            loop {
                let (kept, bytes) = match (output.try_next().await, &mut file) {
                    (Ok(Some(LogOutput::StdErr { message })), _) => (&mut stderr, message),
                    (Ok(Some(chunk)), None) => (&mut stdout, chunk.into_bytes()),
                    (Ok(Some(chunk)), Some(file)) => {
                        file.write_all(&chunk.into_bytes()).await?;
                        continue;
                    }
                    // The engine resets the connection when it closes it with input unread.
                    (Err(Error::IOError { err }), _) if err.kind() == io::ErrorKind::ConnectionReset => return Ok(()),
                    (end, _) => return end.map(drop),
                };
                let room = Output::LIMIT - kept.len();
                truncated |= bytes.len() > room;
                kept.extend(&bytes[..bytes.len().min(room)]);
            }
        };
        tokio::select! {
            outcome = drain => outcome?,
            () = feed => {}
        }

        let code = loop {
            let state = client.inspect_exec(&id).await?;
            match state.exit_code {
                Some(code) if state.running != Some(true) => break code as u32,
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        };
        let exit =
            if code == KILLED && started.elapsed() >= command.timeout { Exit::TimedOut } else { Exit::Code(code) };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Output { exit, stdout: text(&stdout), stderr: text(&stderr), truncated })
    }

    async fn execute(
        &self,
        operation: &str,
        command: &Command,
        stdin: impl AsyncRead + Unpin + Send,
        file: Option<&mut tokio::fs::File>,
    ) -> Result<Output, TransportError> {
        let output = tokio::time::timeout(command.timeout + ENGINE_GRACE, self.exchange(command, stdin, file))
            .await
            .map_err(|_| self.error(operation, "the engine stopped answering"))?
            .map_err(|error| self.error(operation, describe(&error)))?;
        // A container's death looks like a failure of the command that was running in it, and the engine
        // goes on calling it running for a moment. Only another command tells.
        if matches!(output.exit, Exit::Code(126..)) {
            let probe = Command::argv(["true"]);
            let answer = tokio::time::timeout(ENGINE_GRACE, self.exchange(&probe, tokio::io::empty(), None)).await;
            if !matches!(answer, Ok(Ok(output)) if output.succeeded()) {
                return Err(self.error(operation, "the container is no longer running"));
            }
        }
        Ok(output)
    }

    fn error(&self, operation: &str, cause: impl ToString) -> TransportError {
        TransportError { node: self.container.clone(), operation: operation.into(), cause: cause.to_string() }
    }

    fn require_success(&self, operation: &str, output: &Output) -> Result<(), TransportError> {
        if output.succeeded() { Ok(()) } else { Err(self.error(operation, output.describe_failure())) }
    }
}

#[async_trait]
impl Transport for Exec {
    async fn run(&self, command: &Command) -> Result<Output, TransportError> {
        self.execute("run a command", command, command.stdin.as_slice(), None).await
    }

    async fn put(&self, files: &[Upload]) -> Result<(), TransportError> {
        let (operation, files) = ("receive files", files.to_vec());
        let archive = tokio::task::spawn_blocking(move || archive(&files)).await.map_err(io::Error::other).flatten();
        let archive = tokio::fs::File::from_std(archive.map_err(|cause| self.error(operation, cause))?);
        let unpack = Command::argv(["tar", "--extract", "--touch", "--directory=/", "--file=-"]);
        let output =
            self.execute(operation, &unpack, tokio::io::BufReader::with_capacity(1 << 20, archive), None).await?;
        self.require_success(operation, &output)
    }

    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError> {
        let operation = &format!("copy {guest} to {}", host.display());
        let mut file = tokio::fs::File::create(host).await.map_err(|cause| self.error(operation, cause))?;
        let output =
            self.execute(operation, &Command::argv(["cat", "--", guest]), tokio::io::empty(), Some(&mut file)).await?;
        file.flush().await.map_err(|cause| self.error(operation, cause))?;
        self.require_success(operation, &output)
    }

    fn attach(&self, argv: &[String], terminal: bool) -> tokio::process::Command {
        let mut command = tokio::process::Command::new("docker");
        command.args(["exec", "--interactive"]).args(terminal.then_some("--tty")).arg(&self.container).args(argv);
        command
    }
}

fn archive(files: &[Upload]) -> io::Result<std::fs::File> {
    let mut builder = tar::Builder::new(tempfile::tempfile()?);
    for file in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(file.mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        let path = file.path.trim_start_matches('/');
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
