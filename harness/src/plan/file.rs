//! A plan as a file: what was resolved once, for shards and reruns that must all test the same thing.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Plan, Releases};
use crate::cache;
use crate::location::Location;
use crate::packages::{Listing, Source};
use crate::results::Stamp;
use crate::version::Version;
use crate::yaml::InputError;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PlanFile {
    format: u32,
    pub(crate) scenario: String,
    /// Each cell's id, with what its names such as `latest` stand for.
    pub(crate) cells: IndexMap<String, Vec<String>>,
    /// By a digest of their source, whose address may hold a password.
    releases: IndexMap<String, Vec<String>>,
}

/// Stored plans hold this digest, so every text in here is a part of the file format and must not be reworded.
fn key(listing: &Listing) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.escape_debug().to_string().replace("\\'", "'"));
    let optional =
        |text: &Option<String>| text.as_ref().map_or("None".into(), |text| format!("Some({})", quoted(text)));
    let (source, variant) = match listing.source.as_ref() {
        Source::Recipe(recipe) => {
            let folder = match &recipe.folder {
                Location::Disk(path) => path.display().to_string(),
                Location::Builtin(path) => format!("built-in:{path}"),
            };
            let env: Vec<_> =
                recipe.env.iter().map(|(name, value)| format!("{}: {}", quoted(name), quoted(value))).collect();
            (format!("the recipe {folder}"), format!("{{{}}}", env.join(", ")))
        }
        Source::Folder { path, is_file: true } => (format!("the file {}", path.display()), String::new()),
        Source::Folder { path, .. } => (format!("the folder {}", path.display()), String::new()),
        Source::Repository(repository) => (
            format!("the repository {}", repository.addresses().join(" or ")),
            format!("({}, {})", optional(&repository.suite), optional(&repository.component)),
        ),
        Source::Checkout { tree, .. } => (format!("the checkout {}", tree.display()), String::new()),
    };
    cache::key([source.replace('\\', "/"), variant, listing.manager.format().to_string(), listing.main.clone()])
}

impl PlanFile {
    pub(crate) fn new(scenario: &str, plan: &Plan, releases: &Releases) -> Self {
        let mut releases: IndexMap<_, _> = releases
            .0
            .iter()
            .map(|(listing, list)| (key(listing), list.iter().map(Version::to_line).collect()))
            .collect();
        releases.sort_keys();
        let cells = plan.cells.iter().map(|(_, cell)| (cell.id.clone(), cell.pins().into_iter().collect())).collect();
        Self { format: FORMAT, scenario: scenario.into(), cells, releases }
    }

    /// The error says why it cannot be used.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        match serde_json::from_str::<serde_json::Value>(text).map_err(|cause| cause.to_string())? {
            value if value["format"].as_u64() > Some(FORMAT.into()) => Err("a newer harness wrote it".into()),
            value => serde_json::from_value(value).map_err(|cause| format!("it is not a plan: {cause}")),
        }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp {
            digest: cache::key(self.cells.iter().map(|(id, pins)| {
                format!("{id} [{}]", pins.iter().map(|pin| format!("\"{pin}\"")).collect::<Vec<_>>().join(", "))
            })),
            cells: self.cells.len(),
        }
    }

    pub(crate) fn releases(&self, listing: &Listing) -> Option<Vec<Version>> {
        Some(self.releases.get(&key(listing))?.iter().filter_map(|line| Version::from_line(line)).collect())
    }

    /// Drops the cells that it does not have.
    pub(crate) fn narrow(&self, plan: &mut Plan) {
        plan.cells.retain(|(_, cell)| self.cells.contains_key(&cell.id));
    }

    /// Call with a narrowed plan whose versions are resolved.
    pub(crate) fn confirm(&self, plan: &Plan) -> Result<(), InputError> {
        match plan.cells.iter().find(|(_, cell)| cell.skip.is_none() && !cell.pins().iter().eq(&self.cells[&cell.id])) {
            Some((_, cell)) => Err(InputError::new(format!("{} has other versions here than in the plan", cell.id))
                .help("give `run` the scenario and flags that `plan` got")),
            None => Ok(()),
        }
    }
}
