//! The verdict on a whole run, in words.

use crate::results::{CellResult, Change, Outcome, Results, Status};
use crate::scenario::CheckId;
use crate::words::{counted, listed};

/// The answer to "is this upgrade safe?". It starts with "Safe" only if some upgrade passed and none failed, not even
/// as declared, and nothing that was asked for is missing.
pub(super) fn answer(results: &Results) -> String {
    let with = |outcome| results.cells.iter().filter(move |cell| cell.outcome == outcome);
    let [passed, known, failed, unexpected, errors, skipped, cancelled] = [
        Outcome::Passed,
        Outcome::KnownFailure,
        Outcome::Failed,
        Outcome::UnexpectedPass,
        Outcome::Error,
        Outcome::Skipped,
        Outcome::Cancelled,
    ]
    .map(|outcome| with(outcome).count());
    let upgrades = |cell: &CellResult| cell.outcome.ran() && !cell.install_only;
    let is_incomplete = errors + cancelled + results.gaps.len() + results.no_longer_run.len() > 0;
    let start = match () {
        () if passed + known + failed + unexpected == 0 => "No answer",
        () if !results.cells.iter().any(upgrades) => "No upgrade was tested",
        () if failed > 0 => "Not safe",
        () if unexpected > 0 => "Not as declared",
        () if is_incomplete => "No full answer",
        () if known > 0 && !with(Outcome::Passed).any(upgrades) => "Not safe, as declared",
        () if known > 0 => "Partly safe",
        () if skipped > 0 => "Safe where tested",
        () => "Safe",
    };
    let checks = with(Outcome::Passed).flat_map(|cell| cell.with_status(Status::Passed));
    let (steps, checks): (Vec<_>, Vec<_>) = checks.partition(|check| check.id.starts_with(CheckId::STEP));
    let steps = (!steps.is_empty()).then(|| format!(" and {}", counted(steps.len(), "step")));
    let applied = format!("passed, with {}{} applied", counted(checks.len(), "check"), steps.unwrap_or_default());
    let parts = [
        (failed, "failed"),
        (unexpected, "lacked a declared failure"),
        (errors, "could not be judged"),
        (known, "failed as declared"),
        (cancelled, "did not finish"),
        (skipped, "did not run"),
        (passed, &applied),
    ];
    let parts = parts.into_iter().filter(|(count, _)| *count > 0).enumerate().map(|(position, (count, what))| {
        format!("{} {what}", if position == 0 { counted(count, "cell") } else { count.to_string() })
    });
    match listed(parts.collect::<Vec<_>>().iter().map(String::as_str)) {
        text if text.is_empty() => format!("{start}: there are no cells."),
        text => format!("{start}: {text}."),
    }
}

/// The verdict on the whole run, in a few words. It starts with "green" only if the run is.
pub(super) fn headline(results: &Results) -> String {
    let count = |wanted: &dyn Fn(&CellResult) -> bool| results.cells.iter().filter(|cell| wanted(cell)).count();
    let newly = count(&|cell| cell.change == Some(Change::NewlyFailing));
    let parts = [
        (newly, "newly failing"),
        (count(&|cell| cell.outcome.is_red()).saturating_sub(newly), if newly > 0 { "more red" } else { "red" }),
        (results.no_longer_run.len(), "no longer run"),
        (count(&|cell| cell.outcome == Outcome::Cancelled), "not finished"),
    ];
    let mut parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    parts.extend((!results.gaps.is_empty()).then(|| "incomplete".into()));
    let (ran, skipped) = (count(&|cell| cell.outcome.ran()), count(&|cell| cell.outcome == Outcome::Skipped));
    let unrun: usize =
        results.cells.iter().filter(|cell| cell.outcome == Outcome::KnownFailure).map(|cell| cell.not_run.len()).sum();
    let all = counted(results.cells.len(), "cell");
    let limits = [
        (skipped > 0).then(|| format!("{skipped} of {all} skipped")),
        (unrun > 0).then(|| format!("{} not run after known failures", counted(unrun, "step"))),
        (ran > 0 && ran == count(&|cell| cell.outcome.ran() && cell.install_only)).then(|| "no upgrade tested".into()),
    ];
    let limits = Vec::from_iter(limits.into_iter().flatten());
    match () {
        () if !parts.is_empty() => {
            parts.into_iter().chain(limits.into_iter().take(usize::from(skipped > 0))).collect::<Vec<_>>().join(", ")
        }
        () if ran == 0 => "nothing ran".into(),
        () if limits.is_empty() => format!("green, {ran} of {all} ran"),
        () => format!("green, but {}", limits.join(", and ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{CheckResult, Verdict};

    fn results(outcomes: &[Outcome]) -> Results {
        let check = |id: &str, verdict| CheckResult::new(id.into(), "web", "upgrade", verdict);
        let checks = vec![check("logs", Verdict::passed("")), check("tree", Verdict::not_applicable(""))];
        let cell = |&outcome| CellResult { outcome, checks: checks.clone(), ..CellResult::default() };
        Results { cells: outcomes.iter().map(cell).collect(), ..Results::default() }
    }

    #[test]
    fn only_a_complete_run_of_upgrades_that_all_passed_is_called_safe() {
        use Outcome::*;
        let start = |results: &Results| answer(results).split(':').next().unwrap().to_owned();
        assert_eq!(answer(&results(&[Passed, Passed])), "Safe: 2 cells passed, with 2 checks applied.");
        for (other, wanted) in [
            (Skipped, "Safe where tested"),
            (KnownFailure, "Partly safe"),
            (Failed, "Not safe"),
            (UnexpectedPass, "Not as declared"),
            (Error, "No full answer"),
            (Cancelled, "No full answer"),
        ] {
            assert_eq!(start(&results(&[Passed, other])), wanted);
        }
        assert_eq!(start(&results(&[KnownFailure])), "Not safe, as declared");
        assert_eq!([&[][..], &[Skipped], &[Error]].map(|outcomes| start(&results(outcomes))), ["No answer"; 3]);

        let (mut with_gap, mut install) = (results(&[Passed]), results(&[Passed]));
        with_gap.gaps.push("a shard is missing".into());
        install.cells[0].install_only = true;
        assert_eq!([start(&with_gap), start(&install)], ["No full answer", "No upgrade was tested"]);
    }
}
