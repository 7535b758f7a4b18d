//! The transport into a container. Files travel through exec too: the engine's archive calls do not
//! see folders that are in memory.

use std::io;
use std::pin::Pin;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::{CreateExecOptions, StartExecResults};
use futures_util::{Stream, TryStreamExt};
use tokio::fs::File;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::task::AbortOnDropHandle;

use super::{Docker, describe};
use crate::command::{Command, Exit, Os, Output};
use crate::transport::streams::{Input, Pipes, Streams};

/// How long after a command's own time-out the engine may take to say so.
const ENGINE_GRACE: Duration = Duration::from_secs(60);

pub(super) struct Exec {
    pub(super) docker: Docker,
    pub(super) container: String,
}

/// An exec that has started: its id, its two output streams in one, and its input.
type Started = (String, Pin<Box<dyn Stream<Item = Result<LogOutput, Error>> + Send>>, Pin<Box<dyn AsyncWrite + Send>>);

impl Exec {
    async fn start(&self, options: CreateExecOptions<String>) -> Result<Started, Error> {
        let options = CreateExecOptions {
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..options
        };
        tracing::debug!(container = self.container, "docker exec");
        let id = self.docker.client.create_exec(&self.container, options).await?.id;
        match self.docker.client.start_exec(&id, None).await? {
            StartExecResults::Attached { output, input } => Ok((id, output, input)),
            StartExecResults::Detached => Err(io::Error::other("the engine did not attach").into()),
        }
    }

    async fn exchange(
        &self,
        command: &Command,
        stdin: Input<'_>,
        mut file: Option<&mut File>,
    ) -> Result<Output, Error> {
        let options = CreateExecOptions {
            cmd: Some(command.timed_argv(Os::Linux)),
            env: Some(command.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: command.folder.clone(),
            ..Default::default()
        };
        let (client, started) = (&self.docker.client, Instant::now());
        let (id, mut output, mut input) = self.start(options).await?;
        let [mut stdout, mut stderr] = command.captures();
        let feed = async {
            // A command may end without reading its input; its exit code tells the rest.
            tokio::io::copy(stdin, &mut input).await.ok();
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
                kept.add(&bytes);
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
        Ok(Output::of_timed(code, started.elapsed() >= command.timeout, [stdout, stderr]))
    }
}

#[async_trait]
impl Streams for Exec {
    fn node(&self) -> &str {
        &self.container
    }

    async fn execute(&self, command: &Command, stdin: Input<'_>, file: Option<&mut File>) -> Result<Output, String> {
        let output = tokio::time::timeout(command.timeout + ENGINE_GRACE, self.exchange(command, stdin, file))
            .await
            .map_err(|_| "the engine stopped answering")?
            .map_err(|error| describe(&error))?;
        // A container's death looks like a failure of the command that was running in it, and the engine
        // goes on calling it running for a moment. Only another command tells.
        if matches!(output.exit, Exit::Code(126..)) {
            let (probe, mut nothing) = (Command::argv(["true"]), tokio::io::empty());
            let answer = tokio::time::timeout(ENGINE_GRACE, self.exchange(&probe, &mut nothing, None)).await;
            if !matches!(answer, Ok(Ok(output)) if output.succeeded()) {
                return Err("the container is no longer running, or the engine's disk is full; \
                            see whether something killed it, and what `docker system df` says"
                    .into());
            }
        }
        Ok(output)
    }

    async fn open(&self, argv: &[&str]) -> io::Result<Pipes> {
        let options =
            CreateExecOptions { cmd: Some(argv.iter().map(ToString::to_string).collect()), ..Default::default() };
        let (_, mut output, input) = self.start(options).await.map_err(|error| io::Error::other(describe(&error)))?;
        let [(stdout, mut to_stdout), (stderr, mut to_stderr)] = [(); 2].map(|()| tokio::io::duplex(1 << 18));
        let split = tokio::spawn(async move {
            while let Ok(Some(chunk)) = output.try_next().await {
                let pipe = if matches!(chunk, LogOutput::StdErr { .. }) { &mut to_stderr } else { &mut to_stdout };
                if pipe.write_all(&chunk.into_bytes()).await.is_err() {
                    break;
                }
            }
        });
        Ok(Pipes {
            input,
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            _owner: Box::new(AbortOnDropHandle::new(split)),
        })
    }

    /// Each exec is a connection of its own, so there is none to close.
    async fn hang_up(&self) {}

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        let mut command = super::address::client();
        command.args(["exec", "--interactive"]).args(terminal.then_some("--tty")).arg(&self.container).args(argv);
        Ok(command)
    }
}
