//! `harness explore`

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::exit::{Exit, Failure};
use super::exploration::Exploration;
use super::run::{self, Flags};
use super::selection::{Overrides, Selection};
use super::{engine, package_pair};
use crate::location::Location;
use crate::plan::Releases;
use crate::report::{OutputFolder, inert};
use crate::scenario::{self, Scenario};
use crate::session::resolve;
use crate::template::Template;
use crate::yaml::{self, InputError, Node, Place};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// A scenario, or the old release: a .deb or .rpm file, or a folder of them
    #[arg(value_name = "SCENARIO_OR_OLD")]
    first: String,
    /// After OLD, the new release. Then parts of cell ids, or globs on them; one that starts with ! excludes
    #[arg(value_name = "NEW_OR_FILTER")]
    rest: Vec<String>,
    /// Only the trials with this name or glob; repeat it for several
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Print the trials, and run none
    #[arg(long)]
    list: bool,
    /// Stop after this long, and list what was not tried
    #[arg(long, value_name = "TIME")]
    budget: Option<String>,
    /// How long the trial `soak` watches the service [default: 2m]
    #[arg(long, value_name = "TIME")]
    soak: Option<String>,
    /// Among the files of OLD and NEW, the package to explore [default: the one that needs the others]
    #[arg(long, value_name = "NAME")]
    package: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    flags: Flags,
}

fn argument(flag: &str, text: &str) -> Node {
    Node::text(text, Place::argument(flag, text))
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let Arguments { first, rest, overrides, flags, .. } = &arguments;
    if !arguments.list {
        OutputFolder::retire(&flags.output)?;
    }
    let time =
        |flag, text: &Option<String>| text.as_ref().map(|text| argument(flag, text).decode::<Duration>()).transpose();
    let (budget, soak) = (time("--budget", &arguments.budget)?, time("--soak", &arguments.soak)?);
    let only = arguments.only.iter().map(|text| argument("--only", text).decode()).collect::<Result<_, _>>()?;
    let mut command = vec!["explore".into(), first.clone()];
    let (mut scenario, head, filters) = if is_release(first) {
        let new = rest.first().ok_or_else(|| {
            InputError::new("the new release is missing").help("write `harness explore OLD NEW`, or name a scenario")
        })?;
        command
            .extend([new.clone()].into_iter().chain(arguments.package.iter().map(|name| format!("--package={name}"))));
        let paths = [first, new].map(PathBuf::from);
        let (scenario, head) = package_pair::scenario(&paths, arguments.package.as_deref(), overrides.offline).await?;
        (scenario, head, &rest[1..])
    } else if arguments.package.is_some() {
        return Err(InputError::new("--package goes with two files or folders of packages").into());
    } else {
        let found = scenario::find(first)?;
        let base = Location::Disk(first.into()).full_path().filter(|path| path.is_file());
        let head =
            format!("extends: {}\n", yaml::quoted(&base.map_or(first.clone(), |path| path.display().to_string())));
        (Scenario::load(&found)?, head, &rest[..])
    };
    scenario.explores = Some(only);
    if let Some(time) = &arguments.soak {
        let own = Node::from_json(&json!({"soak": time}), &Place::argument("--soak", time));
        let merged = scenario.file.timeouts.as_ref().map_or(Ok(own.clone()), |below| yaml::overlay(&below.0, &own))?;
        scenario.file.timeouts = Some(Template::new(merged));
    }
    let selection = Selection::of(scenario, first, overrides)?;
    let plan = selection.plan(&[], &Releases::default())?;
    if plan.cells.is_empty() && plan.matrix_wants.is_empty() {
        return Err(Failure::new(Exit::NOTHING_RAN, "no cell has an upgrade that these trials could be tried on"));
    }
    if arguments.list {
        return list(&selection, filters, flags).await;
    }
    run::run_cells(&selection, filters, flags, Some(&Exploration { budget, soak, head, command })).await
}

/// A scenario wins over a folder of the same name.
fn is_release(argument: &str) -> bool {
    let path = Path::new(argument);
    path.extension().is_some_and(|end| end == "deb" || end == "rpm")
        || path.is_dir() && scenario::find(argument).is_err()
}

async fn list(selection: &Selection, filters: &[String], flags: &Flags) -> Result<Exit, Failure> {
    let record = flags.subset.record(selection)?;
    let plan = |releases: &Releases| {
        resolve::from_file(record.as_ref(), releases, |releases: &Releases| selection.plan(filters, releases))
    };
    let show = |mut plan: crate::plan::Plan| {
        flags.subset.shard.into_iter().for_each(|shard| plan.keep_shard(shard));
        let width = plan.cells.iter().map(|(_, cell)| cell.id.len()).max().unwrap_or_default();
        let line = |(_, cell): &(_, crate::plan::Cell)| {
            let description = cell.trial.as_ref().map_or("", |trial| &trial.description);
            inert(format!("{:width$}  {description}", cell.id).trim_end()) + "\n"
        };
        super::print(&plan.cells.iter().map(line).collect::<String>()).map(|()| Exit::SUCCESS)
    };
    match plan(&Releases::default())? {
        first if first.matrix_wants.is_empty() => show(first),
        _ => {
            let offline = selection.overrides.offline;
            engine::in_session(offline, async |session| show(resolve::from_sources(session, plan).await?.0)).await
        }
    }
}
