//! `junit.xml`: a test case for each cell.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{failure, inert};
use crate::results::{CellResult, Outcome, Results, Status};

pub(super) fn render(results: &Results) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new(inert(&results.scenario));
    suite
        .set_time(time(results.seconds))
        .add_test_cases(results.cells.iter().map(|cell| case(&results.scenario, cell)));
    // A system that reads only this file must not take an incomplete run for green.
    for gap in results.gaps.iter().cloned().chain(results.no_longer_run.iter().map(|id| format!("{id} no longer runs")))
    {
        let mut case = TestCase::new(inert(&gap), TestCaseStatus::non_success(NonSuccessKind::Error));
        case.set_classname(inert(&results.scenario));
        suite.add_test_case(case);
    }
    let mut report = Report::new("harness");
    report.set_time(time(results.seconds)).add_test_suite(suite);
    // The first is the root's, where junit-10.xsd, which Jenkins validates against, allows none.
    Ok(report.to_string()?.replacen(&format!(" skipped=\"{}\"", report.skipped), "", 1))
}

fn case(scenario: &str, cell: &CellResult) -> TestCase {
    let mut status = match cell.outcome {
        Outcome::Passed => TestCaseStatus::success(),
        // JUnit has no expected failure. As in pytest, it shows as skipped and never as passed.
        Outcome::KnownFailure | Outcome::Skipped => TestCaseStatus::skipped(),
        Outcome::Failed | Outcome::UnexpectedPass => TestCaseStatus::non_success(NonSuccessKind::Failure),
        // A run that was cut short must not look green to a system that reads only this file.
        Outcome::Error | Outcome::Cancelled => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let failed: Vec<_> = cell.with_status(Status::Failed).map(|check| check.id.as_str()).collect();
    let why = cell.reason.clone().filter(|_| cell.outcome != Outcome::Failed).unwrap_or_else(|| failed.join(", "));
    status.set_message(inert(&format!("{}: {}", cell.outcome, why.replace('\n', " "))).trim_end_matches([':', ' ']));
    status.set_description(format!("{}  rerun:     {}\n", failure::describe(cell), inert(&cell.rerun)));
    let mut case = TestCase::new(inert(&cell.title()), status);
    let mut said: String =
        cell.trees.iter().map(|(node, line)| inert(&format!("the tree on {node}: {line}")) + "\n").collect();
    if cell.outcome == Outcome::Passed && !cell.reboot_due.is_empty() {
        said += &failure::describe(cell);
    }
    if !said.is_empty() {
        case.set_system_out(said);
    }
    case.set_classname(inert(scenario)).set_time(time(cell.seconds));
    case
}

fn time(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
