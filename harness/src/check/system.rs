//! A new release of the operating system. It must really be there, and what it changes of its own is a notice.

use std::mem::take;

use super::Observation;
use super::machine::Whole;
use crate::agent::layout::units_of;
use crate::platform::Platform;
use crate::platform::facts::Probe;
use crate::results::{Problem, Status, Verdict};
use crate::scenario::CheckId;

#[derive(Debug, Clone)]
pub(crate) struct NewSystem {
    pub(crate) platform: Platform,
    /// The system's name and release, and then a line for each package that has yet to be upgraded.
    pub(crate) found: Probe<String>,
    /// The packages that the scenario installed, which are the user's and not the system's.
    pub(crate) wanted: Vec<String>,
}

impl NewSystem {
    pub(super) fn weigh(&self, id: CheckId, verdict: &mut Verdict, seen: &Observation) {
        let before = seen.surveys().ok().flatten().map(|[before, _]| before);
        match (id, before) {
            (CheckId::InstalledVersion, _) if matches!(verdict.status, Status::Passed | Status::Failed) => {
                self.confirm(verdict)
            }
            (CheckId::StaleProcesses, _) if !seen.has_booted => {
                let heading = "processes that use the old system's files until the restart";
                demote(verdict, heading, |problem| problem.kind == "deleted-file")
            }
            (CheckId::FilesKept | CheckId::Privileges, Some(before)) => {
                demote(verdict, "files of the system that its upgrade changed", |it| {
                    self.has_file(before, seen, &it.subject)
                })
            }
            (CheckId::OtherServices, Some(before)) => {
                demote(verdict, "packages and units of the system that its upgrade changed", |it| {
                    self.has_part(before, it)
                })
            }
            _ => {}
        }
    }

    fn confirm(&self, verdict: &mut Verdict) {
        let mut lines = match &self.found {
            Ok(found) => found.lines(),
            Err(cause) => return *verdict = Verdict::error(cause),
        };
        let (release, mut problems) = (lines.next().unwrap_or_default(), take(&mut verdict.problems));
        match self.platform.admits(release) {
            Err(why) => problems.push(Problem::new("system", "", format!("the via did not upgrade the system: {why}"))),
            Ok(()) => problems.extend(lines.map(|name| Problem::new("pending", name, format!("not upgraded: {name}")))),
        }
        let packages = verdict.expected.take().or(verdict.observed.take()).unwrap_or_default();
        let expected = format!("{packages}, and every other package from {}", self.platform.name);
        *verdict = Verdict::unless_any(problems, &expected, &expected);
    }

    /// Whether the path is root's, no edit, and has nothing to do with the agent or the scenario's own packages.
    fn has_file(&self, before: &Whole, seen: &Observation, path: &str) -> bool {
        let (files, subject) = (&before.machine.files, &seen.subject);
        let names = || subject.packages.iter().chain(&self.wanted).filter_map(|name| name.split('-').next());
        let is_named = path.split('/').any(|part| names().any(|name| part.starts_with(name)));
        let is_listed =
            [&subject.config, &subject.identity, &subject.logs].into_iter().flatten().any(|it| path.starts_with(it));
        let is_shipped =
            files.of_packages(&subject.packages).chain(files.of_packages(&self.wanted)).any(|own| own == path);
        let is_data = ["/home/", "/opt/", "/root/", "/srv/", "/usr/local/"].iter().any(|start| path.starts_with(start));
        files.find(path).is_some_and(|file| file.uid == 0)
            && !before.edits.contains(path)
            && !is_named
            && !is_listed
            && !is_shipped
            && !is_data
    }

    /// Whether a package, unit or cron job is the system's own. One that has failed or a daemon that has stopped still counts.
    fn has_part(&self, Whole { machine, .. }: &Whole, Problem { kind, subject, .. }: &Problem) -> bool {
        let packages: Vec<_> =
            machine.files.shipped.keys().filter(|name| !self.wanted.contains(name)).cloned().collect();
        match machine.units.get(subject) {
            Some(unit) => {
                (kind == "gone" || kind != "failed" && !unit.is_daemon)
                    && units_of(machine, &packages).contains(subject)
            }
            None if kind == "removed" => !self.wanted.contains(subject),
            None => machine.files.of_packages(&packages).any(|path| path == subject),
        }
    }
}

fn demote(verdict: &mut Verdict, heading: &str, is_expected: impl Fn(&Problem) -> bool) {
    let (expected, others): (Vec<_>, Vec<_>) = take(&mut verdict.problems).into_iter().partition(is_expected);
    let texts: Vec<_> = expected.into_iter().map(|problem| problem.text).collect();
    verdict.problems = others;
    if texts.is_empty() {
        return;
    }
    if verdict.problems.is_empty() {
        (verdict.status, verdict.expected) = (Status::Passed, None);
        verdict.observed = Some("nothing changed but the system's own parts".into());
    }
    *verdict =
        verdict.clone().noticing(heading, &texts).evidence(texts.iter().map(|text| format!("{heading}: {text}")));
}
