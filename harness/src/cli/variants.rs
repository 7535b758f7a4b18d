//! One cell with an end of its path moved to another release or to a checkout, as `bisect` and `prove` run it.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::exit::Failure;
use super::selection::{self, Overrides, Selection, Target};
use crate::agent::RoleName;
use crate::plan::{Action, Cell, Combination, Plan, Releases};
use crate::results::{CellResult, Outcome, Results, Status};
use crate::scenario::{CheckId, UpgradePath};
use crate::schedule::{Options, Task};
use crate::session::{Session, resolve};
use crate::yaml::{InputError, Node, Place};

/// The name under `sources` of the checkout that is being tried.
const CHECKOUT: &str = "tried";

#[derive(clap::Args, Debug)]
pub(super) struct Judging {
    /// Judge by this check (or `step:NAME`) alone
    #[arg(long, value_name = "ID")]
    pub(super) check: Option<String>,
    /// For a bug that happens only sometimes: run each this many times. One failure makes it bad
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
}

/// What takes the place of the path's end.
#[derive(Clone)]
pub(super) enum Build {
    /// As a path writes it.
    Release(String),
    /// A revision, or without one the files as they are now.
    Checkout(PathBuf, Option<String>),
}

pub(super) struct Variants<'a> {
    pub(super) target: &'a Target,
    pub(super) judging: &'a Judging,
    pub(super) session: &'a Session,
    combination: Combination,
    pub(super) path: UpgradePath,
    /// The position in the path that moves.
    pub(super) moving: usize,
    /// The version that the controller keeps, where it would otherwise be a second thing that changes.
    controller: Option<Build>,
}

pub(super) struct Variant {
    pub(super) cell: Cell,
    /// The command that runs it.
    pub(super) command: String,
    selection: Selection,
}

/// Declared failures count like any other, and only the races of the agent's definition stay excused.
fn load(target: &Target, overrides: &Overrides) -> Result<Selection, InputError> {
    let mut selection = Selection::load(&target.scenario, overrides)?;
    // A definition's own come last.
    let (races, all) = (selection.scenario.agent.known_failures.len(), &mut selection.scenario.file.known_failures);
    all.drain(..all.len() - races);
    Ok(selection)
}

/// Finds the mistakes that need no engine.
pub(super) fn validate(target: &Target, judging: &Judging) -> Result<(), InputError> {
    let selection = load(target, &target.overrides)?;
    selection.scenario.secrets.require_all()?;
    if let Some(id) = judging.check.as_ref().filter(|id| !id.starts_with(CheckId::STEP)) {
        CheckId::read(&Place::argument("--check", id).holds(id.clone()))?;
    }
    let plan = selection.plan(&target.filters, &Releases::default())?;
    if plan.matrix_wants.is_empty() { the_one_cell(plan).map(drop) } else { Ok(()) }
}

fn the_one_cell(mut plan: Plan) -> Result<(Combination, UpgradePath), InputError> {
    if plan.cells.len() != 1 {
        let ids: String = plan.cells.iter().take(10).map(|(_, cell)| format!("\n    {}", cell.id)).collect();
        return Err(InputError::new(format!("this needs exactly one cell, and {} match{ids}", plan.cells.len()))
            .help("pick one with a filter or --set"));
    }
    let (combination, cell) = plan.cells.remove(0);
    let path = combination
        .0
        .get("path")
        .ok_or_else(|| InputError::new(format!("{} has no path to move", cell.id)).help("add `path` to its matrix"))?;
    let path = path.node.decode()?;
    Ok((combination, path))
}

impl<'a> Variants<'a> {
    pub(super) async fn of(
        target: &'a Target,
        judging: &'a Judging,
        session: &'a Session,
        moves_start: bool,
    ) -> Result<Self, Failure> {
        let selection = load(target, &target.overrides)?;
        let plan =
            resolve::from_sources(session, |releases: &Releases| selection.plan(&target.filters, releases)).await?.0;
        let (combination, path) = the_one_cell(plan)?;
        let moving = if moves_start { 0 } else { path.0.len() - 1 };
        Ok(Self { target, judging, session, combination, path, moving, controller: None })
    }

    /// A release from the source that the moved end has.
    pub(super) fn release(&self, version: &impl ToString) -> Build {
        let source = self.path.0[self.moving].source.iter().map(|name| format!("@{name}"));
        Build::Release(source.fold(version.to_string(), |text, source| text + &source))
    }

    /// Keeps a controller that follows the path at `newer`, unless a step of the scenario is about the controller.
    pub(super) async fn hold_controller(&mut self, older: &Build, newer: &Build) -> Result<(), Failure> {
        let cells = [self.at(older).await?.cell, self.at(newer).await?.cell];
        let controller_of = |cell: &Cell| {
            let controller = cell.controller().filter(|node| cell.nodes[*node].twin.is_none())?;
            cell.releases_of(controller).next().cloned()
        };
        let is_about_controller = cells[1].steps.iter().any(|step| {
            let looks = matches!(step.action, Action::Probe(_) | Action::Wait(_)) && step.expect.is_some()
                || matches!(step.action, Action::Check(_));
            looks && step.nodes.iter().any(|node| cells[1].nodes[*node].role == RoleName::Controller)
        });
        if controller_of(&cells[0]) != controller_of(&cells[1]) && !is_about_controller {
            self.controller = Some(newer.clone());
        }
        Ok(())
    }

