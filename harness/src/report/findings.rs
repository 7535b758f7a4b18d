//! An exploration's failed trials, grouped by cause, each group with a scenario that reproduces it.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use super::inert;
use crate::results::{CellResult, CheckResult, Diagnosis, Finding, Outcome, Problem, Results, Status};
use crate::scenario::CheckId;
use crate::state::write_atomically;

pub(super) const FOLDER: &str = "findings";
/// How each file there begins. No other is replaced or removed.
const MARK: &str = "# Found by `harness explore`";

/// That a service is down or a package half-done says nothing of the reason.
fn is_particular((check, problem): &(&CheckResult, &Problem)) -> bool {
    !["package-db", "installed-version"].contains(&&*check.id) && !["", "journal"].contains(&&*problem.subject)
}

/// What a script or a service said as it failed, without systemd's own lines.
fn own_words(diagnosis: &Diagnosis) -> impl Iterator<Item = &String> {
    diagnosis.evidence.iter().filter(|line| !line.starts_with("systemd:"))
}

/// What tells one cause from another, without the numbers that differ from run to run.
fn signs(cell: &CellResult) -> BTreeSet<String> {
    let of_diagnoses = cell.diagnoses.iter().flat_map(|it| own_words(it).chain([&it.says]));
    let mut texts: Vec<_> =
        cell.new_problems().filter(is_particular).map(|(_, it)| &it.text).chain(of_diagnoses).collect();
    if texts.is_empty() {
        texts.extend(cell.new_problems().map(|(_, problem)| &problem.text));
    }
    texts.into_iter().map(|text| text.replace(|c: char| c.is_ascii_digit(), "")).collect()
}

/// A package's script that failed comes first, then a particular problem, and then a service's last words.
fn gist(cell: &CellResult) -> String {
    const LONGEST: usize = 200;
    let of_problem = |(check, problem): (&CheckResult, &Problem)| format!("{}: {}", check.id, problem.text);
    let of_diagnosis = |it: &Diagnosis| {
        let said = own_words(it).find(|line| line.starts_with("journal:")).or(own_words(it).last());
        [Some(&it.says), said].into_iter().flatten().cloned().collect::<Vec<_>>().join(": ")
    };
    let has_failed_script = cell.with_status(Status::Failed).any(|check| check.id == CheckId::ExitCode.name());
    let candidates = [
        cell.diagnoses.first().filter(|_| has_failed_script).map(of_diagnosis),
        cell.new_problems().find(is_particular).map(of_problem),
        cell.diagnoses.first().map(of_diagnosis),
        cell.new_problems().next().map(of_problem),
    ];
    inert(&candidates.into_iter().flatten().next().unwrap_or_default().chars().take(LONGEST).collect::<String>())
}

/// A trial joins a finding if it shows nothing that the finding's first trial does not.
pub(crate) fn group(cells: &[CellResult]) -> Vec<Finding> {
    let is_confirmed = |cell: &CellResult| cell.trial.as_ref().is_some_and(|trial| trial.confirmed == Some(true));
    let mut failed: Vec<_> = cells.iter().filter(|cell| cell.outcome == Outcome::Failed).collect();
    failed.sort_by_cached_key(|cell| (!is_confirmed(cell), std::cmp::Reverse(signs(cell).len())));
    let mut groups: Vec<(BTreeSet<String>, Finding)> = Vec::new();
    for cell in failed {
        let own = signs(cell);
        if let Some((_, finding)) = groups.iter_mut().find(|(first, _)| own.is_subset(first)) {
            finding.cells.extend((!finding.cells.contains(&cell.id)).then(|| cell.id.clone()));
            continue;
        }
        // Results may come from anywhere, and this becomes the name of a file.
        let trial = cell.axes.get("trial").map_or("trial", String::as_str);
        let trial = trial.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let mut names = [trial.clone()].into_iter().chain((2..).map(|number| format!("{trial}-{number}")));
        let name = names.find(|name| groups.iter().all(|(_, other)| other.name != *name)).unwrap_or(trial.clone());
        groups.push((
            own,
            Finding { name, gist: gist(cell), confirmed: is_confirmed(cell), cells: vec![cell.id.clone()] },
        ));
    }
    let mut findings: Vec<_> = groups.into_iter().map(|(_, finding)| finding).collect();
    findings.sort_by_key(|finding| (!finding.confirmed, cells.iter().position(|cell| cell.id == finding.cells[0])));
    findings
}

