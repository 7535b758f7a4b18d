//! What `run` and `list` share: a part of a plan, which a file may have settled.

use std::path::{Path, PathBuf};

use super::selection::Selection;
use crate::plan::PlanFile;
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
    let text = crate::results::read_stored(file);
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
