//! Reads what dpkg and apt print.

use super::facts::{Facts, Package, Probe, Scope, Subject, Transaction, unreadable};
use super::installer::{Installation, Installer, Traits};
use super::sections::Sections;
use super::{Format, linux, linux_facts};
use crate::command::{Command, Os};
use crate::version::Scheme;

pub(super) struct Apt;

impl Installer for Apt {
    fn traits(&self) -> Traits {
        Traits {
            format: Format::Deb,
            versions: Scheme::Dpkg,
            os: Os::Linux,
            extensions: &[".deb"],
            logs: &["/var/log/dpkg.log", "/var/log/apt/history.log", "/var/log/apt/term.log"],
            scripts: &["linux", "apt"],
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

/// apt exits with this on any error, and its history records the error but not the code.
const APT_FAILURE: u32 = 100;

fn parse_packages(text: &str) -> Probe<Vec<Package>> {
    let mut packages = Vec::new();
    for line in text.lines() {
        let [status, name, version] = line.split('\t').collect::<Vec<_>>()[..] else { return Err(unreadable(line)) };
        let state = match status.as_bytes() {
            [_, b'n' | b'c', b' '] => continue,
            [_, b'i', b' '] => None,
            [_, b'H', _] => Some("half-installed"),
            [_, b'U', _] => Some("unpacked and not configured"),
            [_, b'F', _] => Some("half-configured"),
            [_, b'W' | b't', _] => Some("waiting for triggers"),
            [_, _, b'R'] => Some("in need of reinstalling"),
            _ => return Err(unreadable(line)),
        };
        packages.push(Package {
            name: name.into(),
            version: version.into(),
            trouble: state.map(|state| format!("{state} ({})", status.trim())),
        });
    }
    if packages.is_empty() { Err("dpkg lists no package at all".into()) } else { Ok(packages) }
}

fn parse_history(text: &str) -> Transaction {
    let fields = |name: &'static str| text.lines().filter_map(move |line| line.strip_prefix(name));
    let errors: Vec<String> = fields("Error: ").map(Into::into).collect();
    match fields("Start-Date:").count() {
        0 => Transaction::NeverBegan,
        started if started > fields("End-Date:").count() => Transaction::Unfinished,
        _ => Transaction::Exited { code: if errors.is_empty() { 0 } else { APT_FAILURE }, errors },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removed_packages_are_left_out_and_half_done_ones_are_named() {
        let packages = parse_packages("ii \tapt\t2.6.1\nrc \told\t1\niFR\tagent\t2015.8.3+ds-1").unwrap();
        let troubles: Vec<_> = packages.iter().map(|package| (&*package.name, package.trouble.as_deref())).collect();
        assert_eq!(troubles, [("apt", None), ("agent", Some("half-configured (iFR)"))]);
        assert!(parse_packages("").is_err());
    }

    #[test]
    fn history_tells_success_from_failure_from_a_kill() {
        let start = "\nStart-Date: 2026-12-25  17:00:00\nCommandline: apt-get install tiny-agent=3.1\n";
        let end = "End-Date: 2026-12-25  17:00:01\n";
        let error = "Error: Sub-process /usr/bin/dpkg returned an error code (1)\n";
        assert_eq!(parse_history(""), Transaction::NeverBegan);
        assert_eq!(parse_history(&[start, end, start].concat()), Transaction::Unfinished);
        assert!(matches!(parse_history(&[start, end].concat()), Transaction::Exited { code: 0, .. }));
        assert!(matches!(
            parse_history(&[start, error, end, start, end].concat()),
            Transaction::Exited { code: 100, .. }
        ));
    }
}
