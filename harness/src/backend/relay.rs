//! Brings a container's TCP ports to the loopback of a machine on another backend.
//!
//! It is a process of its own, so that it lasts as long as kept nodes do. ssh forwards each port to a
//! socket in the machine's folder, and each connection there starts a command in the container. So the
//! container's network stays sealed, and no port is opened on the host.

use std::io::{self, BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{BackendError, failed};
use crate::command::Os;
use crate::host::{self, Daemon, Signal};
use crate::transport::Ssh;

/// The hidden verb that calls [`serve`].
pub(crate) const VERB: &str = "relay";
const SETTINGS: &str = "relay.json";
const READY: &str = "ready";

#[derive(Serialize, Deserialize)]
struct Settings {
    ports: Vec<u16>,
    /// A program that joins its standard streams to the port that is its last argument.
    connect: Vec<String>,
    #[serde(default)]
    is_windows: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Relay {
    folder: PathBuf,
    daemon: Daemon,
}

impl Relay {
    pub(super) fn of(folder: &Path) -> Self {
        Self { folder: folder.into(), daemon: Daemon::new(folder, "relay") }
    }

    pub(crate) fn configure(&self, ports: &[u16], connect: &Command, os: Os) -> io::Result<()> {
        let words = [connect.get_program()].into_iter().chain(connect.get_args());
        let settings = Settings {
            is_windows: os == Os::Windows,
            ports: ports.into(),
            connect: words.map(|word| word.display().to_string()).collect(),
        };
        std::fs::write(self.folder.join(SETTINGS), serde_json::to_vec(&settings)?)
    }

    fn is_configured(&self) -> bool {
        self.folder.join(SETTINGS).exists()
    }

    /// Its last words, if it should be running and is not.
    pub(crate) fn why_down(&self) -> Option<String> {
        (self.is_configured() && !self.daemon.is_running()).then(|| self.daemon.last_words())
    }

    /// It ends with its connection, so call this after each boot. Does nothing for a node that has none.
    pub(crate) async fn restart(&self) -> Result<(), BackendError> {
        let restart = async {
            self.stop().await?;
            if self.is_configured() {
                let harness = host::own_program()?;
                self.daemon.start(|command| command.arg(harness).arg(VERB))?;
                let is_ready = || self.daemon.output().lines().any(|line| line == READY);
                self.daemon.await_ready(Duration::from_secs(180), is_ready).await?;
            }
            io::Result::Ok(())
        };
        restart.await.map_err(failed("bring the controller's ports to the node"))
    }

    /// Traffic waits while it is paused, as it does behind a pulled cable.
    pub(crate) fn set_link(&self, up: bool) -> Result<(), BackendError> {
        self.daemon.signal(if up { Signal::Resume } else { Signal::Pause }).map_err(failed("signal the relay"))
    }

    pub(crate) async fn stop(&self) -> io::Result<()> {
        self.daemon.kill().await
    }
}

/// Runs in the machine's folder, until the connection to that machine ends.
pub(crate) fn serve() -> io::Result<()> {
    let (here, settings) = (Path::new("."), serde_json::from_slice::<Settings>(&std::fs::read(SETTINGS)?)?);
    let ssh = match Ssh::load(here) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        other => Some(other?),
    };
    let mut flags = ["-T", "-o", "ControlPath=none", "-o", "ExitOnForwardFailure=yes"].map(String::from).to_vec();
    for port in settings.ports {
        let connect = [&settings.connect[..], &[port.to_string()]].concat();
        if ssh.is_some() {
            let socket = format!("./{port}.sock");
            std::fs::remove_file(&socket).ok();
            let listener = host::Listener::bind(&socket)?;
            flags.extend(["-R".into(), format!("127.0.0.1:{port}:{socket}")]);
            hand_over(connect, move |command| host::talk_over(command, listener.accept()?.0));
        } else {
            let listener = TcpListener::bind(("127.0.0.1", port))?;
            hand_over(connect, move |command| host::talk_over(command, listener.accept()?.0));
        }
    }
    let Some(ssh) = ssh else {
        println!("{READY}");
        loop {
            std::thread::park();
        }
    };
    // ssh has its forwards confirmed before it shows any output.
    let mut command = ssh.command(here, &flags.iter().map(String::as_str).collect::<Vec<_>>()).into_std();
    // On Windows, sshd's shell may be a PowerShell that has no `&&`.
    let hold = format!("echo {READY}&& sort");
    let hold = if settings.is_windows { format!("cmd /d /c \"{hold}\"") } else { hold };
    let mut child = command.arg(hold).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    for line in child.stdout.take().into_iter().flat_map(|stdout| BufReader::new(stdout).lines()) {
        println!("{}", line?.trim());
    }
    Err(io::Error::other(format!("ssh ended with {}", child.wait()?)))
}

/// Starts the program for each connection that `accept` gives it.
fn hand_over(argv: Vec<String>, accept: impl Fn(&mut Command) -> io::Result<std::process::Child> + Send + 'static) {
    std::thread::spawn(move || {
        loop {
            let mut command = Command::new(&argv[0]);
            match accept(command.args(&argv[1..])) {
                Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
                Err(cause) => {
                    eprintln!("cannot hand a connection to {}: {cause}", argv[0]);
                    std::process::exit(1);
                }
            }
        }
    });
}
