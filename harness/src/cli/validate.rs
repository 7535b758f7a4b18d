//! `harness validate`

use super::exit::{Exit, Failure};
use crate::location::Location;
use crate::plan::{self, Releases};
use crate::scenario::{self, Found, Scenario};
use crate::tree::Trees;
use crate::yaml::{InputError, Place};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Paths or names [default: every file under ./scenarios]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// Check an agent definition instead
    #[arg(long, value_name = "FILE", conflicts_with = "scenarios")]
    agent: Option<String>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    if let Some(file) = &arguments.agent {
        let name = scenario::validate_agent(&Place::argument("--agent", file).holds(file.clone()))?;
        return super::print(&format!("the definition of {name} is valid")).map(|()| Exit::SUCCESS);
    }
    let mut files: Vec<_> = arguments.scenarios.iter().map(|name| scenario::find(name)).collect();
    if files.is_empty() {
        files.extend(
            scenario::available().into_iter().filter(|found| matches!(found.location, Location::Disk(_))).map(Ok),
        );
    }
    if files.is_empty() {
        return Err(InputError::new("there is no scenario under ./scenarios")
            .help("name a file, or write one with `harness init`")
            .into());
    }
    let mut exit = Exit::SUCCESS;
    for found in files {
        match found.and_then(|found| validate(&found)) {
            Ok(line) => super::print(&line)?,
            Err(mistake) => exit = Failure::from(mistake).report(),
        }
    }
    Ok(exit)
}

fn validate(found: &Found) -> Result<String, InputError> {
    let plan = plan::plan(&Scenario::load(found)?, &[], &[], &Releases::default())?;
    Trees::read(plan.cells.iter().flat_map(|(_, cell)| cell.roots()))?;
    plan.warnings().iter().for_each(|warning| super::tell("warning", warning));
    let size = match plan.cells.len() {
        _ if !plan.matrix_wants.is_empty() => "its cells depend on the published releases".into(),
        1 => "1 cell".into(),
        count => format!("{count} cells"),
    };
    Ok(format!("{} is valid: {size}", found.location))
}
