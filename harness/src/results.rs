//! What a run found. These types are `results.json`: add fields freely, rename none.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Results {
    pub(crate) format: u32,
    pub(crate) harness: String,
    pub(crate) scenario: String,
    /// The value of the label `harness.run` on what the run made.
    pub(crate) run: String,
    pub(crate) started: String,
    pub(crate) seconds: f64,
    /// Of all the cells that this run is a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) plan: Option<Stamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<Shard>,
    /// When the run began that the cells' `change` is against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) baseline: Option<String>,
    /// The cells that ran then, and not now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) no_longer_run: Vec<String>,
    /// What else makes the run incomplete, such as a missing shard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) gaps: Vec<String>,
    pub(crate) cells: Vec<CellResult>,
}

impl Results {
    /// The error says why it cannot be used.
    pub(crate) fn read(file: &std::path::Path) -> Result<Self, String> {
        let text = crate::command::text(&std::fs::read(file).map_err(|cause| cause.to_string())?);
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        match serde_json::from_str::<Head>(&text) {
            Ok(Head { format }) if format > FORMAT => Err("a newer harness wrote it".into()),
            _ => serde_json::from_str(&text).map_err(|cause| cause.to_string()),
        }
    }
}

/// What two runs must agree in to be parts of one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// Of the cells' ids, and of the versions that they resolved to.
    pub(crate) digest: String,
    pub(crate) cells: usize,
}

/// Counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub(crate) index: usize,
    pub(crate) of: usize,
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(index, of)| Some(Self { index: index.trim().parse().ok()?, of: of.trim().parse().ok()? }));
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.index) && shard.of <= 10_000)
            .ok_or("write I/N, such as 1/3; shards are counted from 1, up to 10000")
    }
}

/// Against an earlier run. In the order in which somebody should look at them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Change {
    #[strum(to_string = "newly failing")]
    NewlyFailing,
    Flaky,
    New,
    #[strum(to_string = "still failing")]
    StillFailing,
    Fixed,
}

/// What it takes to run a cell again on the very same things.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Inputs {
    /// The releases that each node gets, in order.
    pub(crate) versions: IndexMap<String, Vec<String>>,
    /// The SHA-256 of each file that is served.
    pub(crate) packages: IndexMap<String, String>,
    /// By platform.
    pub(crate) images: IndexMap<String, String>,
}

/// Something about a node that a hop changed, for better or worse.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Difference {
    pub(crate) node: String,
    pub(crate) step: String,
    pub(crate) what: String,
    pub(crate) before: String,
    pub(crate) after: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    Passed,
    KnownFailure,
    Failed,
    UnexpectedPass,
    Error,
    Skipped,
    #[default]
    Cancelled,
}

impl Outcome {
    pub(crate) fn ran(self) -> bool {
        !matches!(self, Self::Skipped | Self::Cancelled)
    }

    /// Whether somebody has to look at it.
    pub(crate) fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::UnexpectedPass | Self::Error)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CellResult {
    pub(crate) id: String,
    /// Counts from 1 under `--repeat`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) attempt: Option<u32>,
    pub(crate) outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) change: Option<Change>,
    /// `FILE:LINE` of its path, or of its scenario.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<String>,
    /// Why it is an error, an unexpected pass, skipped or cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    pub(crate) seconds: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) phases: Vec<Phase>,
    pub(crate) axes: IndexMap<String, String>,
    pub(crate) checks: Vec<CheckResult>,
    pub(crate) diagnoses: Vec<Diagnosis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) differences: Vec<Difference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) inputs: Option<Inputs>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) applied: Vec<Applied>,
    /// Steps that were left out because an earlier one ended the cell.
    pub(crate) not_run: Vec<String>,
    pub(crate) switched_off: Vec<String>,
    /// Each platform that only stood in for another system, with that system.
    pub(crate) stand_ins: IndexMap<String, String>,
    /// Each node that still had a reboot due at the end, with what says so.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) reboot_due: IndexMap<String, String>,
    /// Where the images and packages came from.
    pub(crate) notes: Vec<String>,
    /// The folder of logs, relative to the output folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) logs: Option<String>,
    /// The names of nodes that are still running.
    pub(crate) kept: Vec<String>,
    pub(crate) rerun: String,
}

impl CellResult {
    /// The id, with the attempt under `--repeat`.
    pub(crate) fn title(&self) -> String {
        self.attempt.map_or_else(|| self.id.clone(), |attempt| format!("{} #{attempt}", self.id))
    }

    pub(crate) fn with_status(&self, status: Status) -> impl Iterator<Item = &CheckResult> {
        self.checks.iter().filter(move |check| check.verdict.status == status)
    }

