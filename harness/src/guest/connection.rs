//! The harness's own channel to one node, with every command recorded in the cell's transcript.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use super::transcript::Transcript;
use crate::command::{Command, Os, Output};
use crate::outcome::Abort;
use crate::platform::facts::{Facts, Scope, Subject};
use crate::platform::{Manager, Survey, system};
use crate::transport::{Transport, Upload};

#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) name: String,
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) transcript: Arc<Transcript>,
    /// How many times as long as usual the node may take.
    pub(crate) slowdown: u32,
}

impl Connection {
    /// An error of the testbed. `operation` completes "cannot …".
    pub(crate) fn broken(&self, operation: &str, cause: impl Display) -> Abort {
        anyhow::anyhow!("{cause}").context(format!("{}: cannot {operation}", self.name)).into()
    }

    pub(crate) async fn run(&self, command: &Command) -> Result<Output, Abort> {
        let since = Instant::now();
        let output = self.transport.run(command).await?;
        tracing::debug!(on = self.name, %command, exit = %output.exit, took = ?since.elapsed(), "a command ended");
        self.transcript.command(&self.name, command, &output, since)?;
        Ok(output)
    }

    /// A command of the harness's own shares a session. On a slow node it gets more time, and polls less often.
    pub(crate) fn as_probe(&self, command: &Command) -> Command {
        command.clone().probe().timeout(command.timeout * self.slowdown).env("PACE", self.slowdown.to_string())
    }

    pub(crate) async fn probe(&self, command: &Command) -> Result<Output, Abort> {
        self.run(&self.as_probe(command)).await
    }

    /// For the harness's own commands, whose failure is never the agent's. Returns standard output.
    pub(crate) async fn must(&self, operation: &str, command: &Command) -> Result<String, Abort> {
        let output = self.probe(command).await?;
        if output.succeeded() { Ok(output.stdout) } else { Err(self.broken(operation, output.describe_failure())) }
    }

    pub(crate) async fn put(&self, files: &[Upload]) -> Result<(), Abort> {
        if files.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = files.iter().map(Upload::name).collect();
        self.transcript.note(&format!("{} receives {}", self.name, paths.join(" ")))?;
        Ok(self.transport.put(files).await?)
    }

    /// Returns the id of the boot that is ending.
    pub(super) async fn reboot(&self, os: Os) -> Result<String, Abort> {
        let old = self.must("read the boot id", &system::read_boot_id(os)).await?;
        self.must("reboot", &system::reboot(os)).await.map(|_| old)
    }

    /// The answer may be large, so it is parsed away from the thread that watches other cells.
    pub(super) async fn survey(&self, manager: Manager, subject: &Subject, scope: Scope) -> Result<Facts, Abort> {
        let survey = Survey::new(manager, subject, scope);
        let output = self.probe(&survey.command).await?;
        tokio::task::spawn_blocking(move || survey.parse(&output))
            .await
            .map_err(|cause| self.broken("read a survey", cause))
    }
}
