//! A user's script on the harness's own machine.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Signal, apart, signal_group};
use crate::command::{Capture, Exit, Output};

/// Ends what the script has started, also when the run is cancelled.
struct Group(Option<i32>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.into_iter().for_each(|leader| drop(signal_group(leader, Signal::Kill)));
    }
}

pub(crate) async fn run_script(
    script: &str,
    folder: &Path,
    env: &[(String, String)],
    limit: Duration,
) -> io::Result<Output> {
    let mut command = tokio::process::Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).envs(env.iter().cloned()).kill_on_drop(true);
    let mut child = apart(&mut command).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let group = Group(child.id().and_then(|id| id.try_into().ok()));
    let ([mut out, mut err], stdout, stderr) = (<[Capture; 2]>::default(), child.stdout.take(), child.stderr.take());
    let exit = {
        let reading = async { tokio::join!(read(stdout, &mut out), read(stderr, &mut err)) };
        let mut reading = std::pin::pin!(futures_util::future::maybe_done(reading));
        let ending = tokio::time::timeout(limit, child.wait());
        let status = tokio::select! {
            status = ending => status,
            never = async { reading.as_mut().await; std::future::pending().await } => never,
        };
        drop(group);
        // A process that has left the group, such as a shared ssh connection, may hold the streams open.
        tokio::time::timeout(Duration::from_secs(1), reading).await.ok();
        match status {
            Ok(status) => Exit::Code(status?.code().map_or(137, |code| code as u32)),
            Err(_) => Exit::TimedOut,
        }
    };
    Ok(Output::new(exit, [out, err]))
}

async fn read(stream: Option<impl AsyncRead + Unpin>, capture: &mut Capture) {
    let (Some(mut stream), mut buffer) = (stream, vec![0; 8192]) else { return };
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        capture.add(&buffer[..count]);
    }
}