/// The cell that has a finding's evidence.
pub(super) fn first_cell<'a>(results: &'a Results, finding: &Finding) -> Option<&'a CellResult> {
    results.cells.iter().find(|cell| Some(&cell.id) == finding.cells.first() && cell.outcome == Outcome::Failed)
}

/// How sure a finding is, in a few words.
pub(super) fn standing(cell: &CellResult) -> &'static str {
    match cell.trial.as_ref().and_then(|trial| trial.confirmed) {
        Some(true) => "confirmed by a second run",
        Some(false) => "not confirmed: a second run did not fail in this way",
        None => "not confirmed: its second run or its control did not finish",
    }
}

/// Replaces those of an earlier exploration.
pub(super) fn write(results: &Results, findings: &[Finding], output: &Path) -> io::Result<()> {
    let folder = output.join(FOLDER);
    for file in fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if fs::read(&file).is_ok_and(|bytes| bytes.starts_with(MARK.as_bytes())) {
            fs::remove_file(file)?;
        }
    }
    for (finding, cell) in findings.iter().filter_map(|finding| Some((finding, first_cell(results, finding)?))) {
        let Some((trial, scenario)) = cell.trial.as_ref().and_then(|it| Some((it, it.scenario.as_ref()?))) else {
            continue;
        };
        let file = folder.join(format!("{}.yaml", finding.name));
        if file.exists() {
            return Err(io::Error::other(format!("{} is there, and the harness did not write it", file.display())));
        }
        let circumstance = format!("Circumstance: {}.", trial.description).replace("Circumstance: .", "");
        let comments = [circumstance, format!("Result: {}", finding.gist)].map(|line| inert(&line));
        let comments: String =
            comments.iter().filter(|line| !line.is_empty()).map(|line| format!("# {line}\n")).collect();
        fs::create_dir_all(&folder)?;
        write_atomically(&file, format!("{MARK}, and {}.\n{comments}{scenario}", standing(cell)).as_bytes())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Trial, Verdict};

    fn failed(trial: &str, problems: &[(&str, &str)]) -> CellResult {
        let check = |(subject, text): &(&str, &str)| {
            CheckResult::new("check".into(), "node", "step", Verdict::failed("kind", "", *text).about(subject))
        };
        CellResult {
            id: format!("{trial}/{}", problems.len()),
            outcome: Outcome::Failed,
            axes: [("trial".into(), trial.into())].into(),
            trial: Some(Trial { confirmed: Some(true), ..Trial::default() }),
            checks: problems.iter().map(check).collect(),
            ..CellResult::default()
        }
    }

    #[test]
    fn trials_of_one_cause_are_one_finding_and_a_shared_symptom_joins_nothing() {
        let (down, panic) = (("", "it is failed"), ("log", "panic at 12:01"));
        let cells = [
            failed("soak", &[down, panic]),
            failed("reboot", &[("log", "panic at 12:07")]),
            failed("other-user", &[down, ("/a", "/a changed its owner")]),
            failed("../soak", &[down]),
            failed("soak", &[down, down, ("/b", "/b is gone")]),
        ];
        let found: Vec<_> = group(&cells).iter().map(|it| format!("{}: {}", it.name, it.cells.join(" "))).collect();
        assert_eq!(
            found,
            ["soak: soak/2 reboot/1", "other-user: other-user/2", "---soak: ../soak/1", "soak-2: soak/3"]
        );
    }
}
