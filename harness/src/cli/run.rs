//! `harness run`

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::conclusion::Conclusion;
use super::engine;
use super::exit::{Exit, Failure};
use super::exploration::{self, Exploration};
use super::selection::{Selection, Target};
use super::subset::Subset;
use crate::agent::RoleName;
use crate::plan::Plan;
use crate::plan::{PlanFile, Releases};
use crate::report::OutputFolder;
use crate::results::{Outcome, Results};
use crate::scenario::Scenario;
use crate::schedule::{Keep, OUT_OF_TIME, Options, Task};
use crate::session::resolve;
use crate::words::counted;
use crate::yaml::InputError;

const MAX_TASKS: usize = 100_000;
pub(super) const DEFAULT_OUTPUT: &str = "harness-results";

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    flags: Flags,
}

/// Those that `explore` has too.
#[derive(clap::Args, Debug)]
pub(super) struct Flags {
    #[command(flatten)]
    pub(super) subset: Subset,
    /// How many cells may run at once [default: four per CPU core, or fewer if memory is short]
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    jobs: Option<u16>,
    /// The folder for results, reports and logs
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    pub(super) output: PathBuf,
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
    /// Exit with 0 though cells were skipped that the scenario does not list under `optional`
    #[arg(long)]
    allow_skipped: bool,
    /// Only the cells that were red or cancelled in the output folder's last run
    #[arg(long, conflicts_with = "shard")]
    failed: bool,
    #[command(flatten)]
    conclusion: Conclusion,
}

pub(super) async fn run(Arguments { target, flags }: Arguments) -> Result<Exit, Failure> {
    OutputFolder::retire(&flags.output)?;
    run_cells(&target.load()?, &target.filters, &flags, None).await
}

pub(super) async fn run_cells(
    selection: &Selection,
    filters: &[String],
    arguments: &Flags,
    exploration: Option<&Exploration>,
) -> Result<Exit, Failure> {
    let (Selection { scenario, overrides, .. }, record) = (selection, arguments.subset.record(selection)?);
    scenario.secrets.require_all()?;
    if arguments.shell_on_failure && !std::io::stdin().is_terminal() {
        return Err(InputError::new("--shell-on-failure needs a terminal")
            .help("use `--keep failed`, then `harness exec`")
            .into());
    }
    arguments.conclusion.validate()?;
    let again = arguments.failed.then(|| unfinished_cells(&arguments.output, &scenario.name)).transpose()?;
    let plan = |releases: &Releases| {
        let mut plan =
            resolve::from_file(record.as_ref(), releases, |releases: &Releases| selection.plan(filters, releases))?;
        plan.cells.retain(|(_, cell)| again.as_ref().is_none_or(|ids| ids.contains(&cell.id)));
        Ok(plan)
    };
    let nothing_picked = || {
        let why = match &again {
            Some(ids) if ids.is_empty() => "no cell was red or cancelled in the last run".into(),
            _ => selection.nothing_matches(),
        };
        Failure::new(if arguments.conclusion.require.is_empty() { Exit::NOTHING_RAN } else { Exit::ERROR }, why)
    };
    let first = plan(&Releases::default())?;
    if first.cells.is_empty() && first.matrix_wants.is_empty() {
        return Err(nothing_picked());
    }

    engine::in_session_for(&first, overrides.offline, async |session| {
        let (mut plan, releases) = resolve::from_sources(session, plan).await?;
        if plan.cells.is_empty() {
            return Err(nothing_picked());
        }
        record.iter().try_for_each(|record| record.confirm(&plan))?;
        let whole = PlanFile::new(&scenario.name, &plan, &releases);
        let heading = Results {
            plan: Some(record.as_ref().unwrap_or(&whole).stamp()),
            shard: arguments.subset.shard,
            warnings: plan.matrix_warnings(),
            findings: exploration.map(|_| Vec::new()),
            ..Results::default()
        };
        arguments.subset.shard.into_iter().for_each(|shard| plan.keep_shard(shard));
        plan.warnings().iter().for_each(|warning| super::tell("warning", warning));
        let attempts: Vec<_> = arguments.repeat.map_or(vec![None], |count| (1..=count).map(Some).collect());
        if plan.cells.len() * attempts.len() > MAX_TASKS {
            return Err(
                InputError::new(format!("with --repeat, the run is past the limit of {MAX_TASKS} cells")).into()
            );
        }
        let cleans = exploration.map(|_| exploration::clean_cells(scenario, &plan, &releases)).transpose()?;
        let task = |index: usize, attempt| {
            let (combination, cell) = &plan.cells[index];
            // A range may have moved on by the time that somebody runs it.
            let path = cell.axes.get("path").filter(|_| plan.has_ranges).map(|path| ("path", path.as_str()));
            let task = Task { attempt, ..Task::new(cell, selection.rerun(path.as_slice(), cell)) };
            match exploration.zip(cleans.as_ref()) {
                Some((exploration, cleans)) => exploration.task(task, selection, combination, &cleans[index]),
                None => task,
            }
        };
        let tasks = (0..plan.cells.len()).flat_map(|index| attempts.iter().map(move |&attempt| task(index, attempt)));
        let options = Options {
            jobs: if arguments.shell_on_failure {
                1
            } else {
                arguments.jobs.map_or_else(|| session.default_jobs(), usize::from)
            },
            keep: arguments.keep,
            shell_on_failure: arguments.shell_on_failure,
            fail_fast: arguments.fail_fast,
            snapshots: !overrides.no_snapshots,
            output: arguments.output.clone(),
            long_lived: None,
            budget: exploration.and_then(|exploration| exploration.budget),
        };
        tracing::debug!(?options, "the run starts");
        let gaps = |results: &Results| {
            let required =
                arguments.conclusion.gaps(results, &whole.cells.keys().map(String::as_str).collect::<Vec<_>>());
            [required, if arguments.allow_skipped { Vec::new() } else { untested(scenario, &plan, results) }].concat()
        };
        let results = session.execute(scenario, &tasks.collect::<Vec<_>>(), options, heading, gaps).await?;
        let interrupted = session.interrupt.is_cancelled();
        // After a hang-up there is no terminal to print to.
        arguments
            .conclusion
            .show(&results, &arguments.output)
            .or_else(|failure| if interrupted { Ok(()) } else { Err(failure) })?;
        Ok(match Exit::of_run(&results.cells, interrupted, !results.gaps.is_empty()) {
            Exit::NOTHING_RAN if results.cells.is_empty() => Exit::SUCCESS,
            // The clean hop alone is no exploration.
            Exit::SUCCESS if exploration.is_some() && exploration::tried_nothing(&results) => Exit::NOTHING_RAN,
            exit => exit,
        })
    })
    .await
}

