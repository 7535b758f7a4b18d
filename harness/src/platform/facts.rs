//! What one look at a node finds. A fact whose probe failed is an error, never an empty value.

use regex::Regex;

use super::listener::Listener;

pub(crate) type Probe<T> = Result<T, String>;

/// Seconds since 1970, by the node's own clock.
pub(crate) type Time = f64;

/// The parts of a node to look at.
#[derive(Debug, Clone, Default)]
pub(crate) struct Subject {
    /// The main one. It is empty while none is known.
    pub(crate) service: String,
    /// On Linux, the agent's other services that should keep running.
    pub(crate) siblings: Vec<String>,
    pub(crate) packages: Vec<String>,
    pub(crate) config: Vec<String>,
    /// Files among the configuration that the agent rewrites itself.
    pub(crate) rewrites: Vec<String>,
    pub(crate) identity: Vec<String>,
    pub(crate) logs: Vec<String>,
    /// Turns a registered version that matches into the release that it stands for.
    pub(crate) renumbering: Option<(Regex, String)>,
    /// On Windows, its service runs a wrapper, and the agent is that one's child.
    pub(crate) is_wrapped: bool,
}

impl Subject {
    /// Its services as systemd names them, with the main one first. Without any, it is a name that no unit has.
    pub(crate) fn units(&self) -> Vec<String> {
        let main = if self.service.is_empty() { "harness-no-service" } else { &self.service };
        [main].into_iter().chain(self.siblings.iter().map(String::as_str)).map(unit_name).collect()
    }
}

pub(crate) fn unit_name(service: &str) -> String {
    format!("{}.service", service.trim_end_matches(".service"))
}

#[derive(Debug, Clone)]
pub(crate) struct Facts {
    pub(crate) packages: Probe<Vec<Package>>,
    /// What is unsound in the package database.
    pub(crate) database: Probe<Vec<String>>,
    /// Files that differ from their package, configuration aside.
    pub(crate) altered: Probe<Vec<Alteration>>,
    /// Before a change, every path of its packages, where the package manager verifies owners.
    pub(crate) shipped: Probe<Vec<String>>,
    /// Configuration files that are as their package shipped them.
    pub(crate) pristine: Probe<Vec<String>>,
    pub(crate) transaction: Probe<Transaction>,
    pub(crate) service: Probe<Service>,
    pub(crate) processes: Probe<Vec<Process>>,
    /// On Windows and macOS, the TCP ports that listen, each with its process.
    pub(crate) ports: Probe<Vec<(u32, Listener)>>,
    pub(crate) config: Probe<Vec<FileState>>,
    pub(crate) identity: Probe<Vec<FileState>>,
    pub(crate) path: Probe<Vec<FileState>>,
    pub(crate) unit: Probe<String>,
    /// The system's own signs that a reboot is due.
    pub(crate) reboot: Probe<Vec<String>>,
    /// On Windows and macOS, the logs that exist.
    pub(crate) log_files: Probe<Vec<FileState>>,
    /// Each log of the agent that could not be read whole, with the reason.
    pub(crate) log_gaps: Probe<Vec<String>>,
    /// These four hold what is new since the logs were marked.
    pub(crate) journal: Probe<String>,
    pub(crate) agent_log: Probe<String>,
    pub(crate) installer_output: Probe<String>,
    pub(crate) package_log: Probe<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    /// Set when it is neither fully installed nor fully removed.
    pub(crate) trouble: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Alteration {
    pub(crate) path: String,
    pub(crate) aspect: Aspect,
}

/// dpkg checks the first two only.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Aspect {
    Presence,
    Content,
    Mode,
    Owner,
    LinkTarget,
    Capabilities,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Transaction {
    NeverBegan,
    /// It began and recorded no end.
    Unfinished,
    /// It ran, and not through the script that records its exit code.
    Unrecorded,
    Exited {
        code: u32,
        errors: Vec<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Service {
    pub(crate) active: String,
    pub(crate) enabled: String,
    pub(crate) main_pid: u32,
}

impl Service {
    pub(crate) fn is_active(&self) -> bool {
        self.active == "active"
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    /// Tells two processes with one pid apart.
    pub(crate) started: u64,
    pub(crate) in_service: bool,
    pub(crate) command: String,
    pub(crate) deleted_files: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FileState {
    pub(crate) path: String,
    /// For a link on Linux, the words "link to" and its target.
    pub(crate) digest: String,
    pub(crate) owner: String,
    pub(crate) mode: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum InstallerState {
    /// It has changed nothing yet and is not running.
    Waiting,
    Running,
    Ended,
}

/// One look at an installer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Look {
    pub(crate) state: InstallerState,
    /// Nothing on the node used the processor meanwhile.
    pub(crate) is_idle: bool,
}

/// One look at a service that is settling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Sample {
    /// In the service manager's words. It is only compared with the sample before.
    pub(crate) state: String,
    pub(crate) main_pid: u32,
    pub(crate) is_active: bool,
    /// It is starting, stopping or reloading, or is about to.
    pub(crate) is_changing: bool,
    /// How often it was restarted automatically, where the service manager counts that.
    pub(crate) restarts: Option<u32>,
}

/// How much to look at. What is left out comes back as an error.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope {
    Packages,
    Service,
    /// The subject's one `config` path itself, whatever kind of file it is.
    Path,
    /// On Windows and macOS: the packages, the installer's state and which logs exist.
    Installer,
    /// On those two as well.
    Reboot,
    /// What is new in the agent's logs. On Windows and macOS it is as much as `All`.
    Logs,
    Baseline,
    All,
}

pub(super) fn unreadable(line: &str) -> String {
    format!("a probe printed a line that cannot be read: {line}")
}

pub(super) fn number<T: std::str::FromStr>(text: &str) -> Probe<T> {
    text.trim().parse().map_err(|_| unreadable(text))
}

impl Facts {
    /// With every fact missing for this reason.
    pub(crate) fn unknown(why: &str) -> Self {
        fn none<T>(why: &str) -> Probe<T> {
            Err(why.into())
        }
        Self {
            packages: none(why),
            database: none(why),
            altered: none(why),
            pristine: none(why),
            shipped: none(why),
            transaction: none(why),
            service: none(why),
            processes: none(why),
            ports: none(why),
            config: none(why),
            identity: none(why),
            path: none(why),
            unit: none(why),
            reboot: none(why),
            log_files: none(why),
            log_gaps: none(why),
            journal: none(why),
            agent_log: none(why),
            installer_output: none(why),
            package_log: none(why),
        }
    }
}
