//! Reads what rpm and dnf print.

use super::facts::{Facts, Package, Probe, Scope, Subject, Transaction, unreadable};
use super::installer::{Installation, Installer, Traits};
use super::sections::Sections;
use super::{Format, linux, linux_facts};
use crate::command::{Command, Os};
use crate::version::Scheme;

pub(super) struct Dnf;

impl Installer for Dnf {
    fn traits(&self) -> Traits {
        Traits {
            format: Format::Rpm,
            versions: Scheme::Rpm,
            os: Os::Linux,
            extensions: &[".rpm"],
            logs: &["/var/log/dnf.log", "/var/log/dnf.rpm.log"],
            scripts: &["linux", "dnf"],
            recorder: linux::RECORDER,
        }
    }

    fn argv(&self, installation: &Installation) -> Vec<String> {
        linux::install(&installation.pins)
    }

    fn survey(&self, subject: &Subject, scope: Scope, frame: &str) -> Command {
        linux_facts::command(subject, scope, frame)
    }

    fn facts(&self, _: &Subject, sections: &Sections<'_>) -> Facts {
        linux_facts::parse(sections, parse_packages, parse_history)
    }
}

/// dnf exits with this when a transaction fails, and its log records the failure but not the code.
const DNF_FAILURE: u32 = 1;

/// Packages of which several versions are meant to be installed at once.
fn installs_side_by_side(name: &str) -> bool {
    name == "gpg-pubkey" || name.starts_with("kernel")
}

fn parse_packages(text: &str) -> Probe<Vec<Package>> {
    let rows = text
        .lines()
        .map(|line| <[&str; 3]>::try_from(line.split('\t').collect::<Vec<_>>()).map_err(|_| unreadable(line)));
    let rows = rows.collect::<Probe<Vec<_>>>()?;
    let package = |&[name, version, architecture]: &[&str; 3]| {
        let twin = rows.iter().find(|row| row[0] == name && row[2] == architecture && row[1] != version);
        let trouble = twin.filter(|_| !installs_side_by_side(name)).map(|twin| format!("doubled with {}", twin[1]));
        Package { name: name.into(), version: version.into(), trouble }
    };
    if rows.is_empty() { Err("rpm lists no package at all".into()) } else { Ok(rows.iter().map(package).collect()) }
}

/// A scriptlet that fails after its package is on disk is an ERROR in the log, and dnf still exits 0.
fn parse_history(text: &str) -> Transaction {
    let entries: Vec<_> = text.lines().filter_map(|line| line.split_once(' ')?.1.split_once(' ')).collect();
    let count = |wanted: &str| entries.iter().filter(|(_, message)| *message == wanted).count();
    let mut errors: Vec<String> = entries
        .iter()
        .filter(|(level, _)| ["ERROR", "CRITICAL"].contains(level))
        .map(|(_, message)| message.trim().into())
        .collect();
    errors.dedup();
    match count("RPM transaction start.") {
        0 => Transaction::NeverBegan,
        started if started > count("RPM transaction over.") => Transaction::Unfinished,
        _ => Transaction::Exited {
            code: if entries.iter().any(|(level, _)| *level == "CRITICAL") { DNF_FAILURE } else { 0 },
            errors,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_versions_of_one_package_are_doubled_unless_they_are_meant_to_be() {
        let text = "a\t1-1\tx86_64\na\t2-1\tx86_64\nglibc\t2-1\ti686\nglibc\t2-2\tx86_64\nkernel-core\t5-1\tx86_64\nkernel-core\t5-2\tx86_64";
        let doubled: Vec<_> = parse_packages(text).unwrap().into_iter().filter_map(|package| package.trouble).collect();
        assert_eq!(doubled, ["doubled with 2-1", "doubled with 1-1"]);
    }

    #[test]
    fn the_log_tells_success_from_a_failed_scriptlet_from_a_kill() {
        let line = |entry: &str| format!("2026-12-25T17:00:00+0000 {entry}\n");
        let (start, over) = (line("DDEBUG RPM transaction start."), line("DDEBUG RPM transaction over."));
        let scriptlet = "Error in POSTIN scriptlet in rpm package tiny-agent";
        assert_eq!(parse_history(&start), Transaction::Unfinished);
        assert_eq!(parse_history(&format!("{start}{over}")), Transaction::Exited { code: 0, errors: vec![] });
        assert_eq!(
            parse_history(&format!("{start}{over}{}", line(&format!("ERROR {scriptlet}")))),
            Transaction::Exited { code: 0, errors: vec![scriptlet.into()] }
        );
    }
}
