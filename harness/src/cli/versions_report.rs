//! The outline of a scenario, from the output of `salt --versions-report` in a bug report.
//!
//! Anyone can write such a report. Only numbers and plain words are taken from it.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use crate::platform::Catalogue;
use crate::yaml::InputError;

/// The first release that can be built or downloaded.
const OLDEST: (u32, u32) = (3006, 0);

pub(super) struct Outline {
    pub(super) scenario: String,
    /// A sentence for each place in which it differs from the report.
    pub(super) guesses: Vec<String>,
}

pub(super) fn outline(report: &str) -> Result<Outline, InputError> {
    let mut guesses = IndexSet::new();
    let (path, platforms) = (path(report, &mut guesses)?, platforms(report, &mut guesses));
    let is_linux = |name: &&str| !name.starts_with("windows") && !name.starts_with("macos");
    let (source, via) =
        if platforms.iter().all(is_linux) { ("source", "detached") } else { ("official", "pkg.install") };
    let parts = [
        ("@SOURCE@", source),
        ("@VIA@", via),
        ("@PATH@", &path),
        ("@PLATFORM@", &format!("[{}]", Vec::from_iter(platforms).join(", "))),
    ];
    let body = parts
        .iter()
        .fold(include_str!("starter-report.yaml").to_owned(), |text, (mark, part)| text.replace(mark, part));
    let comments: String = guesses.iter().map(|guess| format!("# {guess}\n")).collect();
    Ok(Outline { scenario: comments + &body, guesses: guesses.into_iter().collect() })
}

fn path(report: &str, guesses: &mut IndexSet<String>) -> Result<String, InputError> {
    static SALT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Salt Version:[\s>]*Salt:\s*v?([0-9]{4})(?:\.([0-9]{1,3}))?([0-9A-Za-z.+~-]{0,40})")
            .expect("a valid pattern")
    });
    let mut versions = Vec::new();
    for found in SALT.captures_iter(report) {
        let number = |group| found.get(group).and_then(|it| it.as_str().parse().ok()).unwrap_or(0);
        let ((major, minor), written) =
            ((number(1), number(2)).max(OLDEST), found[0].rsplit([' ', ':', 'v']).next().unwrap_or_default());
        if written != format!("{major}.{minor}") {
            guesses.insert(format!(
                "The report has Salt {written}. The nearest release that can be tested is {major}.{minor}."
            ));
        }
        versions.push((major, minor));
    }
    let (Some(&(old, earlier)), Some(&(major, minor))) = (versions.iter().min(), versions.iter().max()) else {
        return Err(InputError::new("this file has no output of `salt --versions-report`")
            .help("that begins with the line `Salt Version:`"));
    };
    let start = match minor {
        _ if (old, earlier) != (major, minor) => return Ok(format!("{old}.{earlier} -> {major}.{minor}")),
        0 if major == OLDEST.0 => return Ok(format!("{major}.{minor}")),
        0 => format!("{}.x", major - 1),
        _ => format!("{major}.{}", minor - 1),
    };
    guesses.insert(format!("The report has one version, so the path starts at the release before it, {start}."));
    Ok(format!("{start} -> {major}.{minor}"))
}

fn platforms(report: &str, guesses: &mut IndexSet<String>) -> IndexSet<&'static str> {
    static SYSTEM: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?m)^[ \t>]*(?:dist:[ \t]*([A-Za-z][\w-]{0,30})[ \t]+([0-9][0-9.]{0,20})|system:[ \t]*(Windows|Darwin)())";
        Regex::new(pattern).expect("a valid pattern")
    });
    let mut names = IndexSet::new();
    for (_, [system, release]) in SYSTEM.captures_iter(report).map(|found| found.extract()) {
        let (name, is_exact) = nearest(&system.to_lowercase(), release);
        if !is_exact {
            guesses.insert(format!(
                "The report is from {}. The nearest platform is {name}.",
                format!("{system} {release}").trim()
            ));
        }
        names.insert(name);
    }
    if names.is_empty() {
        guesses.insert("The report names no system, so the platform is debian-12.".into());
        names.insert("debian-12");
    }
    names
}

/// With whether it is that very system.
fn nearest(system: &str, release: &str) -> (&'static str, bool) {
    let family = match system {
        "rhel" | "rocky" | "almalinux" | "debian" | "ubuntu" | "windows" => system,
        "amzn" => "amazonlinux",
        "darwin" => "macos",
        "linuxmint" | "pop" => "ubuntu",
        "centos" | "ol" | "oracle" | "fedora" | "photon" | "sles" | "opensuse-leap" => "rocky",
        _ => "debian",
    };
    let major = |text: &str| text.split('.').next().and_then(|it| it.parse::<u32>().ok()).unwrap_or(u32::MAX);
    let own = Catalogue::builtin().all().filter(|it| it.stands_in_for().is_none());
    let own = own.filter_map(|it| Some((it.name.as_str(), it.name.strip_prefix(family)?.strip_prefix('-')?)));
    let (name, its) =
        own.min_by_key(|(_, its)| major(its).abs_diff(major(release))).expect("each family has a platform");
    (name, (family == system || system == "amzn") && format!("{release}.").starts_with(&format!("{its}.")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(reports: &[(&str, &str)]) -> String {
        let one = |(salt, system): &(&str, &str)| {
            format!("Salt Version:\r\n   Salt: {salt}\r\n \r\nSystem Versions:\r\n  {system}\r\n")
        };
        let Outline { scenario, guesses } =
            outline(&format!("Since Salt: 3000 it fails.\n```\n{}```", reports.iter().map(one).collect::<String>()))
                .unwrap();
        let lines = scenario.lines().filter(|line| line.starts_with("  p")).map(str::trim);
        format!("{}; {} guess(es)", lines.collect::<Vec<_>>().join("; "), guesses.len())
    }

    #[test]
    fn the_matrix_follows_the_report_and_each_guess_is_named() {
        let both = [("3007.10", "dist: rocky 9.4 Blue Onyx"), ("3006.9", "dist: ubuntu 22.04.5 jammy")];
        assert_eq!(read(&both), "platform: [rocky-9, ubuntu-22.04]; path: 3006.9 -> 3007.10; 0 guess(es)");
        assert_eq!(
            read(&[("3008.2", "dist: rhel 10.0 Coughlan")]),
            "platform: [rhel-9]; path: 3008.1 -> 3008.2; 2 guess(es)"
        );
        assert_eq!(
            read(&[("3008.0+7.gabc", "system: Windows")]),
            "platform: [windows-2025]; path: 3007.x -> 3008.0; 3 guess(es)"
        );
        assert_eq!(read(&[("2019.2.0", "dist: $(reboot) 7")]), "platform: [debian-12]; path: 3006.0; 2 guess(es)");
        assert!(outline("It fails on 3006.9.").is_err());
    }
}
