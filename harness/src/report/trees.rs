//! Says in a line for each node how its tree fared on each version of the agent.

use indexmap::IndexMap;

use crate::results::{Applied, CellResult, CheckResult, Status};
use crate::scenario::CheckId;
use crate::words::counted;

/// As in "passed on 1.0 (69 states), fails on 2.0".
pub(super) fn by_node(cell: &CellResult) -> IndexMap<String, String> {
    let mut nodes: IndexMap<&str, Vec<&Applied>> = IndexMap::new();
    for applied in cell.applied.iter().filter(|applied| applied.round == 1) {
        nodes.entry(&applied.node).or_default().push(applied);
    }
    let line = |all: &[&Applied]| {
        let versions = all.chunk_by(|a, b| a.version == b.version);
        versions.filter_map(|on_version| describe(cell, on_version)).collect::<Vec<_>>().join(", ")
    };
    nodes.into_iter().map(|(node, all)| (node.into(), line(&all))).filter(|(_, line)| !line.is_empty()).collect()
}

/// Of several applications on one version, any failure counts, and otherwise the last real one.
fn describe(cell: &CellResult, applications: &[&Applied]) -> Option<String> {
    let last = applications.iter().max_by_key(|applied| !applied.dry_run)?;
    let (version, count) = (last.version.as_ref()?, last.states.len());
    let is_of = |check: &CheckResult, applied: &Applied| {
        (check.id == CheckId::Tree.name() || check.id.strip_prefix(CheckId::STEP) == Some(&applied.step))
            && (&check.node, &check.step) == (&applied.node, &applied.step)
            // Two steps may share a name, so each failure of a tree names its version.
            && check.verdict.expected.as_ref().is_none_or(|expected| expected.starts_with(&format!("on {version},")))
    };
    let verdicts = cell.checks.iter().filter(|check| applications.iter().any(|applied| is_of(check, applied)));
    let statuses: Vec<_> = verdicts.map(|check| check.verdict.status).collect();
    let failing = last.states.iter().filter(|state| !state.ok).count();
    let how = if last.dry_run { ", a dry run" } else { "" };
    let states = counted(count, "state");
    Some(match () {
        () if statuses.contains(&Status::Failed) => format!("fails on {version}"),
        () if statuses.contains(&Status::Error) || !statuses.contains(&Status::Passed) => {
            format!("not judged on {version}")
        }
        () if failing > 0 || count == 0 => format!("no worse on {version} ({states}, {failing} failing{how})"),
        () => format!("passed on {version} ({states}{how})"),
    })
}
