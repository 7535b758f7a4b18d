//! Leads from a failure to its cause, for any agent: the package's script that failed, and a service's last words.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::logs::message;
use super::{Observation, shorten};
use crate::results::{Status, Verdict};
use crate::scenario::CheckId;

const QUOTED: usize = 6;

/// Each cause in a sentence, with the lines that show it.
pub(crate) fn find(seen: &Observation, verdicts: &[(CheckId, Verdict)]) -> Vec<(String, Vec<String>)> {
    let has_failed = |wanted| verdicts.iter().any(|(id, verdict)| *id == wanted && verdict.status == Status::Failed);
    let output = seen.facts.installer_output.as_deref().unwrap_or_default();
    let script = failed_script(output).filter(|_| has_failed(CheckId::ExitCode) || has_failed(CheckId::PackageDb));
    script.into_iter().chain((has_failed(CheckId::ServiceState) && seen.is_down()).then(|| last_words(seen))).collect()
}

/// The first that failed, with what it printed.
fn failed_script(output: &str) -> Option<(String, Vec<String>)> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let failure = r"(?x) (?:old|new|installed)\ (?<package>\S+)\ package\ (?<script>\S+)\ (?:maintainer\ )?script\ subprocess\D*(?<code>\d*)
            | (?<scriptlet>%\w+)\((?<rpm>[^)]+)\)\ scriptlet\ failed\D*(?<status>\d*)";
        let progress = r"^(Setting up|Preparing to unpack|Unpacking|Removing|Processing triggers) |^(Total|Running transaction|Transaction test)";
        [failure, progress, r"^dpkg: (error processing|warning)"].map(|it| Regex::new(it).expect("a valid pattern"))
    });
    let [failure, progress, by_dpkg] = &*PATTERNS;
    let found = failure.captures(output)?;
    let part = |of_dpkg, of_rpm| found.name(of_dpkg).or(found.name(of_rpm)).map_or("", |part| part.as_str());
    let script = match part("script", "scriptlet") {
        "pre-installation" => "preinst",
        "post-installation" => "postinst",
        "pre-removal" => "prerm",
        "post-removal" => "postrm",
        other => other,
    };
    let earlier = output[..found.get(0)?.start()].rsplit('\n').skip(1).take_while(|line| !progress.is_match(line));
    let printed = earlier.filter(|line| !line.trim().is_empty() && !by_dpkg.is_match(line));
    let mut lines: Vec<_> = printed.take(QUOTED).map(shorten).collect();
    lines.reverse();
    let silence = if lines.is_empty() { ", and printed nothing" } else { "" };
    Some((
        format!("the {script} script of {} ended with {}{silence}", part("package", "rpm"), part("code", "status")),
        lines,
    ))
}

/// A service that is restarted again and again repeats itself, and systemd's own lines would crowd its words out.
fn last_words(seen: &Observation) -> (String, Vec<String>) {
    let (journal, log) = (seen.facts.journal.as_deref(), seen.facts.agent_log.as_deref());
    let (by_systemd, own): (Vec<_>, Vec<_>) =
        journal.unwrap_or_default().lines().partition(|line| line.contains(" systemd[1]: "));
    let ends = by_systemd.into_iter().filter(|line| line.contains("exited") || line.contains("Failed"));
    let last = |source: &str, lines: Vec<&str>, count| {
        let distinct: IndexSet<_> =
            lines.into_iter().rev().map(message).filter(|line| !line.trim().is_empty()).collect();
        distinct.into_iter().take(count).rev().map(|line| format!("{source}: {}", shorten(line))).collect::<Vec<_>>()
    };
    let lines = [
        last("journal", own, QUOTED),
        last("log", log.unwrap_or_default().lines().collect(), QUOTED),
        last("systemd", ends.collect(), 3),
    ]
    .concat();
    let ending = if lines.is_empty() { "it logged nothing" } else { "these are its last words" };
    (format!("the service does not stay up, and {ending}"), lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_that_failed_is_named_with_its_own_output() {
        let dpkg = "Unpacking a (2) ...\nnoise\nSetting up a (2) ...\nno such user\ndpkg: error processing package a (--configure):\n \
                    installed a package post-installation script subprocess returned error exit status 6\nErrors were encountered";
        assert_eq!(
            failed_script(dpkg).unwrap(),
            ("the postinst script of a ended with 6".into(), vec!["no such user".into()])
        );
        let rpm = "Running transaction\nerror: %prein(a-2-1.noarch) scriptlet failed, exit status 1";
        assert_eq!(
            failed_script(rpm).unwrap().0,
            "the %prein script of a-2-1.noarch ended with 1, and printed nothing"
        );
        assert_eq!(failed_script("Setting up a (2) ..."), None);
    }
}
