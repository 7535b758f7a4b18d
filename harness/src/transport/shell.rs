//! The transport through a shell's standard streams: over ssh, or on this very machine.
//!
//! A command travels as the first line of input, where no list of processes shows it.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::streams::{Input, Pipes, Streams};
use super::{Ssh, frame};
use crate::command::{Command, Os, Output};
use crate::{host, shell};

/// How long after a command's own time-out the guest may take to say so.
const GRACE: Duration = Duration::from_secs(120);
/// Runs its arguments as root, who owns that file.
const AS_ROOT: &str = r#"[ -O /etc/passwd ] || set -- sudo -n -H -- "$@"; exec "$@""#;
const OBEY_FIRST_LINE: &str = "nl='\n'; IFS= read -r line && eval \"$line\"";

pub(crate) struct Shell {
    pub(crate) node: String,
    /// Where the machine's [`Ssh`] is stored. `None` for this machine.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) os: Os,
}

impl Shell {
    fn launcher(&self, argv: &[&str], terminal: bool) -> io::Result<tokio::process::Command> {
        let words = ["sh", "-c", AS_ROOT, "sh"].into_iter().chain(argv.iter().copied());
        let Some(folder) = &self.folder else {
            let mut command = tokio::process::Command::new("sh");
            command.args(words.skip(1));
            return Ok(command);
        };
        let mut command = Ssh::load(folder)?.command(folder, &[if terminal { "-t" } else { "-T" }]);
        command.arg(shell::join(words));
        Ok(command)
    }

    fn spawn(&self, argv: &[&str]) -> io::Result<Pipes> {
        let mut launcher = self.launcher(argv, false)?;
        launcher.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = host::apart(&mut launcher).spawn()?;
        let (Some(input), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        Ok(Pipes {
            input: Box::pin(input),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            _owner: Box::new(child),
        })
    }

    async fn exchange(&self, command: &Command, stdin: Input<'_>, file: Option<&mut File>) -> io::Result<Output> {
        let Pipes { mut input, mut stdout, mut stderr, _owner } = self.spawn(&["sh", "-c", OBEY_FIRST_LINE])?;
        let mark = crate::command::random_mark();
        let feed = async {
            // A command may end without reading its input; its exit code tells the rest.
            input.write_all(frame::line(command, self.os, &mark).as_bytes()).await.ok();
            tokio::io::copy(stdin, &mut input).await.ok();
            drop(input);
            std::future::pending().await
        };
        tokio::select! {
            output = frame::read(command, &mark, [&mut stdout, &mut stderr], file) => Ok(output??),
            never = feed => never,
        }
    }
}

#[async_trait]
impl Streams for Shell {
    fn node(&self) -> &str {
        &self.node
    }

    async fn execute(&self, command: &Command, stdin: Input<'_>, file: Option<&mut File>) -> Result<Output, String> {
        let outcome = tokio::time::timeout(command.timeout + GRACE, self.exchange(command, stdin, file)).await;
        outcome.map_err(|_| "it stopped answering")?.map_err(|cause| cause.to_string())
    }

    async fn open(&self, argv: &[&str]) -> io::Result<Pipes> {
        self.spawn(argv)
    }

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        self.launcher(&argv.iter().map(String::as_str).collect::<Vec<_>>(), terminal)
    }

    async fn hang_up(&self) {
        if let Some(folder) = &self.folder {
            Ssh::hang_up(folder).await;
        }
    }
}
