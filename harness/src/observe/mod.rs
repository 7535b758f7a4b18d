//! When a hop is over, and when a service has settled. These are state machines that do no I/O and read no clock:
//! the caller looks at the node, and tells them what it saw and when.

mod lanes;
mod settle;
mod watch;

pub(crate) use lanes::Lanes;
pub(crate) use settle::{Settle, Settled, Settling};
pub(crate) use watch::{IN_FLIGHT, JobState, Limits, Next, Watch};