    /// Rewrites every text that may have come from a node or a scenario's step.
    pub(crate) fn rewrite_texts(&mut self, rewrite: impl Fn(&str) -> String) {
        let of_checks = self.checks.iter_mut().flat_map(|check| {
            let Verdict { expected, observed, reason, evidence, .. } = &mut check.verdict;
            [expected, observed, reason].into_iter().flatten().chain(evidence).chain([&mut check.id, &mut check.step])
        });
        let of_diagnoses =
            self.diagnoses.iter_mut().flat_map(|found| found.evidence.iter_mut().chain([&mut found.step]));
        let of_states = self.applied.iter_mut().flat_map(|applied| {
            let states = applied.states.iter_mut();
            states.flat_map(|state| [&mut state.id, &mut state.comment, &mut state.changes]).chain([&mut applied.step])
        });
        for text in of_checks
            .chain(of_diagnoses)
            .chain(of_states)
            .chain(self.phases.iter_mut().map(|phase| &mut phase.name))
            .chain(
                self.differences.iter_mut().flat_map(|it| [&mut it.step, &mut it.what, &mut it.before, &mut it.after]),
            )
            .chain(&mut self.reason)
            .chain(&mut self.not_run)
            .chain(&mut self.notes)
        {
            *text = rewrite(text);
        }
    }
}

/// A stretch of a cell's time, in seconds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Phase {
    pub(crate) name: String,
    pub(crate) start: f64,
    pub(crate) seconds: f64,
    /// The part of it in which it waited for a core.
    pub(crate) waited: f64,
}

pub(crate) fn tenths(time: std::time::Duration) -> f64 {
    (time.as_secs_f64() * 10.0).round() / 10.0
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CheckResult {
    pub(crate) id: String,
    pub(crate) node: String,
    pub(crate) step: String,
    #[serde(flatten)]
    pub(crate) verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hop: Option<Hop>,
    /// The declaration that covers this failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) known: Option<Known>,
}

impl CheckResult {
    pub(crate) fn new(id: String, node: &str, step: &str, verdict: Verdict) -> Self {
        Self { id, node: node.into(), step: step.into(), verdict, hop: None, known: None }
    }
}

/// One application of a tree on one node.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub(crate) node: String,
    pub(crate) step: String,
    /// 2 for the one that tests idempotence.
    pub(crate) round: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) catalog: Option<Catalog>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) exit: Option<u32>,
    pub(crate) states: Vec<StateResult>,
}

/// Where an agent that keeps its last catalog got the one that it applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Catalog {
    Fresh,
    Requested,
    Fallback,
}

impl fmt::Display for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fresh => "a fresh catalog",
            Self::Requested => "its cached catalog, as requested",
            Self::Fallback => "its cached catalog, after a failure",
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StateResult {
    pub(crate) id: String,
    /// Such as file.managed.
    #[serde(default)]
    pub(crate) kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u32>,
    pub(crate) ok: bool,
    pub(crate) changed: bool,
    /// It did not run, because one that it needs failed.
    #[serde(default)]
    pub(crate) skipped: bool,
    #[serde(default)]
    pub(crate) comment: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) changes: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hop {
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) via: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Known {
    pub(crate) reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reference: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Diagnosis {
    pub(crate) node: String,
    pub(crate) step: String,
    pub(crate) says: String,
    pub(crate) evidence: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Passed,
    Failed,
    NotApplicable,
    Blocked,
    Error,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expected: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<String>,
    /// Why it is not applicable, blocked or an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) evidence: Vec<String>,
    /// `FILE:LINE` of the step or expectation that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<String>,
}

impl Verdict {
    fn new(status: Status, reason: Option<String>) -> Self {
        Self { status, expected: None, observed: None, reason, evidence: Vec::new(), at: None }
    }

    pub(crate) fn passed(observed: impl Into<String>) -> Self {
        Self { observed: Some(observed.into()), ..Self::new(Status::Passed, None) }
    }

    pub(crate) fn failed(expected: impl Into<String>, observed: impl Into<String>) -> Self {
        Self { expected: Some(expected.into()), observed: Some(observed.into()), ..Self::new(Status::Failed, None) }
    }

    pub(crate) fn not_applicable(why: impl Into<String>) -> Self {
        Self::new(Status::NotApplicable, Some(why.into()))
    }

    /// `by` is the id of the failed check that hides this one.
    pub(crate) fn blocked(by: &str) -> Self {
        Self::new(Status::Blocked, Some(by.into()))
    }

    pub(crate) fn error(cause: impl Into<String>) -> Self {
        Self::new(Status::Error, Some(cause.into()))
    }

    pub(crate) fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { at: self.at.clone().or(Some(place.to_string())), ..self }
    }
}
