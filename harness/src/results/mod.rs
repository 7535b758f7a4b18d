//! What a run found. These types are `results.json`: add fields freely, rename none.

mod problem;
mod timeline;
mod trial;
mod verdict;

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use problem::{Problem, join, join_with_spans};
pub(crate) use timeline::{HopTimeline, Lane, Span};
pub(crate) use trial::{Finding, Trial};
pub(crate) use verdict::{Status, Verdict};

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
    /// What planning found doubtful about the matrix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
    /// What else makes the run incomplete, such as a missing shard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) gaps: Vec<String>,
    /// Only an exploration has this, also when it is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) findings: Option<Vec<Finding>>,
    pub(crate) cells: Vec<CellResult>,
}

impl Results {
    /// The error says why it cannot be used.
    pub(crate) fn read(file: &std::path::Path) -> Result<Self, String> {
        let text = read_stored(file)?;
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        if serde_json::from_str::<Head>(&text).is_ok_and(|head| head.format > FORMAT) {
            return Err("a newer harness wrote it".into());
        }
        let mut results: Self = serde_json::from_str(&text).map_err(|cause| cause.to_string())?;
        if let Some(shard) = results.shard.filter(|shard| !shard.is_valid()) {
            return Err(format!(
                "its shard is {}/{}, and shards are counted from 1, up to {MAX_SHARDS}",
                shard.index, shard.of
            ));
        }
        // The first release named the sources only in its notes, as "VERSION: from SOURCE".
        for cell in results.cells.iter_mut().filter(|cell| cell.sources.is_empty()) {
            let named = cell.notes.iter().filter_map(|note| Some(note.split_once(": from ")?.1.to_owned()));
            cell.sources = named.collect::<indexmap::IndexSet<_>>().into_iter().collect();
        }
        Ok(results)
    }
}

/// The text of a results or plan file. The error says why it cannot be used.
pub(crate) fn read_stored(file: &std::path::Path) -> Result<String, String> {
    const LIMIT: u64 = 1 << 30;
    match file.metadata().map_err(|cause| cause.to_string())? {
        found if found.len() > LIMIT => Err("it is larger than the limit of 1 GiB".into()),
        found if !found.is_file() => Err("it is not a file".into()),
        _ => std::fs::read(file).map(|bytes| crate::command::text(&bytes)).map_err(|cause| cause.to_string()),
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

const MAX_SHARDS: usize = 10_000;

impl Shard {
    fn is_valid(&self) -> bool {
        (1..=self.of).contains(&self.index) && self.of <= MAX_SHARDS
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(index, of)| Some(Self { index: index.trim().parse().ok()?, of: of.trim().parse().ok()? }));
        shard.filter(Self::is_valid).ok_or("write I/N, such as 1/3; shards are counted from 1, up to 10000")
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) timelines: Vec<HopTimeline>,
    pub(crate) axes: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) trial: Option<Trial>,
    pub(crate) checks: Vec<CheckResult>,
    pub(crate) diagnoses: Vec<Diagnosis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) differences: Vec<Difference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) inputs: Option<Inputs>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) applied: Vec<Applied>,
    /// For each node that a tree was applied to, how the tree fared on each version.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) trees: IndexMap<String, String>,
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
    /// Where the packages came from, each source once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) sources: Vec<String>,
    /// What planning found doubtful about it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
    /// It installs the agent and never upgrades it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) install_only: bool,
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

    /// Those that no known failure describes, each with its check.
    pub(crate) fn new_problems(&self) -> impl Iterator<Item = (&CheckResult, &Problem)> {
        let all =
            self.with_status(Status::Failed).flat_map(|check| std::iter::repeat(check).zip(&check.verdict.problems));
        all.filter(|(_, problem)| !problem.known)
    }

    /// Rewrites every text that may have come from a node or a scenario's step.
    pub(crate) fn rewrite_texts(&mut self, rewrite: impl Fn(&str) -> String) {
        let of_checks = self.checks.iter_mut().flat_map(|check| {
            let Verdict { expected, observed, reason, evidence, problems, notices, .. } = &mut check.verdict;
            let problems = problems.iter_mut().flat_map(|problem| [&mut problem.subject, &mut problem.text]);
            [expected, observed, reason]
                .into_iter()
                .flatten()
                .chain(evidence)
                .chain(notices)
                .chain(problems)
                .chain([&mut check.id, &mut check.step])
        });
        let of_diagnoses = self
            .diagnoses
            .iter_mut()
            .flat_map(|found| found.evidence.iter_mut().chain([&mut found.step, &mut found.says]));
        let of_states = self.applied.iter_mut().flat_map(|applied| {
            let states = applied.states.iter_mut();
            states.flat_map(|state| [&mut state.id, &mut state.comment, &mut state.changes]).chain([&mut applied.step])
        });
        for text in of_checks
            .chain(of_diagnoses)
            .chain(of_states)
            .chain(self.timelines.iter_mut().map(|timeline| &mut timeline.step))
            .chain(self.phases.iter_mut().map(|phase| &mut phase.name))
            .chain(
                self.differences.iter_mut().flat_map(|it| [&mut it.step, &mut it.what, &mut it.before, &mut it.after]),
            )
            .chain(self.trial.iter_mut().flat_map(|it| it.done.iter_mut().chain([&mut it.description])))
            .chain(&mut self.reason)
            .chain(&mut self.not_run)
            .chain(&mut self.notes)
            .chain(&mut self.sources)
            .chain(&mut self.warnings)
            .chain(self.axes.values_mut())
            .chain(self.reboot_due.values_mut())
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
    /// Set when declarations cover all its problems.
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
    /// Of the agent that ran it. Results of the first release lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) dry_run: bool,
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

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
