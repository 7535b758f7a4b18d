//! `harness list`

use serde_json::{Value, json};

use super::exit::{Exit, Failure};
use super::selection::{Overrides, Selection};
use super::session::Session;
use crate::cache::Cache;
use crate::packages::Source;
use crate::plan::{Plan, Releases};
use crate::report::inert;
use crate::scenario::{self, Scenario};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// A path, a name under ./scenarios, or a built-in name
    scenario: Option<String>,
    /// Parts of cell ids, or globs on them; one that starts with ! excludes
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let Some(name) = &arguments.scenario else { return scenarios(arguments.format) };
    let selection = Selection::load(name, &arguments.overrides)?;
    let plan = |releases: &Releases| selection.plan(&arguments.filters, releases);
    let show = |plan: &Plan| cells(plan, &selection.scenario, arguments.format);
    let first = plan(&Releases::default())?;
    if first.matrix_wants.is_empty() {
        return show(&first);
    }
    // Only a matrix with ranges needs the lists of releases, and only without a recent one, the engine.
    let cache = Cache::open()?;
    let stored = first.matrix_wants.iter().map(|want| match want.listing.source.as_ref() {
        Source::Recipe(recipe) => Some((want.listing.clone(), recipe.recent_releases(&cache)?)),
        _ => None,
    });
    match stored.collect() {
        Some(lists) => show(&plan(&Releases(lists))?),
        None => {
            Session::around(arguments.overrides.offline, async |session| show(&session.resolve(plan).await?.0)).await
        }
    }
}

fn cells(plan: &Plan, scenario: &Scenario, format: Format) -> Result<Exit, Failure> {
    let cells = plan.cells.iter().map(|(_, cell)| cell);
    let text = match format {
        Format::Text => cells.map(|cell| format!("{}\n", cell.id)).collect(),
        Format::Json => {
            let describe = cells.map(|cell| {
                let steps = cell.steps.iter().map(|step| json!({"name": scenario.secrets.mask(&step.name), "nodes": step.nodes.iter().map(|node| &*cell.nodes[*node].name).collect::<Value>()}));
                let nodes = cell.nodes.iter().map(|node| json!({"name": node.name, "platform": node.platform.name, "backend": node.backend.to_string()}));
                json!({"id": cell.id, "axes": cell.axes, "skipped": cell.skip, "nodes": nodes.collect::<Value>(), "steps": steps.collect::<Value>()})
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
    let text = match format {
        Format::Text => all.iter().map(|found| inert(format!("{:width$}  {}", found.name, describe(found).replace('\n', " ")).trim_end()) + "\n").collect(),
        Format::Json => format!("{:#}", all.iter().map(|found| json!({"name": found.name, "file": found.location.to_string(), "description": describe(found)})).collect::<Value>()),
    };
    super::print(&text).map(|()| Exit::SUCCESS)
}
