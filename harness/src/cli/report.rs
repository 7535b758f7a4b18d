//! `harness report`

use std::path::{Path, PathBuf};

use super::conclusion::Conclusion;
use super::exit::{Exit, Failure};
use super::run::DEFAULT_OUTPUT;
use crate::plan::Filters;
use crate::report::{self, OutputFolder, RESULTS_FILE, compare, merge};
use crate::results::Results;
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Output folders of runs, or their results.json
    #[arg(value_name = "RESULTS", default_value = DEFAULT_OUTPUT)]
    parts: Vec<PathBuf>,
    /// An earlier run to compare with. Exit with 3 if a cell ran then and does not now
    #[arg(long, value_name = "RESULTS")]
    baseline: Option<PathBuf>,
    /// Cells of the baseline that are no longer meant to run
    #[arg(long, value_name = "FILTER", requires = "baseline")]
    retired: Vec<String>,
    /// The file from `harness plan` that the parts must add up to
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The folder for the merged results, reports and logs
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    output: PathBuf,
    #[command(flatten)]
    conclusion: Conclusion,
}

/// With its folder.
fn read(path: &Path) -> Result<(PathBuf, Results), InputError> {
    let file = if path.is_dir() { path.join(RESULTS_FILE) } else { path.into() };
    let results =
        Results::read(&file).map_err(|why| InputError::new(format!("cannot use {}: {why}", file.display())))?;
    Ok((file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")).into(), results))
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let is_in_output = |path: &PathBuf| {
        path.canonicalize()
            .ok()
            .zip(arguments.output.canonicalize().ok())
            .is_some_and(|(path, output)| path == output || path.parent() == Some(&output) && path.is_file())
    };
    if !arguments.parts.iter().chain(&arguments.baseline).any(is_in_output) {
        OutputFolder::retire(&arguments.output)?;
    }
    arguments.conclusion.validate()?;
    let parts = arguments.parts.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;
    let record = arguments.plan.as_deref().map(super::subset::read_record).transpose()?;
    let mut results = merge::merge(
        &parts,
        record.as_ref().map(|record| (record.stamp(), record.cells.keys().map(String::as_str).collect())),
    );
    let required =
        arguments.conclusion.gaps(&results, &results.cells.iter().map(|cell| cell.id.as_str()).collect::<Vec<_>>());
    results.gaps = results.gaps.into_iter().chain(required).collect::<indexmap::IndexSet<_>>().into_iter().collect();
    if let Some((_, baseline)) = arguments.baseline.as_deref().map(read).transpose()? {
        if baseline.scenario != results.scenario {
            return Err(InputError::new(format!(
                "the baseline is of the scenario {}, and the results of {}",
                baseline.scenario, results.scenario
            ))
            .into());
        }
        let retired = Filters::new(&arguments.retired, |id| baseline.cells.iter().any(|cell| cell.id == id))?;
        compare::compare(&mut results, &baseline, |id| !arguments.retired.is_empty() && retired.picks(id));
    }
    let output = OutputFolder::claim(&arguments.output)?;
    merge::copy_logs(&parts, &output)?;
    report::write(&results, &output)?;
    arguments.conclusion.show(&results, &arguments.output)?;
    Ok(Exit::of_run(&results.cells, false, !(results.gaps.is_empty() && results.no_longer_run.is_empty())))
}