    /// Where the moved end meets its neighbour, that hop falls away, and a last one leaves a test of the install.
    pub(super) async fn at(&self, version: &Build) -> Result<Variant, Failure> {
        let (mut overrides, mut combination) = (self.target.overrides.clone(), self.combination.clone());
        let mut sources = Vec::new();
        let mut pick = |version: &Build, name: String| match version {
            Build::Release(text) => text.clone(),
            Build::Checkout(folder, rev) => {
                let mut spec = json!({"checkout": folder.to_string_lossy()});
                rev.iter().for_each(|rev| spec["rev"] = rev.as_str().into());
                sources.push(format!("{name}={spec}"));
                format!("dev@{name}")
            }
        };
        let mut picks: Vec<_> = self.path.0.iter().map(|pick| pick.to_string()).collect();
        picks[self.moving] = pick(version, CHECKOUT.into());
        picks.dedup();
        let text = picks.join(UpgradePath::ARROW);
        combination.set("path", &Node::text(&text, Place::argument("the path to try", &text)))?;
        if let Some(controller) = &self.controller {
            combination.set("controller", &selection::value("--bad", &pick(controller, "controller".into()))?)?;
        }
        overrides.sources.extend(sources);
        let selection = load(self.target, &overrides)?;
        let plan = |releases: &Releases| Plan::of_one(&selection.scenario, combination.clone(), releases);
        let cell = resolve::from_sources(self.session, plan).await?.0.cells.remove(0).1;
        let settings = combination.0.iter().filter(|(axis, value)| cell.axes.get(*axis) == Some(&value.label));
        let settings: Vec<_> = settings.map(|(axis, value)| (axis.as_str(), value.label.as_str())).collect();
        Ok(Variant { command: selection.rerun(&settings, &cell), cell, selection })
    }

    /// Runs them side by side, each as often as `--repeat` says.
    pub(super) async fn run(&self, variants: &[&Variant], output: &Path) -> Result<Results, Failure> {
        let attempts: Vec<_> = self.judging.repeat.map_or(vec![None], |count| (1..=count).map(Some).collect());
        let tasks: Vec<_> = variants
            .iter()
            .flat_map(|it| attempts.iter().map(|&attempt| Task { attempt, ..Task::new(&it.cell, it.command.clone()) }))
            .collect();
        let alone = Options::one_at_a_time(output.into(), !self.target.overrides.no_snapshots);
        let options = Options { jobs: self.session.default_jobs(), ..alone };
        let results = self
            .session
            .execute(&variants[0].selection.scenario, &tasks, options, Results::default(), |_| Vec::new())
            .await?;
        if self.session.interrupt.is_cancelled() { Err(Failure::interrupted()) } else { Ok(results) }
    }

    /// Whether the variant is good, with the result that shows it. The error says why there is no telling.
    pub(super) fn judge<'r>(&self, variant: &Variant, results: &'r Results) -> (Result<bool, String>, &'r CellResult) {
        let own = results.cells.iter().filter(|result| result.id == variant.cell.id);
        let judged = own.map(|result| (is_good(result, self.judging.check.as_deref()), result));
        judged.min_by_key(|(good, _)| (*good != Ok(false), good.is_ok())).expect("each variant has a result")
    }
}

fn is_good(result: &CellResult, check: Option<&str>) -> Result<bool, String> {
    let unclear = || {
        result.reason.clone().unwrap_or_else(|| {
            format!("`{}` did not apply, was hidden by another failure, or never ran", check.unwrap_or_default())
        })
    };
    let Some(id) = check else {
        return [Outcome::Passed, Outcome::KnownFailure, Outcome::Failed]
            .contains(&result.outcome)
            .then_some(result.outcome != Outcome::Failed)
            .ok_or_else(unclear);
    };
    let own = result.checks.iter().filter(|check| check.id == id);
    let statuses: Vec<_> =
        own.map(|check| if check.known.is_some() { Status::Passed } else { check.verdict.status }).collect();
    if statuses.contains(&Status::Failed) {
        return Ok(false);
    }
    let held = statuses.contains(&Status::Passed)
        && statuses.iter().all(|status| matches!(status, Status::Passed | Status::NotApplicable));
    if held && result.not_run.is_empty() && result.outcome != Outcome::Error { Ok(true) } else { Err(unclear()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_good_only_where_the_check_ran_and_passed() {
        use crate::results::{CheckResult, Verdict};
        let judged = |verdicts: &[Verdict]| {
            let checks =
                verdicts.iter().map(|verdict| CheckResult::new("logs".into(), "", "", verdict.clone())).collect();
            is_good(&CellResult { checks, outcome: Outcome::Passed, ..CellResult::default() }, Some("logs")).ok()
        };
        let (passed, idle) = (Verdict::passed(""), Verdict::not_applicable(""));
        assert_eq!([judged(&[passed.clone(), idle.clone()]), judged(&[idle]), judged(&[])], [Some(true), None, None]);
        assert_eq!(judged(&[passed.clone(), Verdict::blocked("x")]), None);
        assert_eq!(judged(&[passed, Verdict::failed("", "", "")]), Some(false));
    }
}
