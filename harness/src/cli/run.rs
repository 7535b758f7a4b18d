//! `harness run`

use std::collections::HashSet;
use std::io::IsTerminal;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use super::exit::{Exit, Failure};
use super::selection::{Overrides, Selection};
use super::session::Session;
use crate::plan::{Filters, Releases};
use crate::report::{RESULTS_FILE, summary};
use crate::results::{self, Outcome, Results};
use crate::run::{Keep, Options, Task};
use crate::yaml::Mistake;

pub(super) const DEFAULT_OUTPUT: &str = "harness-results";

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// A path, a name under ./scenarios, or a built-in name
    scenario: String,
    /// Parts of cell ids, or globs on them; one that starts with ! excludes
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// How many cells may run at once [default: four a core, as memory allows]
    #[arg(long, short)]
    jobs: Option<NonZero<usize>>,
    /// The folder for results.json, junit.xml and logs
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    output: PathBuf,
    /// Leave nodes running, for `harness shell`
    #[arg(long, value_enum, value_name = "WHEN", default_value = "never", num_args = 0..=1, default_missing_value = "always")]
    keep: Keep,
    /// Open a shell on the node as soon as a step fails; cells run one at a time
    #[arg(long, conflicts_with = "jobs")]
    shell_on_failure: bool,
    /// Run each cell this many times, and count its outcomes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
    /// Cancel the other cells at the first that is failed, an unexpected pass or an error
    #[arg(long)]
    fail_fast: bool,
    /// Only the cells that were red or cancelled in the output folder's last run
    #[arg(long)]
    failed: bool,
    /// Exit with 3 if a cell that this picks is skipped, or if it picks none
    #[arg(long, value_name = "FILTER")]
    require: Vec<String>,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let selection = Selection::load(&arguments.scenario, &arguments.overrides)?;
    let scenario = &selection.scenario;
    scenario.secrets.require_all()?;
    if arguments.shell_on_failure && !std::io::stdin().is_terminal() {
        return Err(Mistake::new("--shell-on-failure needs a terminal")
            .help("use `--keep failed`, then `harness exec`")
            .into());
    }
    Filters::new(&arguments.require, |_| false)?;
    let again = arguments.failed.then(|| unfinished_cells(&arguments.output, &scenario.name)).transpose()?;
    let plan = |releases: &Releases| {
        let mut plan = selection.plan(&arguments.filters, releases)?;
        plan.cells.retain(|(_, cell)| again.as_ref().is_none_or(|ids| ids.contains(&cell.id)));
        Ok(plan)
    };
    let nothing_picked = || {
        let why = match &again {
            Some(ids) if ids.is_empty() => "no cell was red or cancelled in the last run".into(),
            _ => selection.nothing_matches(),
        };
        Failure::new(if arguments.require.is_empty() { Exit::NOTHING_RAN } else { Exit::ERROR }, why)
    };
    let first = plan(&Releases::default())?;
    if first.cells.is_empty() && first.matrix_wants.is_empty() {
        return Err(nothing_picked());
    }

    Session::around_plan(&first, arguments.overrides.offline, async |session| {
        let (plan, _) = session.resolve(plan).await?;
        if plan.cells.is_empty() {
            return Err(nothing_picked());
        }
        plan.warnings().iter().for_each(|warning| super::tell("warning", warning));
        let attempts: Vec<_> = arguments.repeat.map_or(vec![None], |count| (1..=count).map(Some).collect());
        let tasks = plan.cells.iter().flat_map(|(_, cell)| {
            attempts.iter().map(|&attempt| Task { cell, attempt, rerun: selection.rerun(&[], &cell.id), kept: None })
        });
        let options = Options {
            jobs: if arguments.shell_on_failure {
                1
            } else {
                arguments.jobs.map_or_else(|| session.default_jobs(), NonZero::get)
            },
            keep: arguments.keep,
            shell_on_failure: arguments.shell_on_failure,
            fail_fast: arguments.fail_fast,
            output: arguments.output.clone(),
            lasting: None,
        };
        tracing::debug!(?options, "the run starts");
        let results = session.execute(scenario, &tasks.collect::<Vec<_>>(), options).await?;
        let interrupted = session.interrupt.is_cancelled();
        // After a hang-up there is no terminal to print to.
        super::print(&summary::render(&results, &arguments.output))
            .or_else(|failure| if interrupted { Ok(()) } else { Err(failure) })?;
        Ok(Exit::of_run(&results.cells, interrupted, !has_required(&arguments.require, &results)?))
    })
    .await
}

fn has_required(required: &[String], results: &Results) -> Result<bool, Mistake> {
    let mut complete = true;
    for text in required {
        let filter = Filters::new(std::slice::from_ref(text), |id| results.cells.iter().any(|cell| cell.id == id))?;
        let picked: Vec<_> = results.cells.iter().filter(|cell| filter.picks(&cell.id)).collect();
        let skipped =
            picked.iter().find(|cell| cell.outcome == Outcome::Skipped).map(|cell| format!("{} was skipped", cell.id));
        if let Some(gap) = skipped.or(picked.is_empty().then(|| "it picks no cell of this run".into())) {
            super::tell("error", &format!("--require {text}: {gap}"));
            complete = false;
        }
    }
    Ok(complete)
}

fn unfinished_cells(output: &Path, scenario: &str) -> Result<HashSet<String>, Mistake> {
    let path = output.join(RESULTS_FILE);
    let unusable = |why: String| {
        Mistake::new(format!("--failed cannot use {}: {why}", path.display()))
            .help("run the scenario once, with the same --output")
    };
    let read = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Results>(&bytes)?));
    match read.map_err(|cause| unusable(cause.to_string()))? {
        last if last.format > results::FORMAT => Err(unusable("a newer harness wrote it".into())),
        last if last.scenario != scenario => Err(unusable(format!("it is of the scenario {}", last.scenario))),
        last => Ok(last
            .cells
            .into_iter()
            .filter(|cell| cell.outcome.is_red() || cell.outcome == Outcome::Cancelled)
            .map(|cell| cell.id)
            .collect()),
    }
}
