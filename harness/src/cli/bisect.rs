//! `harness bisect`

use std::path::PathBuf;

use super::engine;
use super::exit::{Exit, Failure};
use super::run::DEFAULT_OUTPUT;
use super::selection::{self, Selection, Target};
use crate::plan::{Bisection, Cell, Combination, Plan, Releases};
use crate::report::summary;
use crate::results::{CellResult, Outcome, Status};
use crate::scenario::{CheckId, Pick, UpgradePath};
use crate::schedule::{Options, Task};
use crate::session::{Session, resolve};
use crate::version::{Version, Wanted};
use crate::yaml::{InputError, Node, Place};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// A release at which the cell passes. If it is newer than --bad, the first fixed release is found
    #[arg(long, value_name = "VERSION")]
    good: Version,
    /// A release at which it fails
    #[arg(long, value_name = "VERSION")]
    bad: Version,
    /// Judge by this check (or `step:NAME`) alone
    #[arg(long, value_name = "ID")]
    check: Option<String>,
    /// Which end of the cell's path to move
    #[arg(long = "move", value_enum, default_value = "target")]
    end: End,
    /// Each release's results go to bisect/VERSION in this folder
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    output: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum End {
    Target,
    Start,
}

struct Search<'a> {
    arguments: &'a Arguments,
    selection: &'a Selection,
    session: &'a Session,
    combination: Combination,
    path: UpgradePath,
    /// The position in the path that moves.
    moving: usize,
}

/// What one release showed.
struct Trial {
    version: Version,
    /// Whether it is good; the error says why there is no telling.
    good: Result<bool, String>,
    result: CellResult,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let mut selection = arguments.target.load()?;
    selection.scenario.secrets.require_all()?;
    selection.scenario.file.known_failures.clear();
    if let Some(id) = arguments.check.as_ref().filter(|id| !id.starts_with(CheckId::STEP)) {
        CheckId::read(&Place::argument("--check", id).holds(id.clone()))?;
    }
    if arguments.good == arguments.bad {
        return Err(InputError::new("--good and --bad are the same release").into());
    }
    let plan = |releases: &Releases| selection.plan(&arguments.target.filters, releases);
    let first = plan(&Releases::default())?;
    if first.matrix_wants.is_empty() {
        the_one_cell(first)?;
    }
    engine::in_session(arguments.target.overrides.offline, async |session| {
        let (combination, path) = the_one_cell(resolve::from_sources(session, plan).await?.0)?;
        let moving = if arguments.end == End::Start { 0 } else { path.0.len() - 1 };
        Search { arguments: &arguments, selection: &selection, session, combination, path, moving }.run().await
    })
    .await
}

