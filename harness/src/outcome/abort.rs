//! Why a step could not go on.

use std::fmt;
use std::sync::Arc;

use crate::backend::BackendError;
use crate::image::BuildError;
use crate::results::Verdict;

/// Sorted by who is to blame.
#[derive(Debug, Clone)]
pub(crate) enum Abort {
    /// The agent or the scenario's own step. It becomes a failed check.
    Step(Box<Verdict>),
    /// The testbed, with the whole chain of causes.
    Testbed(Arc<anyhow::Error>),
    /// Nobody: this host cannot provide what the cell needs.
    Unavailable(String),
    /// Nobody: a trial has found nothing to try on this agent.
    Inapplicable(String),
}

impl Abort {
    pub(crate) fn testbed(message: impl Into<String>) -> Self {
        anyhow::Error::msg(message.into()).into()
    }
}

impl fmt::Display for Abort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(verdict) => f.write_str(&verdict.text()),
            Self::Testbed(error) => write!(f, "{error:#}"),
            Self::Unavailable(reason) | Self::Inapplicable(reason) => f.write_str(reason),
        }
    }
}

impl From<Verdict> for Abort {
    fn from(verdict: Verdict) -> Self {
        Self::Step(Box::new(verdict))
    }
}

impl From<BuildError> for Abort {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Unavailable(reason) => Self::Unavailable(reason),
            other => Self::Testbed(Arc::new(other.into())),
        }
    }
}

impl From<BackendError> for Abort {
    fn from(error: BackendError) -> Self {
        if error.is_unavailable { Self::Unavailable(error.cause) } else { Self::Testbed(Arc::new(error.into())) }
    }
}

macro_rules! breaks_the_testbed {
    ($($cause:ty),+) => {$(
        impl From<$cause> for Abort {
            fn from(cause: $cause) -> Self {
                Self::Testbed(Arc::new(cause.into()))
            }
        }
    )+};
}
breaks_the_testbed!(anyhow::Error, crate::transport::TransportError, crate::yaml::InputError, crate::state::StateError);
