//! Tries one platform with a scenario from `guest/doctor`, whose first steps each test one assumption.

use super::Arguments;
use crate::backend::docker::Docker;
use crate::cli::exit::{Exit, Failure};
use crate::cli::selection::{Overrides, Selection};
use crate::cli::{engine, print};
use crate::command::Os;
use crate::location::Location;
use crate::plan::{Action, Plan, Releases};
use crate::platform::{Catalogue, Manager, Platform};
use crate::report::{OutputFolder, inert, summary};
use crate::results::{Outcome, Results, Status};
use crate::scenario::{self, Found, Scenario};
use crate::schedule::{Options, Task};
use crate::session::resolve;
use crate::yaml::{InputError, Place};

pub(super) async fn run(name: &str, arguments: &Arguments) -> Result<Exit, Failure> {
    OutputFolder::retire(&arguments.output)?;
    let own = arguments.scenario.as_deref().map(|argument| Scenario::load(&scenario::find(argument)?)).transpose()?;
    let catalogue = own.as_ref().map_or(Catalogue::builtin(), |own| &own.platforms);
    let platform = catalogue.find(&Place::argument("--platform", name).holds(name.to_owned()))?;
    let selection = selection(&platform, catalogue, arguments)?;
    let why_no_upgrade = match platform.os() {
        Os::MacOs => Some("the test agent has no package for macOS"),
        Os::Windows if !platform.has_image() && Docker::connect().await.is_err() => {
            Some("it takes a Docker engine to build the test agent")
        }
        _ => None,
    };
    let plan = |releases: &Releases| {
        let mut plan = selection.plan(&[], releases)?;
        if why_no_upgrade.is_some() {
            keep_only_assumptions(&mut plan);
        }
        Ok(plan)
    };
    engine::in_session_for(&plan(&Releases::default())?, false, async |session| {
        let (plan, _) = resolve::from_sources(session, plan).await?;
        let rerun = crate::shell::join(std::iter::once("harness".into()).chain(std::env::args().skip(1)));
        let tasks: Vec<_> = plan.cells.iter().map(|(_, cell)| Task::new(cell, rerun.clone())).collect();
        let options = Options::one_at_a_time(arguments.output.clone(), false);
        let results = session.execute(&selection.scenario, &tasks, options, Results::default(), |_| Vec::new()).await?;
        print(&checklist(&results))?;
        why_no_upgrade.iter().try_for_each(|why| print(&format!("LIMIT   no upgrade was tried: {why}")))?;
        print(&summary::render(&results, &arguments.output, summary::Detail::Full))?;
        Ok(match results.cells.iter().all(|cell| cell.outcome == Outcome::Passed) {
            _ if session.interrupt.is_cancelled() => Exit::INTERRUPTED,
            true => Exit::SUCCESS,
            false => Exit::ERROR,
        })
    })
    .await
}

fn selection(platform: &Platform, catalogue: &Catalogue, arguments: &Arguments) -> Result<Selection, InputError> {
    let location = Location::builtin("guest/doctor").join(format!("{}.yaml", platform.os().to_string().to_lowercase()));
    let mut scenario = Scenario::load(&Found { name: "doctor".into(), location })?;
    scenario.platforms = catalogue.clone();
    // The stand-in has no repository from which to get what the test agent depends on.
    if platform.manager() == Manager::Dnf && platform.entry.stands_in_for.is_some() && platform.base.is_some() {
        scenario.platforms.add_script(platform, Location::builtin("fixtures/tiny/rpm-dependencies.sh"));
    }
    let for_platform =
        |value: &Option<String>| Vec::from_iter(value.iter().map(|it| format!("{}={it}", platform.name)));
    let overrides = Overrides {
        settings: vec![format!("platform={}", platform.name)],
        hosts: for_platform(&arguments.host),
        boxes: for_platform(&arguments.vagrant_box),
        backend: arguments.backend.clone().or(arguments.vagrant_box.as_ref().map(|_| "vagrant".into())),
        allow_local: arguments.allow_local,
        ..Overrides::default()
    };
    Selection::of(scenario, "doctor", &overrides)
}

/// Drops every step from the first install on, and with them the need for packages and a controller.
fn keep_only_assumptions(plan: &mut Plan) {
    for (_, cell) in &mut plan.cells {
        let assumptions = cell.steps.iter().take_while(|step| matches!(step.action, Action::Probe(_))).count();
        cell.steps.truncate(assumptions);
        cell.wants.clear();
    }
}

fn checklist(results: &Results) -> String {
    let line = |check: &crate::results::CheckResult| {
        let mark = match check.verdict.status {
            Status::Passed => "ok",
            Status::NotApplicable => return None,
            _ => "PROBLEM",
        };
        Some(format!("{mark:<8}{}\n", inert(check.id.trim_start_matches("step:"))))
    };
    let lines = results.cells.iter().flat_map(|cell| &cell.checks).filter_map(line);
    format!("harness {} on {}\n{}", env!("CARGO_PKG_VERSION"), Os::HOST, lines.collect::<String>())
}
