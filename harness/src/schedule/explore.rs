//! The order of an exploration. The clean hop goes first, then its trials, and a trial that fails is run once more
//! beside its control. A second run never turns a failure into a pass.

use futures_util::StreamExt;
use futures_util::future::{OptionFuture, join_all};
use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use super::cell::{self, Turn};
use super::{Keep, Task};
use crate::outcome::trial::{apply_control, is_confirmed};
use crate::outcome::{Ending, StepState};
use crate::plan::{Cell, trial};
use crate::results::{CellResult, Outcome};

/// Why a trial is skipped that `--budget` left no time for.
pub(crate) const OUT_OF_TIME: &str = "not tried: the budget was spent";

/// What an exploration knows of a task.
pub(crate) struct TrialTask<'a> {
    /// The clean hop that it counts on. That may be its own cell, or one that is not among the tasks.
    pub(crate) clean: &'a Cell,
    /// The text of a scenario that runs it alone.
    pub(crate) scenario: String,
}

/// A task's index, and its turn.
type Entry<'a> = (usize, Turn<'a>);

struct Exploration<'a> {
    finish: &'a dyn Fn(usize, CellResult),
    /// Fires with the run's own token, and when the budget is spent.
    stop: CancellationToken,
}

pub(super) async fn run(entries: &[Entry<'_>], finish: &dyn Fn(usize, CellResult)) {
    let Turn { runner, cancel, .. } = entries[0].1;
    let exploration = &Exploration { finish, stop: cancel.child_token() };
    let mut hops = IndexMap::<_, Vec<_>>::new();
    for entry @ (_, Turn { task, .. }) in entries {
        hops.entry((&clean_of(task).id, task.attempt)).or_default().push(*entry);
    }
    let all = futures_util::stream::iter(hops.values())
        .for_each_concurrent(runner.options.jobs, |entries| exploration.explore_hop(entries));
    let timer = async {
        if OptionFuture::from(runner.options.budget.map(tokio::time::sleep)).await.is_some() {
            exploration.stop.cancel();
        }
        std::future::pending().await
    };
    tokio::select! { () = all => {}, () = timer => {} }
}

fn clean_of<'a>(task: &Task<'a>) -> &'a Cell {
    task.trial.as_ref().expect("every task of an exploration is a trial").clean
}

