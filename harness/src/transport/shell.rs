//! The transport through a shell's standard streams: over ssh, or on this very machine.
//!
//! A random mark frames each command's output and carries its exit code. So a lost connection is never
//! taken for exit 255, a login script's chatter is left out, and a process in the background holds nothing
//! up. The command travels as the first line of input, where no list of processes shows it.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::Ssh;
use super::posix::{Input, Streams};
use crate::command::{Capture, Command, Os, Output, tail};
use crate::{host, shell};

/// How long after a command's own time-out the guest may take to say so.
const GRACE: Duration = Duration::from_secs(120);
/// Runs its arguments as root, who owns that file.
const AS_ROOT: &str = r#"[ -O /etc/passwd ] || set -- sudo -n -H -- "$@"; exec "$@""#;
const OBEY_FIRST_LINE: &str = "nl='\n'; IFS= read -r line && eval \"$line\"";
const CODE_DIGITS: usize = 3;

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

    async fn exchange(&self, command: &Command, stdin: Input<'_>, file: Option<&mut File>) -> io::Result<Output> {
        let mut launcher = self.launcher(&["sh", "-c", OBEY_FIRST_LINE], false)?;
        launcher.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let (mut child, started) = (host::apart(&mut launcher).spawn()?, Instant::now());
        let (Some(mut input), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let mark = crate::command::random_mark();
        let feed = async {
            // A command may end without reading its input; its exit code tells the rest.
            input.write_all(first_line(command, self.os, &mark).as_bytes()).await.ok();
            tokio::io::copy(stdin, &mut input).await.ok();
            drop(input);
            std::future::pending().await
        };
        let ends = tokio::select! {
            ends = async { tokio::try_join!(unframe(stdout, &mark, file), unframe(stderr, &mark, None)) } => ends?,
            never = feed => never,
        };
        match ends {
            (Ok((code, stdout)), Ok((_, stderr))) => {
                Ok(Output::of_timed(code, started.elapsed() >= command.timeout, [stdout, stderr]))
            }
            (_, Err(said)) if !said.is_empty() => Err(io::Error::other(said)),
            _ => Err(io::Error::other("the connection was lost")),
        }
    }
}

fn first_line(command: &Command, os: Os, mark: &str) -> String {
    let env = command.env.iter().map(|(name, value)| format!("{name}={value}"));
    // Each line break is inside single quotes by now.
    let words = shell::join(env.chain(command.timed_argv(os)));
    let run = format!("cd {} && exec env {words}", shell::quote(command.folder.as_deref().unwrap_or("/")));
    let both = |text: &str| format!("printf {text}; printf {text} >&2");
    // The shell's own "Killed" is no part of the command's output.
    let quietly = format!("{{ ({run}) 2>&3 3>&-; code=$?; }} 3>&2 2>/dev/null").replace('\n', r#"'"$nl"'"#);
    format!("{}; {quietly}; {}\n", both(mark), both(&format!("{mark}%0{CODE_DIGITS}d $code")))
}

/// The exit code and what lies between the marks. If the stream ends first, its last lines.
async fn unframe(
    mut stream: impl AsyncRead + Unpin,
    mark: &str,
    mut file: Option<&mut File>,
) -> io::Result<Result<(u32, Capture), String>> {
    /// Enough for a mark that is split, and for the last words of a broken connection.
    const HELD_BACK: usize = 1024;
    let (mut pending, mut capture, mut is_inside) = (Vec::with_capacity(1 << 16), Capture::default(), false);
    loop {
        let found = memchr::memmem::find(&pending, mark.as_bytes());
        let passed: Vec<u8> = pending.drain(..found.unwrap_or(pending.len().saturating_sub(HELD_BACK))).collect();
        match &mut file {
            _ if !is_inside => {}
            Some(file) => file.write_all(&passed).await?,
            None => capture.add(&passed),
        }
        if found.is_some() && !is_inside {
            pending.drain(..mark.len());
            is_inside = true;
            continue;
        }
        if let Some(code) = found.and(pending.get(mark.len()..mark.len() + CODE_DIGITS)) {
            return Ok(Ok((String::from_utf8_lossy(code).parse().map_err(io::Error::other)?, capture)));
        }
        if stream.read_buf(&mut pending).await? == 0 {
            return Ok(Err(tail(&String::from_utf8_lossy(&pending), 4).join("\n")));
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

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        self.launcher(&argv.iter().map(String::as_str).collect::<Vec<_>>(), terminal)
    }

    async fn hang_up(&self) {
        if let Some(folder) = &self.folder {
            Ssh::hang_up(folder).await;
        }
    }
}
