//! What an exploration adds to the results.

use serde::{Deserialize, Serialize};

/// Of a cell with the axis `trial`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Trial {
    pub(crate) description: String,
    /// What its scripts say that they did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) done: Vec<String>,
    /// It is skipped because it has nothing to try on this agent, or the old version fails it too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) does_not_apply: bool,
    /// Whether a second run failed in the same way. It is absent where there was none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) confirmed: Option<bool>,
    /// For one that failed, the text of a scenario that runs it alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scenario: Option<String>,
}

/// The trials that failed for one cause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// Its scenario is `findings/NAME.yaml`.
    pub(crate) name: String,
    /// What went wrong, in a line.
    pub(crate) gist: String,
    pub(crate) confirmed: bool,
    /// Their ids. The first has the evidence.
    pub(crate) cells: Vec<String>,
}
