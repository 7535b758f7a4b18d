//! The transport to Windows. Each command travels as a batch file, so that only its name passes through
//! whatever shell lies on the way, and its exit code comes back as text, with all 32 bits.

use std::io;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Transport, TransportError, Upload};
use crate::command::{Command, Exit, Output, Program};
use crate::shell::cmd;

/// As Wine spells it on its disk.
const SCRATCH: &str = r"C:\windows\temp";

pub(super) struct Windows {
    pub(super) node: String,
    /// Moves files, and starts a program whose arguments need no quoting.
    pub(super) carrier: Arc<dyn Transport>,
}

/// Stands before and after the command's own stderr. It is not the file's name, which error messages repeat.
fn mark(name: &str) -> String {
    format!("{name}-mark")
}

/// The batch file `name`, and what it needs beside it. It calls itself for the command, which may then `exit`.
fn files(command: &Command, name: &str) -> Result<Vec<Upload>, String> {
    let one_line = |text: String| match text.contains(['\r', '\n']) {
        true => Err(format!("cmd cannot take a line break in {text:?}")),
        false => Ok(cmd::escape(&text)),
    };
    let (mut uploads, path) = (Vec::new(), format!(r"{SCRATCH}\{name}"));
    let mut lines = ["@echo off", r#"if "%~1"=="body" goto body"#, "chcp 65001 <nul >nul"].map(String::from).to_vec();
    for (variable, value) in &command.env {
        lines.push(one_line(format!("set \"{variable}={value}\""))?);
    }
    lines.extend([format!("cmd /d /c {path}.cmd body"), format!(">&2 echo {} %errorlevel%", mark(name))]);
    // The body writes the first mark, so a failure to start it is never taken for the command's exit code.
    lines.extend([format!("del {path}.* & exit 0"), ":body".into(), format!(">&2 echo {}", mark(name))]);
    if let Some(folder) = &command.folder {
        // Wine's cmd runs both sides of `||`.
        lines.extend([one_line(cmd::arguments(["cd", "/d", folder]))?, "if errorlevel 1 exit /b 1".into()]);
    }
    match &command.program {
        Program::Argv(words) => lines.push(one_line(cmd::arguments(words))?),
        Program::Sh(script) => lines.extend(script.lines().map(Into::into)),
        Program::PowerShell(script) => {
            // Without the byte order mark, Windows PowerShell reads a file in the system's code page.
            let text = format!("\u{feff}[Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); {script}");
            uploads.push(Upload::bytes(format!("{path}.ps1"), text));
            lines.push(format!("powershell -NoProfile -NonInteractive -ExecutionPolicy Bypass -File {path}.ps1"));
        }
    }
    lines.push("exit /b %errorlevel%\r\n".into());
    uploads.push(Upload::bytes(format!("{path}.cmd"), lines.join("\r\n")));
    Ok(uploads)
}

/// The command's own output, from that of its batch file.
fn unframe(output: Output, name: &str) -> Result<Output, String> {
    let (stdout, stderr) = (output.stdout.replace("\r\n", "\n"), output.stderr.replace("\r\n", "\n"));
    let mark = mark(name);
    let mut parts = stderr.split(&mark).skip(1);
    let own = parts.next().unwrap_or_default().trim_start_matches(' ').strip_prefix('\n').unwrap_or_default();
    // cmd prints a code with the top bit set as a negative number.
    let code = parts.last().and_then(|end| end.split_whitespace().next()?.parse::<i64>().ok());
    let exit = match (code, output.exit) {
        (Some(code), _) => Exit::Code(code as u32),
        (None, Exit::TimedOut) => Exit::TimedOut,
        (None, _) if output.truncated => return Err("its exit code lies past the limit for output".into()),
        (None, _) => return Err(format!("cmd did not run it to its end: {}", output.describe_failure())),
    };
    Ok(Output { exit, stdout, bytes: Vec::new(), stderr: own.into(), truncated: output.truncated })
}

#[async_trait]
impl Transport for Windows {
    async fn run(&self, command: &Command) -> Result<Output, TransportError> {
        let name = crate::command::random_mark();
        let failed = |cause| TransportError::new(&self.node, "run a command", cause);
        self.carrier.put(&files(command, &name).map_err(failed)?).await?;
        // The last word is not read. It takes the stray quote that some releases of sshd leave at a command's end.
        let start = Command::argv(["cmd", "/d", "/c", &format!(r"{SCRATCH}\{name}.cmd"), "start", "now"]);
        let output = self.carrier.run(&start.stdin(command.stdin.clone()).timeout(command.timeout)).await?;
        unframe(output, &name).map_err(failed)
    }

    async fn put(&self, files: &[Upload]) -> Result<(), TransportError> {
        match files.iter().find(|file| file.name().starts_with('/')) {
            Some(file) => Err(TransportError::new(
                &self.node,
                "receive files",
                format!("{} names no drive, such as C:", file.name()),
            )),
            None => self.carrier.put(files).await,
        }
    }

    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError> {
        self.carrier.get(guest, host).await
    }

    fn attach(&self, argv: &[String], terminal: bool) -> io::Result<tokio::process::Command> {
        self.carrier.attach(argv, terminal)
    }

    async fn hang_up(&self) {
        self.carrier.hang_up().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_comes_back_whole_and_a_lost_connection_or_a_failed_start_is_no_exit_code() {
        let read = |stderr: &str| {
            let output = Output {
                exit: Exit::Code(255),
                stdout: "a\r\n".into(),
                bytes: Vec::new(),
                stderr: stderr.into(),
                truncated: false,
            };
            unframe(output, "N").map(|output| (output.exit, output.stdout, output.stderr))
        };
        assert_eq!(
            read("Welcome\r\nN-mark\r\nAt N.ps1:1N-mark -1073741819\r\n"),
            Ok((Exit::Code(0xC000_0005), "a\n".into(), "At N.ps1:1".into()))
        );
        assert!(read("N-mark\r\nConnection reset").is_err());
        assert!(read("Can't recognize 'cmd /d /c N.cmd body'\r\nN-mark 9009\r\n").unwrap_err().contains("recognize"));
    }

    #[test]
    fn a_line_break_never_becomes_a_second_command() {
        assert!(files(&Command::argv(["echo", "a\r\ndel b"]), "N").is_err());
        assert!(files(&Command::argv(["echo"]).env("A", "a\ndel b"), "N").is_err());
    }
}
