//! `harness validate`

use indexmap::{IndexMap, IndexSet};

use super::exit::{Exit, Failure};
use crate::location::Location;
use crate::plan::{self, Releases};
use crate::scenario::{self, Found, Scenario};
use crate::tree::Trees;
use crate::yaml::{self, Errors, InputError, Place};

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
    let (node, mut errors) = (yaml::load(&found.location)?, Errors::default());
    let whole = errors.note(Scenario::from_node(&found.name, &node));
    let (mut count, mut roots, mut warnings, mut of_planning) =
        (0, IndexMap::new(), IndexSet::new(), Errors::default());
    let plan = whole.clone().or_else(|| Scenario::salvage(&found.name, &node)).and_then(|scenario| {
        plan::lint(&scenario, &mut of_planning);
        of_planning.note(plan::each_cell(&scenario, &[], &[], &Releases::default(), |_, cell| {
            count += 1;
            roots.extend(cell.roots().map(|root| (root.value.clone(), root.clone())));
            warnings.extend(cell.warnings.iter().filter(|_| cell.skip.is_none()).map(ToString::to_string));
        }))
    });
    if whole.is_none() {
        // What the scenario as a whole seems to lack may be in a key that was left out.
        of_planning.forget(&node.place);
    }
    errors.note(of_planning.finish());
    roots.values().for_each(|root| drop(errors.note(Trees::read([root]))));
    errors.finish()?;
    let plan = plan.expect("a scenario without mistakes has a plan");
    plan.warnings().union(&warnings).for_each(|warning| super::tell("warning", warning));
    let size = match count {
        _ if !plan.matrix_wants.is_empty() => "its cells depend on the published releases".into(),
        1 => "1 cell".into(),
        count => format!("{count} cells"),
    };
    Ok(format!("{} is valid: {size}", found.location))
}
