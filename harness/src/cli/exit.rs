//! Exit codes. They are a contract, and this is the one place that picks them.

use std::fmt::Display;
use std::process::ExitCode;

use crate::results::{CellResult, Outcome};
use crate::session::SessionError;
use crate::yaml::InputError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Exit(pub(super) u8);

impl Exit {
    pub(super) const SUCCESS: Self = Self(0);
    pub(super) const FAILED: Self = Self(1);
    pub(super) const USAGE: Self = Self(2);
    pub(super) const ERROR: Self = Self(3);
    pub(super) const NOTHING_RAN: Self = Self(4);
    pub(super) const INTERRUPTED: Self = Self(130);

    /// `incomplete`: something required was skipped, or the run could not clean up.
    pub(super) fn of_run(cells: &[CellResult], interrupted: bool, incomplete: bool) -> Self {
        let any = |outcomes: &[Outcome]| cells.iter().any(|cell| outcomes.contains(&cell.outcome));
        if interrupted {
            Self::INTERRUPTED
        } else if any(&[Outcome::Failed, Outcome::UnexpectedPass]) {
            Self::FAILED
        } else if incomplete || any(&[Outcome::Error, Outcome::Cancelled]) {
            Self::ERROR
        } else if !any(&[Outcome::Passed, Outcome::KnownFailure]) {
            Self::NOTHING_RAN
        } else {
            Self::SUCCESS
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

/// What ends a verb early.
#[derive(Debug)]
pub(super) struct Failure {
    exit: Exit,
    message: String,
}

impl Failure {
    pub(super) fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, message: message.to_string() }
    }

    pub(super) fn testbed(cause: impl Display) -> Self {
        Self::new(Exit::ERROR, cause)
    }

    pub(super) fn interrupted() -> Self {
        Self::new(Exit::INTERRUPTED, "interrupted")
    }

    pub(super) fn report(self) -> Exit {
        super::tell("error", &self.message);
        self.exit
    }
}

impl From<InputError> for Failure {
    fn from(mistake: InputError) -> Self {
        Self::new(Exit::USAGE, mistake)
    }
}

impl From<SessionError> for Failure {
    fn from(error: SessionError) -> Self {
        let exit = match error {
            SessionError::Input(_) => Exit::USAGE,
            SessionError::Interrupted => Exit::INTERRUPTED,
            SessionError::Testbed(_) => Exit::ERROR,
        };
        Self::new(exit, error)
    }
}

macro_rules! is_the_testbed {
    ($($cause:ty),+) => {$(
        impl From<$cause> for Failure {
            fn from(cause: $cause) -> Self {
                Self::testbed(cause)
            }
        }
    )+};
}
is_the_testbed!(
    crate::backend::BackendError,
    crate::backend::docker::NoEngine,
    crate::cache::CacheError,
    crate::image::BuildError,
    crate::report::ReportError,
    crate::session::sweep::SweepError,
    crate::state::StateError
);

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;

    #[test]
    fn the_first_code_that_applies_wins() {
        let exit = |outcomes: &[Outcome], interrupted, incomplete| {
            let cells: Vec<_> =
                outcomes.iter().map(|&outcome| CellResult { outcome, ..CellResult::default() }).collect();
            Exit::of_run(&cells, interrupted, incomplete).0
        };
        assert_eq!(exit(&[Passed, KnownFailure, Skipped], false, false), 0);
        assert_eq!(exit(&[Error, UnexpectedPass], false, false), 1);
        assert_eq!(exit(&[Passed, Error], false, false), 3);
        assert_eq!(exit(&[Skipped], false, true), 3);
        assert_eq!(exit(&[Skipped], false, false), 4);
        assert_eq!(exit(&[Failed], true, false), 130);
    }
}
