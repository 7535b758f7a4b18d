//! What one look at a node finds. A fact whose probe failed is an error, never an empty value.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::{Manager, apt, dnf, linux};
use crate::command::{Command, Output, tail};

pub(crate) type Probe<T> = Result<T, String>;

/// The parts of a node to look at.
#[derive(Debug, Clone, Default)]
pub(crate) struct Subject {
    pub(crate) service: String,
    pub(crate) packages: Vec<String>,
    pub(crate) config: Vec<String>,
    pub(crate) identity: Vec<String>,
    pub(crate) logs: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Facts {
    pub(crate) packages: Probe<Vec<Package>>,
    /// What is unsound in the package database.
    pub(crate) database: Probe<Vec<String>>,
    /// Files that differ from their package, configuration aside.
    pub(crate) altered: Probe<Vec<Alteration>>,
    /// Configuration files that are as their package shipped them.
    pub(crate) pristine: Probe<Vec<String>>,
    pub(crate) transaction: Probe<Transaction>,
    pub(crate) service: Probe<Service>,
    pub(crate) processes: Probe<Vec<Process>>,
    pub(crate) config: Probe<Vec<FileState>>,
    pub(crate) identity: Probe<Vec<FileState>>,
    pub(crate) path: Probe<Vec<FileState>>,
    pub(crate) unit: Probe<String>,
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Alteration {
    pub(crate) path: String,
    pub(crate) aspect: Aspect,
}

/// dpkg checks the first two only.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    pub(crate) digest: String,
    pub(crate) owner: String,
    pub(crate) mode: String,
}

/// How much to look at. What is left out comes back as an error.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope {
    Packages,
    Service,
    /// The subject's one `config` path itself, whatever kind of file it is.
    Path,
    Baseline,
    All,
}

pub(crate) struct Survey {
    pub(crate) command: Command,
    manager: Manager,
    /// Random, so that nothing a node logs can pass for the end of a section.
    frame: String,
}

impl Survey {
    pub(crate) fn new(manager: Manager, subject: &Subject, scope: Scope) -> Self {
        let sections = match scope {
            Scope::Packages => "packages",
            Scope::Service => "service processes",
            Scope::Path => "path",
            Scope::Baseline => "packages files service processes config identity pristine unit",
            Scope::All => {
                "packages database files installer history service processes config identity unit installer_output package_log journal agent_log"
            }
        };
        let frame = format!("=={:x}", RandomState::new().hash_one(sections));
        let command = linux::script("facts", sections.split(' '))
            .env("FRAME", &frame)
            .env("SERVICE", &subject.service)
            .env("PACKAGES", subject.packages.join("\n"))
            .env("CONFIG", subject.config.join("\n"))
            .env("IDENTITY", subject.identity.join("\n"))
            .env("LOGS", subject.logs.join("\n"));
        Self { command, manager, frame }
    }

    pub(crate) fn parse(&self, output: &Output) -> Facts {
        let mut sections = HashMap::new();
        let frame = format!("{} ", self.frame);
        let mut parts = output.stdout.split(&frame).skip(1);
        while let (Some(part), Some(code)) = (parts.next(), parts.next()) {
            let (name, body) = part.split_once('\n').unwrap_or((part, ""));
            sections.insert(name, (body.trim_end_matches('\n'), code.trim()));
        }
        let text = |name: &str| match sections.get(name) {
            Some((body, "0")) => Ok(*body),
            Some((body, code)) => Err(format!("the probe `{name}` exited with {code}: {}", tail(body, 3).join("; "))),
            None if output.truncated => {
                Err(format!("the probe `{name}` is past the output limit of {} MiB", Output::LIMIT >> 20))
            }
            None => Err(format!("the probe `{name}` did not finish ({}) {}", output.exit, output.stderr.trim())),
        };
        let lines = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).map(Into::into).collect();
        let parse_packages = |text| match self.manager {
            Manager::Apt => apt::parse_packages(text),
            Manager::Dnf => dnf::parse_packages(text),
        };
        let parse_history = |text| match self.manager {
            Manager::Apt => apt::parse_history(text),
            Manager::Dnf => dnf::parse_history(text),
        };
        Facts {
            packages: text("packages").and_then(parse_packages),
            database: text("database").map(lines),
            altered: text("files").and_then(parse_verify),
            pristine: text("pristine").map(lines),
            transaction: text("installer")
                .and_then(|recorded| Ok(with_recorded_code(parse_history(text("history")?), recorded))),
            service: text("service").and_then(parse_service),
            processes: text("processes").and_then(parse_processes),
            config: text("config").and_then(parse_files),
            identity: text("identity").and_then(parse_files),
            path: text("path").and_then(parse_files),
            unit: text("unit").map(Into::into),
            journal: text("journal").map(Into::into),
            agent_log: text("agent_log").map(Into::into),
            installer_output: text("installer_output").map(Into::into),
            package_log: text("package_log").map(Into::into),
        }
    }
}

