//! `harness list`

use std::collections::HashSet;
use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::engine;
use super::exit::{Exit, Failure};
use super::selection::{Overrides, Selection};
use super::subset::Subset;
use crate::cache::Cache;
use crate::plan::{self, Cell, NodePlan, Plan, PlanFile, Releases, Step};
use crate::report::inert;
use crate::scenario::{self, Found, Scenario};
use crate::secrets::mask;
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
    /// How to print the cells. json adds their nodes and steps, and github is a matrix of jobs for GitHub Actions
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
    let listing = Listing { selection: &selection, arguments: &arguments, file: record.as_ref() };
    let first = listing.outline(Releases::default())?;
    if first.plan.matrix_wants.iter().all(|want| first.releases.0.contains_key(&want.listing)) {
        return listing.show(first);
    }
    // Only a matrix with ranges needs the lists of releases, and only without a recent one, the engine.
    if let Some(lists) = resolve::recent_lists(&first.plan, &Cache::open()?) {
        return listing.show(listing.outline(lists)?);
    }
    engine::in_session(arguments.overrides.offline, async |session| {
        let matrix = |releases: &Releases| selection.each_cell(&arguments.filters, releases, drop);
        listing.show(listing.outline(resolve::from_sources(session, matrix).await?.1)?)
    })
    .await
}

struct Listing<'a> {
    selection: &'a Selection,
    arguments: &'a Arguments,
    file: Option<&'a PlanFile>,
}

/// What is kept of each cell. A matrix may have too many for their whole plans to be held.
struct Row {
    id: String,
    /// Cells with the same one stay in one shard.
    start: Rc<[String]>,
    /// A cell with Windows or macOS takes a whole CI runner of that kind.
    runner: Option<String>,
}

struct Outline {
    rows: Vec<Row>,
    plan: Plan,
    releases: Releases,
}

impl Listing<'_> {
    /// With these lists of releases, and those of the plan file that the cells ask for.
    fn outline(&self, mut releases: Releases) -> Result<Outline, InputError> {
        loop {
            let (mut rows, mut wanted, mut starts) = (Vec::new(), HashSet::new(), HashSet::<Rc<[String]>>::new());
            let plan = self.selection.each_cell(&self.arguments.filters, &releases, |cell| {
                wanted.extend(cell.wants.iter().map(|want| want.listing.clone()));
                let start: Rc<[String]> = plan::starting_point(&cell).into_iter().map(Into::into).collect();
                starts.insert(start.clone());
                let (start, runner) = (
                    starts.get(&start).cloned().unwrap_or(start),
                    cell.nodes.iter().find_map(|node| node.platform.entry.runner.clone()),
                );
                if self.file.is_none_or(|file| file.cells.contains_key(&cell.id)) {
                    rows.push(Row { id: cell.id, start, runner });
                }
            })?;
            wanted.extend(plan.matrix_wants.iter().map(|want| want.listing.clone()));
            if !resolve::add_stored_lists(self.file, wanted, &mut releases) {
                return Ok(Outline { rows, plan, releases });
            }
        }
    }

    fn show(&self, Outline { mut rows, releases, .. }: Outline) -> Result<Exit, Failure> {
        if let Some(shard) = self.arguments.subset.shard {
            let mut dealt =
                plan::deal(&rows.iter().map(|row| (&row.start, row.id.as_str())).collect::<Vec<_>>(), shard.of)
                    .into_iter();
            rows.retain(|_| dealt.next() == Some(shard.index - 1));
        }
        match self.arguments.format {
            Format::Github => super::print(&jobs(&rows, self.arguments).to_string())?,
            Format::Text => rows.iter().try_for_each(|row| super::print(&row.id))?,
            Format::Json => {
                let (mut left, mut printed): (HashSet<_>, _) =
                    (rows.iter().map(|row| &row.id).collect(), super::print("["));
                self.selection.each_cell(&self.arguments.filters, &releases, |cell| {
                    if printed.is_ok() && left.remove(&cell.id) {
                        let text = format!("  {:#}{}", describe(&cell), if left.is_empty() { "" } else { "," });
                        printed = super::print(&text.replace('\n', "\n  "));
                    }
                })?;
                printed.and_then(|()| super::print("]"))?;
            }
        }
        Ok(Exit::SUCCESS)
    }
}

/// The cells without a runner of their own are dealt out to shards.
fn jobs(rows: &[Row], arguments: &Arguments) -> Value {
    let own: Vec<_> = rows.iter().filter_map(|row| Some((&row.id, row.runner.as_deref()?))).collect();
    let shards = usize::from(arguments.shards).min(rows.len() - own.len());
    let filters = arguments.filters.iter().cloned().chain(own.iter().map(|(id, _)| format!("!{id}")));
    let filters: String = filters.map(|filter| format!(" {filter}")).collect();
    let job =
        |name: String, runner: &str, arguments: String| json!({"name": name, "runner": runner, "arguments": arguments});
    let sharded = (1..=shards)
        .map(|index| job(format!("linux-{index}"), "ubuntu-24.04", format!("--shard {index}/{shards}{filters}")));
    let alone = own.iter().zip(1..).map(|((id, runner), number)| {
        job(format!("{runner}-{number}"), runner, format!("--backend local --allow-local {id}"))
    });
    json!({"include": sharded.chain(alone).collect::<Value>()})
}

fn describe(cell: &Cell) -> Value {
    let names = |step: &Step| step.nodes.iter().map(|node| &*cell.nodes[*node].name).collect::<Value>();
    let steps: Value = cell.steps.iter().map(|step| json!({"name": mask(&step.name), "nodes": names(step)})).collect();
    let node = |node: &NodePlan| json!({"name": node.name, "platform": node.platform.name, "backend": node.backend.to_string()});
    let (nodes, skipped): (Value, _) =
        (cell.nodes.iter().map(node).collect(), cell.skip.as_ref().map(|skip| &skip.reason));
    let axes: IndexMap<_, _> = cell.axes.iter().map(|(axis, value)| (axis, mask(value))).collect();
    json!({"id": cell.id, "axes": axes, "skipped": skipped, "nodes": nodes, "steps": steps})
}

fn scenarios(format: Format) -> Result<Exit, Failure> {
    let all = scenario::available();
    let about = |found: &Found| {
        Scenario::load(found).map_or("(has a mistake; see `harness validate`)".into(), |scenario| {
            scenario.file.description.unwrap_or_default()
        })
    };
    let width = all.iter().map(|found: &Found| found.name.len()).max().unwrap_or_default();
    let line =
        |found: &Found| inert(format!("{:width$}  {}", found.name, about(found).replace('\n', " ")).trim_end()) + "\n";
    let entry =
        |found: &Found| json!({"name": found.name, "file": found.location.to_string(), "description": about(found)});
    let text = match format {
        Format::Github => return Err(InputError::new("`--format github` needs a scenario").into()),
        Format::Text => all.iter().map(line).collect(),
        Format::Json => format!("{:#}", all.iter().map(entry).collect::<Value>()),
    };
    super::print(&text).map(|()| Exit::SUCCESS)
}
