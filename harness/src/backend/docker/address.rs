//! Which engine is meant: the one that the `docker` command would use.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::state::Engine;

const USUAL_SOCKET: &str = "/var/run/docker.sock";
const DEFAULT_CONTEXT: &str = "default";

static CHOSEN: LazyLock<Address> = LazyLock::new(Address::detect);
static IGNORES_CONTEXT: AtomicBool = AtomicBool::new(false);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Address {
    Usual,
    /// From DOCKER_HOST.
    Variable(String),
    /// The endpoint of the current context, or what `docker` says where it cannot tell.
    Context(String),
}

impl Address {
    pub(crate) fn current() -> Self {
        if IGNORES_CONTEXT.load(Ordering::Relaxed) { Self::Usual } else { CHOSEN.clone() }
    }

    /// For the rest of this process.
    pub(crate) fn ignore_context() {
        IGNORES_CONTEXT.store(true, Ordering::Relaxed);
    }

    fn detect() -> Self {
        if let Some(host) = std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()) {
            return Self::Variable(host);
        }
        let inspect = ["context", "inspect", "--format", "{{.Name}} {{.Endpoints.docker.Host}}"];
        let Ok(output) = Command::new("docker").args(inspect).stdin(Stdio::null()).output() else { return Self::Usual };
        // Podman's stand-in for the command has no contexts, and fails otherwise.
        let lacks_context = String::from_utf8_lossy(&output.stderr).contains("context \"");
        let is_usual = |host: &str| {
            let socket = host.strip_prefix("unix://").and_then(|path| Path::new(path).canonicalize().ok());
            socket.is_some() && socket == Path::new(USUAL_SOCKET).canonicalize().ok()
        };
        match String::from_utf8_lossy(&output.stdout).trim().split_once(' ') {
            Some((name, host)) if name == DEFAULT_CONTEXT || is_usual(host) => Self::Usual,
            Some((_, host)) => Self::Context(host.into()),
            None if lacks_context => Self::Context("a Docker context that cannot be read".into()),
            None => Self::Usual,
        }
    }

    pub(crate) fn engine(&self) -> Engine {
        self.host().map_or(Engine::Default, |host| Engine::At(host.into()))
    }

    pub(super) fn host(&self) -> Option<&str> {
        match self {
            Self::Usual => None,
            Self::Variable(host) | Self::Context(host) => Some(host),
        }
    }

    pub(crate) fn is_on_this_host(&self) -> bool {
        self.host().is_none_or(|host| host.starts_with("unix:") || host.starts_with("npipe:"))
    }

    /// Whether it may take ssh or TLS, which are left to the `docker` command.
    pub(super) fn needs_client(&self) -> bool {
        let has_tls = ["DOCKER_TLS", "DOCKER_TLS_VERIFY"]
            .iter()
            .any(|name| std::env::var_os(name).is_some_and(|it| !it.is_empty()));
        let is_plain =
            matches!(self, Self::Variable(host) if !has_tls && (host.starts_with("tcp:") || host.starts_with("http:")));
        !(self.is_on_this_host() || is_plain)
    }
}

/// The `docker` command, aimed at the current address.
pub(super) fn client() -> tokio::process::Command {
    let mut command = tokio::process::Command::new("docker");
    if IGNORES_CONTEXT.load(Ordering::Relaxed) {
        command.args(["--context", DEFAULT_CONTEXT]);
    }
    command
}