impl Exploration<'_> {
    async fn explore_hop(&self, entries: &[Entry<'_>]) {
        let clean = clean_of(entries[0].1.task);
        let (own, trials): (Vec<Entry<'_>>, Vec<_>) =
            entries.iter().partition(|(_, turn)| turn.task.cell.id == clean.id);
        // All its trials wait for it, so it gets a core before any trial does.
        let of_clean = match own.first() {
            Some((_, turn)) => self.run_alone(Turn { position: 0, ..*turn }).await,
            None => self.run_aside(Turn { position: 0, ..entries[0].1 }, clean).await.result,
        };
        let conclude_clean = OptionFuture::from(own.first().map(|entry| self.conclude(*entry, of_clean.clone())));
        if matches!(of_clean.outcome, Outcome::Passed | Outcome::KnownFailure | Outcome::UnexpectedPass) {
            return tokio::join!(conclude_clean, self.try_all(&trials)).1;
        }
        for entry in &trials {
            self.conclude(*entry, untried(entry.1.task, &of_clean, !own.is_empty())).await;
        }
        conclude_clean.await;
    }

    async fn try_all(&self, trials: &[Entry<'_>]) {
        let can_share = |Turn { runner, task, .. }: &Turn<'_>| {
            let is_shared = task.cell.skip.is_none() && task.cell.trial.as_ref().is_some_and(|trial| trial.is_shared);
            is_shared && runner.options.keep == Keep::Never && !runner.options.shell_on_failure
        };
        let (mut sharing, alone): (Vec<Entry<'_>>, Vec<_>) = trials.iter().partition(|(_, turn)| can_share(turn));
        sharing.sort_by_key(|(index, _)| *index);
        let try_one = async |entry: Entry<'_>, result: Option<CellResult>| {
            let result = if let Some(result) = result { result } else { self.run_alone(entry.1).await };
            self.conclude(entry, result).await;
        };
        let together = async {
            let results = self.run_together(&sharing).await;
            join_all(sharing.iter().zip(results).map(|(entry, result)| try_one(*entry, result))).await
        };
        tokio::join!(together, join_all(alone.iter().map(|entry| try_one(*entry, None))));
    }

    async fn run_alone(&self, turn: Turn<'_>) -> CellResult {
        cell::run(Turn { cancel: &self.stop, ..turn }).await.result
    }

    /// Runs another cell in a task's place.
    async fn run_aside(&self, turn: Turn<'_>, cell: &Cell) -> cell::Ran {
        let task = &Task { attempt: turn.task.attempt, is_aside: true, ..Task::new(cell, String::new()) };
        cell::run(Turn { task, cancel: &self.stop, ..turn }).await
    }

    /// Takes the hop once for all these trials. One has no result if an earlier one has failed, and so left a node that
    /// cannot be relied on.
    async fn run_together(&self, entries: &[Entry<'_>]) -> Vec<Option<CellResult>> {
        if entries.len() < 2 {
            return vec![None; entries.len()];
        }
        let (cell, positions) = trial::combined(&entries.iter().map(|(_, turn)| turn.task.cell).collect::<Vec<_>>());
        // It is the longest, since it has the soak.
        let ran = self.run_aside(Turn { position: 0, ..entries[0].1 }, &cell).await;
        let has_begun = |number: usize| {
            let own = positions.get(number).and_then(|all| all.iter().find(|at| !positions[0].contains(at)));
            number == 0 || own.is_some_and(|at| ran.findings.lock().steps[*at].state != StepState::NotRun)
        };
        let result_of = |number: usize| {
            let (task, whole) = (entries[number].1.task, ran.result.clone());
            let CellResult { id, axes, trial, rerun, .. } = task.blank_result();
            let mut result = CellResult { id, axes, trial, rerun, ..whole };
            result.notes.push(format!("{} trials took turns on its nodes", entries.len()));
            let ending = if has_begun(number + 1) { &Ending::Orderly } else { &ran.ending };
            ran.findings.part(task.cell, &positions[number]).conclude(task.cell, ending, &mut result);
            result
        };
        (0..entries.len()).map(|number| has_begun(number).then(|| result_of(number))).collect()
    }

    async fn conclude(&self, (index, turn): Entry<'_>, mut result: CellResult) {
        if result.outcome == Outcome::Cancelled && !turn.cancel.is_cancelled() {
            (result.outcome, result.reason) = (Outcome::Skipped, Some(OUT_OF_TIME.into()));
        }
        if result.outcome == Outcome::Failed {
            self.follow_up(turn, &mut result).await;
        }
        (self.finish)(index, result);
    }

    async fn follow_up(&self, turn: Turn<'_>, result: &mut CellResult) {
        let cell = turn.task.cell;
        let (again, control) = (Cell { id: format!("{}/again", cell.id), ..cell.clone() }, trial::control(cell));
        let control = OptionFuture::from(control.as_ref().map(|control| self.run_aside(turn, control)));
        let (again, control) = tokio::join!(self.run_aside(turn, &again), control);
        let (again, control) = (again.result, control.map(|ran| ran.result));
        for (what, other) in [("its second run", Some(&again)), ("its control, without the upgrade", control.as_ref())]
        {
            let logs =
                |other: &CellResult| Some(format!("{what}: {}, with logs in {}", other.outcome, other.logs.as_ref()?));
            result.notes.extend(other.and_then(logs));
        }
        control.iter().for_each(|control| apply_control(result, control));
        let has_verdict = |other: &CellResult| !matches!(other.outcome, Outcome::Cancelled | Outcome::Error);
        let confirmed = (has_verdict(&again) && control.iter().all(has_verdict)).then(|| is_confirmed(result, &again));
        if let Some(trial) = result.trial.as_mut().filter(|trial| !trial.does_not_apply) {
            (trial.confirmed, trial.scenario) = (confirmed, turn.task.trial.as_ref().map(|it| it.scenario.clone()));
        }
    }
}

/// The result of a trial whose clean hop did not pass. Unless that hop `is_reported`, nothing else would be red.
fn untried(task: &Task<'_>, clean: &CellResult, is_reported: bool) -> CellResult {
    let mut result = task.blank_result();
    (result.outcome, result.reason) = (clean.outcome, clean.reason.clone());
    if clean.outcome.is_red() {
        result.outcome = if is_reported { Outcome::Skipped } else { Outcome::Error };
        let advice = "mend that, or declare it under `known_failures`";
        result.reason = Some(format!("the hop does not pass on a clean node, in {}; {advice}", clean.id));
        result.trial.iter_mut().for_each(|trial| trial.does_not_apply = is_reported);
    }
    result
}
