//! `harness list`

use serde_json::{Value, json};

use super::engine;
use super::exit::{Exit, Failure};
use super::selection::{Overrides, Selection};
use super::subset::Subset;
use crate::cache::Cache;
use crate::plan::{Cell, Plan, Releases};
use crate::report::inert;
use crate::scenario::{self, Scenario};
use crate::session::resolve;
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// A path, a name under ./scenarios, or a built-in name
    scenario: Option<String>,
    /// Parts of cell ids, or globs on them; one that starts with ! excludes
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    subset: Subset,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// For `--format github`: over how many runners the containers are spread
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    shards: u8,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// A matrix for GitHub Actions: each job's name, runner and arguments for `run`
    Github,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let Some(name) = &arguments.scenario else { return scenarios(arguments.format) };
    let mut selection = Selection::load(name, &arguments.overrides)?;
    selection.scenario.is_for_other_hosts = matches!(arguments.format, Format::Github);
    let record = arguments.subset.record(&selection)?;
    let plan = |releases: &Releases| {
        resolve::from_file(record.as_ref(), releases, |releases: &Releases| {
            selection.plan(&arguments.filters, releases)
        })
    };
    let show = |mut plan: Plan| {
        arguments.subset.shard.into_iter().for_each(|shard| plan.keep_shard(shard));
        cells(&plan, &arguments)
    };
    let first = plan(&Releases::default())?;
    if first.matrix_wants.is_empty() {
        return show(first);
    }
    // Only a matrix with ranges needs the lists of releases, and only without a recent one, the engine.
    match resolve::recent_lists(&first, &Cache::open()?) {
        Some(lists) => show(plan(&lists)?),
        None => {
            engine::in_session(arguments.overrides.offline, async |session| {
                show(resolve::from_sources(session, plan).await?.0)
            })
            .await
        }
    }
}

/// A cell with Windows or macOS takes a whole runner of that kind, and the others are dealt out to shards.
fn jobs(plan: &Plan, arguments: &Arguments) -> Value {
    let runner = |cell: &Cell| cell.nodes.iter().find_map(|node| node.platform.entry.runner.clone());
    let own: Vec<_> = plan.cells.iter().filter_map(|(_, cell)| Some((&cell.id, runner(cell)?))).collect();
    let shards = usize::from(arguments.shards).min(plan.cells.len() - own.len());
    let filters: String = arguments
        .filters
        .iter()
        .cloned()
        .chain(own.iter().map(|(id, _)| format!("!{id}")))
        .map(|filter| format!(" {filter}"))
        .collect();
    let sharded = (1..=shards)
        .map(|index| (format!("linux-{index}"), "ubuntu-24.04".into(), format!("--shard {index}/{shards}{filters}")));
    let alone = own.iter().zip(1..).map(|((id, runner), number)| {
        (format!("{runner}-{number}"), runner.clone(), format!("--backend local --allow-local {id}"))
    });
    json!({"include": sharded.chain(alone).map(|(name, runner, arguments): (_, String, _)| json!({"name": name, "runner": runner, "arguments": arguments})).collect::<Value>()})
}

fn cells(plan: &Plan, arguments: &Arguments) -> Result<Exit, Failure> {
    let cells = plan.cells.iter().map(|(_, cell)| cell);
    let text = match arguments.format {
        Format::Github => jobs(plan, arguments).to_string(),
        Format::Text => cells.map(|cell| format!("{}\n", cell.id)).collect(),
        Format::Json => {
            let describe = cells.map(|cell| {
                let steps = cell.steps.iter().map(|step| json!({"name": crate::secrets::mask(&step.name), "nodes": step.nodes.iter().map(|node| &*cell.nodes[*node].name).collect::<Value>()}));
                let nodes = cell.nodes.iter().map(|node| json!({"name": node.name, "platform": node.platform.name, "backend": node.backend.to_string()}));
                json!({"id": cell.id, "axes": cell.axes, "skipped": cell.skip.as_ref().map(|skip| &skip.reason), "nodes": nodes.collect::<Value>(), "steps": steps.collect::<Value>()})
            });
            format!("{:#}", describe.collect::<Value>())
        }
    };
    super::print(&text).map(|()| Exit::SUCCESS)
}

fn scenarios(format: Format) -> Result<Exit, Failure> {
    let all = scenario::available();
    let describe = |found| {
        Scenario::load(found).map_or("(has a mistake; see `harness validate`)".into(), |scenario| {
            scenario.file.description.unwrap_or_default()
        })
    };
    let width = all.iter().map(|found| found.name.len()).max().unwrap_or_default();
    let text = match format { Format::Github => return Err(InputError::new("`--format github` needs a scenario").into()), Format::Text => all.iter().map(|found| inert(format!("{:width$}  {}", found.name, describe(found).replace('\n', " ")).trim_end()) + "\n").collect(),
        Format::Json => format!("{:#}", all.iter().map(|found| json!({"name": found.name, "file": found.location.to_string(), "description": describe(found)})).collect::<Value>()),
    };
    super::print(&text).map(|()| Exit::SUCCESS)
}
