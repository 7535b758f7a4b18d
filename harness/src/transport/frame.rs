//! Frames a command's output with a random mark, which also carries its exit code.
//!
//! A lost connection is then never taken for an exit code, a login script's output is left out, and a process in
//! the background does not hold the answer up.

use std::io;

use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::command::{Capture, Command, Os, Output, tail};
use crate::shell;

const CODE_DIGITS: usize = 3;

/// The connection ended before the command's closing mark.
#[derive(Debug)]
pub(super) struct Lost {
    last_words: String,
}

impl From<Lost> for io::Error {
    fn from(lost: Lost) -> Self {
        Self::other(if lost.last_words.is_empty() { "the connection was lost".into() } else { lost.last_words })
    }
}

/// Reads what [`line`] prints. Standard output goes to `file` when there is one.
pub(super) async fn read(
    command: &Command,
    mark: &str,
    [stdout, stderr]: [&mut (dyn AsyncRead + Unpin + Send); 2],
    file: Option<&mut File>,
) -> io::Result<Result<Output, Lost>> {
    let (started, [out, err]) = (std::time::Instant::now(), command.captures());
    Ok(match tokio::try_join!(unframe(stdout, mark, out, file), unframe(stderr, mark, err, None))? {
        (Ok((code, out)), Ok((_, err))) => Ok(Output::of_timed(code, started.elapsed() >= command.timeout, [out, err])),
        (_, Err(lost)) => Err(lost),
        _ => Err(Lost { last_words: String::new() }),
    })
}

/// One line of sh that runs the command between two marks. The shell must have a line break in `$nl`.
pub(super) fn line(command: &Command, os: Os, mark: &str) -> String {
    let env = command.env.iter().map(|(name, value)| format!("{name}={value}"));
    // Each line break is inside single quotes by now.
    let words = shell::join(env.chain(command.timed_argv(os)));
    let run = format!("cd {} && exec env {words}", shell::quote(command.folder.as_deref().unwrap_or("/")));
    let both = |text: &str| format!("printf {text}; printf {text} >&2");
    // The shell's own "Killed" is no part of the command's output.
    let quietly = format!("{{ ({run}) 2>&3 3>&-; code=$?; }} 3>&2 2>/dev/null").replace('\n', r#"'"$nl"'"#);
    format!("{}; {quietly}; {}\n", both(mark), both(&format!("{mark}%0{CODE_DIGITS}d $code")))
}

/// A line that prints the two marks and runs nothing.
pub(super) fn empty_line(mark: &str) -> String {
    format!("printf {0}; printf {0} >&2\n", format_args!("{mark}{mark}{:0CODE_DIGITS$}", 0))
}

/// The exit code, and what lies between the marks.
async fn unframe(
    mut stream: impl AsyncRead + Unpin,
    mark: &str,
    mut capture: Capture,
    mut file: Option<&mut File>,
) -> io::Result<Result<(u32, Capture), Lost>> {
    /// Enough for a mark that is split, and for the last words of a broken connection.
    const HELD_BACK: usize = 1024;
    let (mut pending, mut is_inside) = (Vec::with_capacity(1 << 16), false);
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
            let last_words = tail(&String::from_utf8_lossy(&pending), 4).join("\n");
            return Ok(Err(Lost { last_words }));
        }
    }
}
