//! What the installer, the job and the service were doing during one hop.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HopTimeline {
    pub(crate) node: String,
    pub(crate) step: String,
    pub(crate) spans: Vec<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Lane {
    Job,
    Installer,
    Service,
}

/// Times are in seconds since the upgrade was sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) lane: Lane,
    pub(crate) state: String,
    pub(crate) start: f64,
    pub(crate) end: f64,
}
