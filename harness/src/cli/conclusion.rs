//! What `run` and `report` share: which cells must have run, and how results are handed over.

use std::io::Write;
use std::path::Path;

use super::exit::Failure;
use crate::plan::Filters;
use crate::report::summary::Detail;
use crate::report::{github, summary};
use crate::results::{Outcome, Results};
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Conclusion {
    /// Exit with 3 if a cell that this picks is skipped, or if it picks none
    #[arg(long, value_name = "FILTER")]
    pub(super) require: Vec<String>,
    /// For GitHub Actions: print annotations, and add to the file that GITHUB_STEP_SUMMARY names
    #[arg(long)]
    github: bool,
    /// Print every failure, known failure and notice in full
    #[arg(long, short)]
    verbose: bool,
}

impl Conclusion {
    pub(super) fn validate(&self) -> Result<(), InputError> {
        Filters::new(&self.require, |_| false).map(drop)
    }

    /// What is required and did not run. `ids` are those of all shards.
    pub(super) fn gaps(&self, results: &Results, ids: &[&str]) -> Vec<String> {
        let gap = |text: &String| {
            let filter = Filters::new(std::slice::from_ref(text), |id| ids.contains(&id)).expect("it was validated");
            let skipped = results.cells.iter().find(|cell| cell.outcome == Outcome::Skipped && filter.picks(&cell.id));
            let none = || (!ids.iter().any(|id| filter.picks(id))).then(|| "it picks no cell of this run".into());
            skipped
                .map(|cell| format!("{} was skipped", cell.id))
                .or_else(none)
                .map(|gap| format!("--require {text}: {gap}"))
        };
        self.require.iter().filter_map(gap).collect()
    }

    pub(super) fn show(&self, results: &Results, output: &Path) -> Result<(), Failure> {
        super::print(&summary::render(results, output, if self.verbose { Detail::Full } else { Detail::Brief }))?;
        if !self.github {
            return Ok(());
        }
        super::print(&github::annotations(results))?;
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return Ok(()) };
        let added = std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut file| file.write_all(github::summary(results).as_bytes()));
        added.map_err(|cause| Failure::testbed(format!("cannot write to {}: {cause}", path.display())))
    }
}
