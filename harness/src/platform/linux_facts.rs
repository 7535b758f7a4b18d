//! What `facts.sh` is asked on Linux, and how its answers are read.

use super::facts::{
    Alteration, Aspect, Facts, FileState, Package, Probe, Process, Scope, Service, Subject, Transaction, unreadable,
};
use super::linux;
use super::sections::Sections;
use crate::command::Command;

pub(super) fn command(subject: &Subject, scope: Scope, frame: &str) -> Command {
    let sections = match scope {
        Scope::Packages | Scope::Installer => "packages",
        Scope::Service => "service members",
        Scope::Reboot => "reboot",
        Scope::Logs => "journal agent_log log_gaps",
        Scope::Path => "path",
        Scope::Baseline => "packages files service processes config identity pristine shipped unit",
        Scope::All => {
            "packages database files installer history service processes config identity unit installer_output package_log journal agent_log log_gaps reboot"
        }
    };
    linux::script("facts", sections.split(' '))
        .large()
        .env("FRAME", frame)
        .env("SERVICES", subject.units().join("\n"))
        .env("PACKAGES", subject.packages.join("\n"))
        .env("CONFIG", subject.config.join("\n"))
        .env("IDENTITY", subject.identity.join("\n"))
        .env("LOGS", subject.logs.join("\n"))
}

pub(super) fn parse(
    sections: &Sections<'_>,
    parse_packages: fn(&str) -> Probe<Vec<Package>>,
    parse_history: fn(&str) -> Transaction,
) -> Facts {
    let text = |name| sections.text(name);
    let lines = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).map(Into::into).collect();
    Facts {
        packages: text("packages").and_then(parse_packages),
        database: text("database").map(lines),
        altered: text("files").and_then(parse_verify),
        shipped: text("shipped").map(lines),
        pristine: text("pristine").map(lines),
        transaction: text("installer")
            .and_then(|recorded| Ok(with_recorded_code(parse_history(text("history")?), recorded))),
        service: text("service").and_then(parse_service),
        processes: text("members").or_else(|_| text("processes")).and_then(parse_processes),
        config: text("config").and_then(parse_files),
        identity: text("identity").and_then(parse_files),
        path: text("path").and_then(parse_files),
        reboot: text("reboot").map(lines),
        log_files: Ok(Vec::new()),
        ports: Err("on Linux, the survey of the whole machine has the ports".into()),
        log_gaps: text("log_gaps").map(lines),
        unit: text("unit").map(Into::into),
        journal: text("journal").map(Into::into),
        agent_log: text("agent_log").map(Into::into),
        installer_output: text("installer_output").map(Into::into),
        package_log: text("package_log").map(Into::into),
    }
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
    use crate::command::{Exit, Output};
    use crate::platform::Manager;
    use crate::platform::Survey;

    #[test]
    fn a_section_that_failed_or_was_cut_off_is_an_error_and_not_an_empty_list() {
        let subject = Subject::default();
        let survey = Survey::new(Manager::Apt, &subject, Scope::All);
        let stdout =
            "@ database\n\n@ 0\n@ files\ndpkg: package 'x' is not installed\n\n@ 1\n@ agent_log\nall well so f"
                .replace('@', &survey.frame);
        let facts = survey.parse(&Output {
            exit: Exit::Code(0),
            stdout,
            bytes: Vec::new(),
            stderr: String::new(),
            truncated: true,
        });
        assert_eq!(facts.database, Ok(vec![]));
        assert!(facts.altered.unwrap_err().contains("is not installed"));
        assert!(facts.agent_log.unwrap_err().contains("limit for output"));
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