/// A line for each platform with a skipped cell that would have tested something, unless the scenario allows that,
/// and one for the trials that there was no time for.
fn untested(scenario: &Scenario, plan: &Plan, results: &Results) -> Vec<String> {
    let skipped = results.cells.iter().filter(|cell| cell.outcome == Outcome::Skipped);
    let (untried, skipped): (Vec<_>, Vec<_>) = skipped
        .filter(|cell| !cell.trial.as_ref().is_some_and(|trial| trial.does_not_apply))
        .partition(|cell| cell.reason.as_deref() == Some(OUT_OF_TIME));
    let skipped: HashSet<_> = skipped.into_iter().map(|cell| &cell.id).collect();
    let mut counts = IndexMap::<String, usize>::new();
    for (_, cell) in plan
        .cells
        .iter()
        .filter(|(_, cell)| skipped.contains(&cell.id) && !cell.skip.as_ref().is_some_and(|skip| skip.is_pointless))
    {
        let platforms: IndexSet<_> = cell
            .nodes
            .iter()
            .filter(|node| node.role == RoleName::Agent)
            .map(|node| node.platform.name.as_str())
            .collect();
        if !platforms.iter().any(|name| scenario.file.optional.iter().any(|pattern| pattern.matches(name))) {
            *counts.entry(Vec::from_iter(platforms).join(" and ")).or_default() += 1;
        }
    }
    let gap = |(platform, count)| {
        format!(
            "{} on {platform} did not run; to allow that, list the platform under `optional`, or add --allow-skipped",
            counted(count, "cell")
        )
    };
    let names: IndexSet<_> = untried.iter().filter_map(|cell| cell.axes.get("trial")).map(String::as_str).collect();
    let untried = (!names.is_empty()).then(|| {
        format!("the budget left no time for {}; to allow that, add --allow-skipped", Vec::from_iter(names).join(", "))
    });
    counts.into_iter().map(gap).chain(untried).collect()
}

fn unfinished_cells(output: &Path, scenario: &str) -> Result<HashSet<String>, InputError> {
    let path = OutputFolder::last_results(output);
    let unusable = |why: String| {
        InputError::new(format!("--failed cannot use {}: {why}", path.display()))
            .help("run the scenario once, with the same --output")
    };
    match Results::read(&path).map_err(unusable)? {
        last if last.scenario != scenario => Err(unusable(format!("it is of the scenario {}", last.scenario))),
        last => Ok(last
            .cells
            .into_iter()
            .filter(|cell| cell.outcome.is_red() || cell.outcome == Outcome::Cancelled)
            .map(|cell| cell.id)
            .collect()),
    }
}
