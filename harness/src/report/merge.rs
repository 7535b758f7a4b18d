//! The results of several jobs as one run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::{fs, io};

use super::{OutputFolder, ReportError, findings, log_files};
use crate::results::{CellResult, Results, Stamp};
use crate::words::counted;

/// The plan that the parts must add up to, and its cells' ids.
pub(crate) type Planned<'a> = (Stamp, Vec<&'a str>);

/// Whatever is missing, doubled or foreign is a gap of the whole. `parts` is not empty.
pub(crate) fn merge(parts: &[(PathBuf, Results)], planned: Option<Planned<'_>>) -> Results {
    let (first, all) = (&parts[0].1, || parts.iter().map(|(_, part)| part));
    let plan = planned.as_ref().map(|(stamp, _)| stamp.clone()).or(first.plan.clone());
    let (mut gaps, mut cells, mut seen) =
        (Vec::from_iter(all().flat_map(|part| part.gaps.clone())), Vec::new(), HashSet::new());
    for (folder, part) in parts {
        if part.scenario != first.scenario || part.plan != plan {
            gaps.push(format!("{} is of another plan: its cells or their versions differ", folder.display()));
        }
        let (new, doubled): (Vec<_>, Vec<_>) = part.cells.iter().partition(|cell| seen.insert(cell.title()));
        gaps.extend(doubled.first().map(|cell| {
            format!(
                "{} has {} that another part has too, such as {}",
                folder.display(),
                counted(doubled.len(), "cell"),
                cell.id
            )
        }));
        // Of two results for one cell, a red one must not be the one that is dropped.
        cells.extend(new.into_iter().chain(doubled.into_iter().filter(|cell| cell.outcome.is_red())).cloned());
    }
    let shards: Vec<_> = all().filter_map(|part| part.shard).collect();
    for (index, of) in shards.first().into_iter().flat_map(|shard| (1..=shard.of).map(|index| (index, shard.of))) {
        match shards.iter().filter(|shard| (shard.index, shard.of) == (index, of)).count() {
            0 => gaps.push(format!("the shard {index}/{of} is missing")),
            1 => {}
            count => gaps.push(format!("the shard {index}/{of} is there {count} times")),
        }
    }
    let ids: HashSet<_> = cells.iter().map(|cell| cell.id.clone()).collect();
    if let Some(plan) = plan.as_ref().filter(|plan| plan.cells != ids.len()) {
        gaps.push(format!("the plan has {}, and there are results for {}", counted(plan.cells, "cell"), ids.len()));
    }
    let absent = planned.iter().flat_map(|(_, ids)| ids).filter(|id| !ids.contains(**id));
    cells.extend(absent.map(|id| CellResult {
        id: id.to_string(),
        reason: Some("no job has a result for it".into()),
        ..CellResult::default()
    }));
    cells.iter_mut().for_each(|cell| cell.change = None);
    if parts.len() > 1 {
        cells.sort_by(|a, b| (&a.id, a.attempt).cmp(&(&b.id, b.attempt)));
    }
    Results {
        run: all().map(|part| part.run.as_str()).collect::<Vec<_>>().join(" "),
        started: all().map(|part| part.started.clone()).min().unwrap_or_default(),
        seconds: all().map(|part| part.seconds).fold(0.0, f64::max),
        format: crate::results::FORMAT,
        harness: first.harness.clone(),
        scenario: first.scenario.clone(),
        plan,
        gaps,
        warnings: Vec::from_iter(all().flat_map(|part| part.warnings.clone()).collect::<indexmap::IndexSet<_>>()),
        findings: all().any(|part| part.findings.is_some()).then(|| findings::group(&cells)),
        cells,
        ..Results::default()
    }
}

pub(crate) fn copy_logs(parts: &[(PathBuf, Results)], claimed: &OutputFolder) -> Result<(), ReportError> {
    let output = claimed.path();
    let copy = || {
        for (folder, part) in parts {
            if fs::canonicalize(folder)? == fs::canonicalize(output)? {
                continue;
            }
            for file in part.cells.iter().flat_map(|cell| log_files(cell, folder)) {
                let target = output.join(file.strip_prefix(folder).map_err(io::Error::other)?);
                fs::create_dir_all(target.parent().unwrap_or(output))?;
                fs::copy(&file, target)?;
            }
        }
        Ok(())
    };
    copy().map_err(|cause| claimed.error(cause))
}