pub(super) fn unreadable(line: &str) -> String {
    format!("a probe printed a line that cannot be read: {line}")
}

/// `installer.sh` records the real exit code; without it, the package manager's history implies one.
fn with_recorded_code(history: Transaction, recorded: &str) -> Transaction {
    match (recorded.strip_prefix("exited ").and_then(|code| code.parse().ok()), history) {
        (Some(code), Transaction::Exited { errors, .. }) => Transaction::Exited { code, errors },
        (Some(code), _) => Transaction::Exited { code, errors: Vec::new() },
        (None, history) => history,
    }
}

/// `dpkg --verify` and `rpm --verify` share a format, in which `c` marks a configuration file.
fn parse_verify(text: &str) -> Probe<Vec<Alteration>> {
    const FLAGS: [(&str, Aspect); 5] = [
        ("S5", Aspect::Content),
        ("MD", Aspect::Mode),
        ("UG", Aspect::Owner),
        ("L", Aspect::LinkTarget),
        ("P", Aspect::Capabilities),
    ];
    let mut altered = Vec::new();
    for line in text.lines() {
        let (before, path) = line.find('/').map(|start| line.split_at(start)).ok_or_else(|| unreadable(line))?;
        let aspects = match before.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "c"] => continue,
            ["missing"] | ["missing", _] => vec![Aspect::Presence],
            [flags] | [flags, _] if flags.len() == 9 => FLAGS
                .iter()
                .filter(|(letters, _)| flags.contains(|flag| letters.contains(flag)))
                .map(|(_, aspect)| *aspect)
                .collect(),
            _ => return Err(unreadable(line)),
        };
        altered.extend(aspects.into_iter().map(|aspect| Alteration { path: path.into(), aspect }));
    }
    Ok(altered)
}

fn parse_service(text: &str) -> Probe<Service> {
    let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)).ok_or_else(|| unreadable(text));
    let enabled = if value("LoadState=")? == "not-found" { "not-found" } else { value("UnitFileState=")? };
    Ok(Service {
        active: value("ActiveState=")?.into(),
        enabled: enabled.into(),
        main_pid: value("MainPID=")?.parse().map_err(|_| unreadable(text))?,
    })
}

fn parse_processes(text: &str) -> Probe<Vec<Process>> {
    let mut processes: Vec<Process> = Vec::new();
    for line in text.lines() {
        match (&line.splitn(5, '\t').collect::<Vec<_>>()[..], processes.last_mut()) {
            (["process", pid, started, place, command], _) => processes.push(Process {
                pid: pid.parse().map_err(|_| unreadable(line))?,
                started: started.parse().map_err(|_| unreadable(line))?,
                in_service: *place == "service",
                command: command.trim().into(),
                deleted_files: Vec::new(),
            }),
            (["deleted", path, ..], Some(process)) => process.deleted_files.push((*path).into()),
            _ => return Err(unreadable(line)),
        }
    }
    if processes.is_empty() { Err("the probe saw no process at all".into()) } else { Ok(processes) }
}

fn parse_files(text: &str) -> Probe<Vec<FileState>> {
    let parse = |line: &str| match line.splitn(4, '\t').collect::<Vec<_>>()[..] {
        [digest, owner, mode, path] => {
            Ok(FileState { path: path.into(), digest: digest.into(), owner: owner.into(), mode: mode.into() })
        }
        _ => Err(unreadable(line)),
    };
    text.lines().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::Exit;

    #[test]
    fn a_section_that_failed_or_was_cut_off_is_an_error_and_not_an_empty_list() {
        let survey = Survey::new(Manager::Apt, &Subject::default(), Scope::All);
        let stdout =
            "@ database\n\n@ 0\n@ files\ndpkg: package 'x' is not installed\n\n@ 1\n@ agent_log\nall well so f"
                .replace('@', &survey.frame);
        let facts = survey.parse(&Output { exit: Exit::Code(0), stdout, stderr: String::new(), truncated: true });
        assert_eq!(facts.database, Ok(vec![]));
        assert!(facts.altered.unwrap_err().contains("is not installed"));
        assert!(facts.agent_log.unwrap_err().contains("output limit"));
    }

    #[test]
    fn an_edited_configuration_file_is_not_an_altered_file() {
        let text = "??5?????? c /etc/tiny/agent.conf\nmissing     /usr/lib/a b\nS.5..UG..  d /usr/share/doc/x";
        let altered: Vec<_> =
            parse_verify(text).unwrap().into_iter().map(|file| format!("{} {:?}", file.path, file.aspect)).collect();
        assert_eq!(altered, ["/usr/lib/a b Presence", "/usr/share/doc/x Content", "/usr/share/doc/x Owner"]);
        assert!(parse_verify("error: cannot open Packages database in /var/lib/rpm").is_err());
    }
}
