//! What an exploration adds to a run: each trial's clean hop, and the scenario that reproduces it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::selection::{Overrides, Selection, pair, value};
use crate::plan::{Cell, Combination, Plan, Releases, trial};
use crate::results::Results;
use crate::scenario::{Scenario, Trials, UpgradePath};
use crate::schedule::{Task, TrialTask};
use crate::yaml::{self, InputError, Kind, Node};

pub(super) struct Exploration {
    pub(super) budget: Option<Duration>,
    pub(super) soak: Option<Duration>,
    /// The lines of a finding's scenario that say what was explored.
    pub(super) head: String,
    /// The arguments that say the same.
    pub(super) command: Vec<String>,
}

/// For each of the plan's cells. It need not be among them.
pub(super) fn clean_cells(scenario: &Scenario, plan: &Plan, releases: &Releases) -> Result<Vec<Arc<Cell>>, InputError> {
    let mut known = HashMap::<String, Arc<Cell>>::new();
    let clean_of = |(combination, _): &(Combination, Cell)| {
        let combination = trial::clean_of(scenario, combination)?;
        let id = combination.id(scenario);
        if !known.contains_key(&id) {
            known.insert(id.clone(), Arc::new(Plan::of_one(scenario, combination, releases)?.cells.remove(0).1));
        }
        Ok(known[&id].clone())
    };
    plan.cells.iter().map(clean_of).collect()
}

/// Whether trials were planned, and none of them ran.
pub(super) fn tried_nothing(results: &Results) -> bool {
    let is_clean = |name: &String| Trials::split(name).1 == Trials::CLEAN;
    let mut trials = results.cells.iter().filter(|cell| !cell.axes.get("trial").is_some_and(is_clean)).peekable();
    trials.peek().is_some() && trials.all(|cell| !cell.outcome.ran())
}

impl Exploration {
    pub(super) fn task<'a>(
        &self,
        task: Task<'a>,
        selection: &Selection,
        combination: &Combination,
        clean: &'a Cell,
    ) -> Task<'a> {
        let soak = self.soak.map(|time| humantime::format_duration(time).to_string());
        let mut command = self.command.clone();
        command.extend(soak.iter().flat_map(|time| ["--soak".into(), time.clone()]));
        let lines = [
            self.head.clone(),
            keys_for_flags(&selection.overrides),
            soak.map(|time| format!("timeouts: {{soak: {time}}}\n")).unwrap_or_default(),
            matrix(combination, task.cell),
        ];
        let rerun = selection.command(command, &[], task.cell);
        Task { rerun, trial: Some(TrialTask { clean, scenario: lines.concat() }), ..task }
    }
}

/// With the versions that the cell's names, such as `latest`, stood for.
fn matrix(combination: &Combination, cell: &Cell) -> String {
    let mut text = String::from("matrix:\n");
    for (axis, value) in combination.0.iter().filter(|(axis, _)| cell.axes.contains_key(*axis)) {
        let shown = match axis.as_str() {
            "path" => {
                let source = |pick: &str| pick.find('@').map(|at| pick[at..].to_owned()).unwrap_or_default();
                let picks = value.label.split(UpgradePath::ARROW).zip(&cell.path);
                let picks: Vec<_> =
                    picks.map(|(pick, release)| format!("{}{}", release.version, source(pick))).collect();
                yaml::quoted(&picks.join(UpgradePath::ARROW))
            }
            _ if value.label != cell.axes[axis] => yaml::quoted(&cell.axes[axis]),
            _ => yaml::to_text(&with_full_paths(&value.node)),
        };
        text += &format!("  {}: {shown}\n", yaml::key(axis));
    }
    text
}

/// The flags that change what a cell is. Those that name or allow a machine are left to whoever runs the scenario.
fn keys_for_flags(Overrides { packages, sources, backend, .. }: &Overrides) -> String {
    let shown = |node: &Node| yaml::to_text(&with_full_paths(node));
    let keys = [("packages", packages), ("backend", backend)].into_iter();
    let keys = keys.filter_map(|(key, text)| Some(format!("{key}: {}\n", shown(&value(key, text.as_ref()?).ok()?))));
    let sources = sources.iter().flat_map(|text| pair("--source", text));
    let sources: Vec<_> = sources.map(|(name, spec)| format!("{}: {}", yaml::key(&name), shown(&spec))).collect();
    keys.chain((!sources.is_empty()).then(|| format!("sources: {{{}}}\n", sources.join(", ")))).collect()
}

/// The paths of a source or a via, so that they mean the same in another file.
fn with_full_paths(node: &Node) -> Node {
    let Kind::Map(entries) = &node.kind else { return node.clone() };
    let full = |value: &Node| {
        Some(Node::text(value.place.resolve(value.scalar()?).full_path()?.to_str()?, value.place.clone()))
    };
    let entries = entries.iter().map(|(key, value)| {
        let is_path = ["dir", "recipe", "checkout", "key", "sls"].contains(&key.as_str());
        (key.clone(), full(value).filter(|_| is_path).unwrap_or(value.clone()))
    });
    Node { kind: Kind::Map(entries.collect()), place: node.place.clone() }
}
