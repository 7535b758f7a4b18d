//! Long-lived shells in a Linux node. They carry its probes, since starting a connection costs more than most do.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::frame::{self, Lost};
use super::streams::{Input, Pipes, Streams};
use crate::command::{Command, Exit, Os, Output, random_mark};

/// The probes leave out each process that has this in its command line.
const NAME: &str = "harness-session";
const SERVER: &str = include_str!("../../guest/session.sh");
/// How many sessions are kept for later. More are opened while more commands run at once.
const KEPT: usize = 3;
/// How long after a command's own time-out the guest may take to say so.
const GRACE: Duration = Duration::from_secs(120);

/// The sessions that are idle. One that is in use is not in here, so a cancelled command takes its session with it.
#[derive(Default)]
pub(super) struct Sessions(Mutex<Vec<Pipes>>);

impl Sessions {
    fn idle(&self) -> MutexGuard<'_, Vec<Pipes>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn close(&self) {
        self.idle().clear();
    }

    /// `size` is the length of `stdin`. A session that dies during the command is an error, never an exit code.
    pub(super) async fn execute(
        &self,
        streams: &dyn Streams,
        command: &Command,
        (stdin, size): (Input<'_>, u64),
        file: Option<&mut File>,
    ) -> io::Result<Output> {
        let execute = async {
            let mut session = self.take(streams).await?;
            let output = exchange(&mut session, command, stdin, size, file).await?.map_err(died)?;
            // When a node is killed, its session may live just long enough to report the command's death.
            if matches!(output.exit, Exit::Code(128..)) {
                let (nothing, mut empty) = (Command::argv(["true"]), tokio::io::empty());
                exchange(&mut session, &nothing, &mut empty, 0, None).await?.map_err(died)?;
            }
            let mut idle = self.idle();
            if idle.len() < KEPT {
                idle.push(session);
            }
            Ok(output)
        };
        tokio::time::timeout(command.timeout + GRACE, execute)
            .await
            .map_err(|_| io::Error::other("it stopped answering"))?
    }

    /// An idle session that still answers, or else a new one. A reboot ends them all while nobody is looking.
    async fn take(&self, streams: &dyn Streams) -> io::Result<Pipes> {
        loop {
            let Some(mut session) = self.idle().pop() else { break };
            if answers(&mut session).await {
                return Ok(session);
            }
        }
        streams.open(&["bash", "-c", SERVER, NAME]).await
    }
}

/// Takes no new process in the guest.
async fn answers(session: &mut Pipes) -> bool {
    let mark = random_mark();
    let request = format!("0\n{}", frame::empty_line(&mark));
    let sent = session.input.write_all(request.as_bytes()).await.and(session.input.flush().await);
    let streams: [Input<'_>; 2] = [&mut session.stdout, &mut session.stderr];
    sent.is_ok() && matches!(frame::read(&Command::sh(""), &mark, streams, None).await, Ok(Ok(_)))
}

async fn exchange(
    Pipes { input, stdout, stderr, .. }: &mut Pipes,
    command: &Command,
    stdin: Input<'_>,
    size: u64,
    file: Option<&mut File>,
) -> io::Result<Result<Output, Lost>> {
    let mark = random_mark();
    let feed = async {
        input.write_all(format!("{size}\n{}", frame::line(command, Os::Linux, &mark)).as_bytes()).await?;
        tokio::io::copy(stdin, input).await?;
        input.flush().await
    };
    // A write fails only when the session has ended, and then the reader has its last words.
    tokio::join!(feed, frame::read(command, &mark, [stdout, stderr], file)).1
}

fn died(lost: Lost) -> io::Error {
    io::Error::other(format!(
        "its session ended ({}); see whether the node is no longer running, or its disk is full",
        io::Error::from(lost)
    ))
}
