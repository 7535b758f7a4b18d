//! A command for a guest, and what came of it. A transport decides how to encode it.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use crate::shell;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::Display)]
#[strum(serialize_all = "PascalCase")]
#[serde(rename_all = "lowercase")]
#[expect(clippy::enum_variant_names, reason = "it is the system's name")]
pub(crate) enum Os {
    #[default]
    Linux,
    Windows,
    #[strum(to_string = "macOS")]
    MacOs,
}

impl Os {
    pub(crate) const HOST: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::MacOs
    } else {
        Self::Linux
    };

    pub(crate) fn is_linux(&self) -> bool {
        *self == Self::Linux
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Program {
    Argv(Vec<String>),
    /// A script for the guest's own shell: sh, or on Windows, cmd.
    Sh(String),
    PowerShell(String),
}

#[derive(Debug, Clone)]
pub(crate) struct Command {
    pub(crate) program: Program,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) folder: Option<String>,
    pub(crate) stdin: Vec<u8>,
    /// When it passes, the process and its children are killed in the guest.
    pub(crate) timeout: Duration,
    /// It leaves no process behind, so it may share a session with others.
    pub(crate) is_probe: bool,
    /// Its standard output may be large, and comes back undecoded in [`Output::bytes`].
    pub(crate) is_large: bool,
    /// Its standard output stays out of the logs.
    pub(crate) is_private: bool,
}

impl Command {
    pub(crate) fn new(program: Program) -> Self {
        Self {
            program,
            env: Vec::new(),
            folder: None,
            stdin: Vec::new(),
            timeout: Duration::from_secs(300),
            is_probe: false,
            is_large: false,
            is_private: false,
        }
    }

    pub(crate) fn argv<S: Into<String>>(words: impl IntoIterator<Item = S>) -> Self {
        Self::new(Program::Argv(words.into_iter().map(Into::into).collect()))
    }

    pub(crate) fn sh(script: &str) -> Self {
        Self::new(Program::Sh(script.into()))
    }

    pub(crate) fn arguments<'a>(mut self, more: impl IntoIterator<Item = &'a str>) -> Self {
        match &mut self.program {
            Program::Argv(words) => words.extend(more.into_iter().map(Into::into)),
            Program::Sh(script) => script.push_str(&format!(" {}", shell::join(more))),
            Program::PowerShell(script) => {
                script.extend(more.into_iter().map(|word| format!(" {}", shell::powershell::quote(word))))
            }
        }
        self
    }

    /// For a POSIX guest, which keeps the time itself: no transport can end a process there.
    pub(crate) fn timed_argv(&self, os: Os) -> Vec<String> {
        let timer: &[&str] = match os {
            Os::MacOs => &["perl", "-e", include_str!("../guest/timeout.pl"), "--"],
            _ => &["timeout", "--signal=KILL"],
        };
        let mut argv: Vec<String> = timer.iter().map(ToString::to_string).collect();
        argv.push(self.timeout.as_secs_f64().max(0.001).to_string());
        match &self.program {
            Program::Argv(words) => argv.extend(words.iter().cloned()),
            Program::Sh(script) => argv.extend(["sh", "-c", script].map(Into::into)),
            Program::PowerShell(script) => {
                argv.extend(["pwsh", "-NoProfile", "-NonInteractive", "-Command", script].map(Into::into))
            }
        }
        argv
    }

    pub(crate) fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.retain(|(other, _)| other != name);
        self.env.push((name.into(), value.into()));
        self
    }

    pub(crate) fn folder(self, folder: &str) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub(crate) fn stdin(self, stdin: impl Into<Vec<u8>>) -> Self {
        Self { stdin: stdin.into(), ..self }
    }

    pub(crate) fn probe(self) -> Self {
        Self { is_probe: true, ..self }
    }

    pub(crate) fn large(self) -> Self {
        Self { is_large: true, ..self }
    }

    /// Empty buffers for its standard output and its standard error.
    pub(crate) fn captures(&self) -> [Capture; 2] {
        [Capture { is_large: self.is_large, ..Capture::default() }, Capture::default()]
    }

    pub(crate) fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.program {
            Program::Argv(words) => f.write_str(&shell::join(words)),
            Program::Sh(script) | Program::PowerShell(script) => f.write_str(script.trim_end()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Code(u32),
    TimedOut,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Output {
    pub(crate) exit: Exit,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// The standard output of a large command, whose `stdout` is empty.
    pub(crate) bytes: Vec<u8>,
    /// A stream passed its limit, and its end was dropped.
    pub(crate) truncated: bool,
}

impl Output {
    pub(crate) const LIMIT: usize = 8 << 20;
    /// For the standard output of a large command.
    pub(crate) const LARGE_LIMIT: usize = 256 << 20;

    /// From a POSIX guest, where `timeout` ends a command with SIGKILL.
    pub(crate) fn of_timed(code: u32, overran: bool, [stdout, stderr]: [Capture; 2]) -> Self {
        let exit = if code == 137 && overran { Exit::TimedOut } else { Exit::Code(code) };
        Self::new(exit, [stdout, stderr])
    }

    pub(crate) fn new(exit: Exit, [stdout, stderr]: [Capture; 2]) -> Self {
        let truncated = stdout.truncated || stderr.truncated;
        let (stdout, bytes) =
            if stdout.is_large { (String::new(), stdout.bytes) } else { (text(&stdout.bytes), Vec::new()) };
        Self { exit, stdout, stderr: text(&stderr.bytes), bytes, truncated }
    }

    /// Its standard output, also that of a large command.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        if self.bytes.is_empty() { Cow::Borrowed(&self.stdout) } else { String::from_utf8_lossy(&self.bytes) }
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// The last lines of both streams, where a failed command says why.
    pub(crate) fn last_lines(&self) -> Vec<String> {
        [tail(&self.stdout, 6), tail(&self.stderr, 6)].concat()
    }

    pub(crate) fn describe_failure(&self) -> String {
        format!("{}\n{}", self.exit, self.last_lines().join("\n")).trim_end().into()
    }
}

/// The start of a stream, up to its limit.
#[derive(Default)]
pub(crate) struct Capture {
    bytes: Vec<u8>,
    is_large: bool,
    truncated: bool,
}

impl Capture {
    pub(crate) fn add(&mut self, bytes: &[u8]) {
        let room = if self.is_large { Output::LARGE_LIMIT } else { Output::LIMIT } - self.bytes.len();
        self.truncated |= bytes.len() > room;
        self.bytes.extend(&bytes[..bytes.len().min(room)]);
    }
}

/// A word that no output holds by chance, and that no shell needs quoted.
pub(crate) fn random_mark() -> String {
    format!("harness{:016x}", RandomState::new().hash_one(0))
}

/// UTF-8, or UTF-16 behind its byte order mark, as some Windows programs write.
pub(crate) fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The last `count` lines that are not blank.
pub(crate) fn tail(text: &str, count: usize) -> Vec<String> {
    let mut lines: Vec<String> =
        text.lines().rev().filter(|line| !line.trim().is_empty()).take(count).map(Into::into).collect();
    lines.reverse();
    lines
}
