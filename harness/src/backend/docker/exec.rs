//! The transport into a container. Files travel through exec too: the engine's archive calls do not
//! see folders that are in memory.

use std::io;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::{CreateExecOptions, StartExecResults};
use futures_util::TryStreamExt;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::{Docker, describe};
use crate::command::{Capture, Command, Exit, Os, Output};
use crate::transport::posix::{Input, Streams};

/// How long after a command's own time-out the engine may take to say so.
const ENGINE_GRACE: Duration = Duration::from_secs(60);

pub(super) struct Exec {
    pub(super) docker: Docker,
    pub(super) container: String,
}

impl Exec {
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

        let [mut stdout, mut stderr] = [Capture::default(), Capture::default()];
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

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        let mut command = tokio::process::Command::new("docker");
        command.args(["exec", "--interactive"]).args(terminal.then_some("--tty")).arg(&self.container).args(argv);
        Ok(command)
    }
}
