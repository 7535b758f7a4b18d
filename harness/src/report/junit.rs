//! `junit.xml`: a test case for each cell.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::summary;
use crate::results::{CellResult, Outcome, Results, Status};

pub(super) fn render(results: &Results) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new(&results.scenario);
    suite
        .set_time(Duration::from_secs_f64(results.seconds))
        .add_test_cases(results.cells.iter().map(|cell| case(&results.scenario, cell)));
    let mut report = Report::new("harness");
    report.set_time(Duration::from_secs_f64(results.seconds)).add_test_suite(suite);
    report.to_string()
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
    status.set_message(format!("{}: {why}", cell.outcome).trim_end_matches([':', ' ']));
    status.set_description(format!("{}  rerun:     {}\n", summary::findings(cell), cell.rerun));
    let mut case = TestCase::new(cell.title(), status);
    if cell.outcome == Outcome::Passed && !cell.reboot_due.is_empty() {
        case.set_system_out(summary::findings(cell));
    }
    case.set_classname(scenario).set_time(Duration::from_secs_f64(cell.seconds));
    case
}
