//! What `run` and `list` share: a part of a plan, which a file may have settled.

use std::path::{Path, PathBuf};

use super::selection::Selection;
use crate::plan::{Plan, PlanFile, Releases};
use crate::results::Shard;
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Subset {
    /// Only the Ith of N parts of the cells
    #[arg(long, value_name = "I/N")]
    pub(super) shard: Option<Shard>,
    /// Only the cells that `harness plan` wrote to this file, at the versions that it found
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

pub(super) fn read_record(file: &Path) -> Result<PlanFile, InputError> {
    let text = std::fs::read(file).map(|bytes| crate::command::text(&bytes)).map_err(|cause| cause.to_string());
    text.and_then(|text| PlanFile::parse(&text)).map_err(|why| {
        InputError::new(format!("cannot use {}: {why}", file.display())).help("`harness plan` writes one")
    })
}

impl Subset {
    pub(super) fn record(&self, selection: &Selection) -> Result<Option<PlanFile>, InputError> {
        match self.plan.as_deref().map(read_record).transpose()? {
            Some(record) if record.scenario != selection.scenario.name => {
                Err(InputError::new(format!("the plan is of the scenario {}", record.scenario)))
            }
            record => Ok(record),
        }
    }
}

/// All shards' cells, by the lists of releases that are given, and where none is, by those of the record.
pub(super) fn plan(
    selection: &Selection,
    filters: &[String],
    record: Option<&PlanFile>,
    releases: &Releases,
) -> Result<Plan, InputError> {
    let mut releases = releases.clone();
    loop {
        let mut plan = selection.plan(filters, &releases)?;
        let Some(record) = record else { return Ok(plan) };
        record.narrow(&mut plan);
        let unlisted = plan.wants().map(|want| &want.listing).filter(|listing| !releases.0.contains_key(*listing));
        let stored: Vec<_> = unlisted
            .collect::<std::collections::HashSet<_>>()
            .into_iter()
            .filter_map(|listing| Some((listing.clone(), record.releases(listing)?)))
            .collect();
        if stored.is_empty() {
            plan.forget_wants(|listing| record.releases(listing).is_some());
            return Ok(plan);
        }
        releases.0.extend(stored);
    }
}