fn the_one_cell(mut plan: Plan) -> Result<(Combination, UpgradePath), InputError> {
    if plan.cells.len() != 1 {
        let ids: String = plan.cells.iter().take(10).map(|(_, cell)| format!("\n    {}", cell.id)).collect();
        return Err(InputError::new(format!("bisect needs exactly one cell, and {} match{ids}", plan.cells.len()))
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

impl Search<'_> {
    async fn run(mut self) -> Result<Exit, Failure> {
        let Arguments { good, bad, .. } = self.arguments;
        let (older, newer, seeks_fix) = (good.min(bad), good.max(bad), good > bad);
        let (at_older, at_newer) = (self.cell_at(older).await?.1, self.cell_at(newer).await?.1);
        // A controller that follows the path would be a second thing that changes.
        let controller_of = |cell: &Cell| {
            let controller = cell.controller().filter(|node| cell.nodes[*node].twin.is_none())?;
            cell.releases_of(controller).next().map(|release| release.version.clone())
        };
        if let Some(pinned) = &controller_of(&at_newer).filter(|newer| Some(newer) != controller_of(&at_older).as_ref())
        {
            self.combination.set("controller", &selection::value("--bad", &self.pick(pinned).to_string())?)?;
        }

        let mut last_bad = None;
        for (version, should_be_good) in [(good, true), (bad, false)] {
            let trial = self.try_release(version).await?;
            match trial.good {
                Ok(is_good) if is_good == should_be_good => last_bad = Some(trial.result),
                Ok(is_good) => {
                    let (flag, verb) = if is_good { ("--bad", "does not fail") } else { ("--good", "fails") };
                    return Err(Failure::new(
                        Exit::FAILED,
                        format!(
                            "{flag} {version} {verb}, so there is nothing to search for\n{}",
                            summary::findings(&trial.result)
                        ),
                    ));
                }
                Err(why) => return Err(Failure::testbed(format!("{version} cannot be tested: {why}"))),
            }
        }

        let source = at_older.path[self.moving.min(at_older.path.len() - 1)].source.clone();
        let agent = &at_newer.nodes[at_newer.controller().map_or(0, |node| node + 1)];
        let releases = self.session.store.releases(&agent.listing(&source), None).await?;
        let mut search = Bisection::new(older.clone(), newer.clone(), &releases);
        while let Some(version) = search.next_to_try() {
            let Trial { version, good, result } = self.try_release(&version).await?;
            last_bad = if good == Ok(false) { Some(result) } else { last_bad };
            search.record(version, good.ok().map(|is_good| is_good != seeks_fix));
        }

        let (kind, before) = if seeks_fix { ("fixed", "bad") } else { ("bad", "good") };
        let hidden: Vec<_> = search.hidden.iter().map(Version::as_str).collect();
        let conclusion = match hidden.is_empty() {
            true => format!("The first {kind} release is {}.", search.newer),
            false => format!(
                "The first {kind} release is one of {0}, {1}: {0} cannot be tested.",
                hidden.join(", "),
                search.newer
            ),
        };
        let findings = last_bad.as_ref().map(summary::findings).unwrap_or_default();
        let command = self.command(&self.cell_at(&search.newer).await?);
        super::print(&format!(
            "\n{findings}\n{conclusion} The last {before} one is {}.\nTo run {}: {command}",
            search.older, search.newer
        ))
        .map(|()| Exit::SUCCESS)
    }

    fn pick(&self, version: &Version) -> Pick {
        Pick { wanted: Wanted::Exact(version.clone()), source: self.path.0[self.moving].source.clone() }
    }

    /// Where the moved end meets its neighbour, that hop falls away, and a last one leaves a test of the install.
    async fn cell_at(&self, version: &Version) -> Result<(Combination, Cell), Failure> {
        let mut picks: Vec<_> = self.path.0.iter().map(|pick| pick.to_string()).collect();
        picks[self.moving] = self.pick(version).to_string();
        picks.dedup();
        let (text, mut combination) = (picks.join(UpgradePath::ARROW), self.combination.clone());
        combination.set("path", &Node::text(&text, Place::argument("the path to try", &text)))?;
        let scenario = &self.selection.scenario;
        Ok(resolve::from_sources(self.session, |releases| Plan::of_one(scenario, combination.clone(), releases))
            .await?
            .0
            .cells
            .remove(0))
    }

    fn command(&self, (combination, cell): &(Combination, Cell)) -> String {
        let settings = combination.0.iter().filter(|(axis, value)| cell.axes.get(*axis) == Some(&value.label));
        let settings: Vec<_> = settings.map(|(axis, value)| (axis.as_str(), value.label.as_str())).collect();
        self.selection.rerun(&settings, cell)
    }

    async fn try_release(&self, version: &Version) -> Result<Trial, Failure> {
        let planned = self.cell_at(version).await?;
        let output = self.arguments.output.join("bisect").join(version.as_str());
        let options = Options::one_at_a_time(output, !self.arguments.target.overrides.no_snapshots);
        let task = Task::new(&planned.1, self.command(&planned));
        let result = self
            .session
            .execute(&self.selection.scenario, &[task], options, crate::results::Results::default(), |_| Vec::new())
            .await?
            .cells
            .remove(0);
        if self.session.interrupt.is_cancelled() {
            return Err(Failure::interrupted());
        }
        let good = is_good(&result, self.arguments.check.as_deref());
        let word = good.as_ref().map_or_else(
            |why| format!("cannot be tested: {}", why.lines().next().unwrap_or_default()),
            |good| if *good { "good" } else { "bad" }.into(),
        );
        super::print(&crate::report::inert(&format!(
            "{version}: {word}{}",
            if planned.1.path.len() == 1 { " (as an install)" } else { "" }
        )))?;
        Ok(Trial { version: version.clone(), good, result })
    }
}

fn is_good(result: &CellResult, check: Option<&str>) -> Result<bool, String> {
    let unclear = || {
        result.reason.clone().unwrap_or_else(|| {
            format!("`{}` did not apply, was hidden by another failure, or never ran", check.unwrap_or_default())
        })
    };
    let Some(id) = check else {
        return [Outcome::Passed, Outcome::Failed]
            .contains(&result.outcome)
            .then_some(result.outcome == Outcome::Passed)
            .ok_or_else(unclear);
    };
    let statuses: Vec<_> =
        result.checks.iter().filter(|check| check.id == id).map(|check| check.verdict.status).collect();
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
