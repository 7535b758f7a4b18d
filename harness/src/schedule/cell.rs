//! One cell from start to finish: artifacts, boot, steps, logs, and then keeping or removing its nodes.

use std::cell::Cell as Flag;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::shared::{self, Controllers};
use super::slots::{Slot, Slots};
use super::{Keep, Runner, Task, causes, keep};
use crate::event::{Event, Phase};
use crate::guest::Transcript;
use crate::outcome::{Abort, Ending};
use crate::plan::Cell;
use crate::platform::system;
use crate::results::{self, CellResult};
use crate::step::{self, Findings, Steps};
use crate::testbed::{Allocation, Artifacts, Testbed, Timeline, boot, snapshot};

/// A task, with its place in the run.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) task: &'a Task<'a>,
    pub(super) position: usize,
    /// See [`Allocation::expected`].
    pub(super) expected: Option<Duration>,
    pub(super) slots: &'a Slots,
    pub(super) controllers: &'a Controllers,
    pub(super) cancel: &'a CancellationToken,
}

pub(super) struct Ran {
    pub(super) result: CellResult,
    pub(super) findings: Findings,
    pub(super) ending: Ending,
}

pub(super) async fn run(turn: Turn<'_>) -> Ran {
    let (cell, mut result) = (turn.task.cell, turn.task.blank_result());
    let findings = Findings::of(cell);
    let ending = match &cell.skip {
        Some(skip) => Ending::Aborted(Abort::Unavailable(skip.reason.clone())),
        None => {
            Box::pin(attempt(turn, &findings, &mut result)).instrument(tracing::info_span!("cell", id = cell.id)).await
        }
    };
    if let Ending::Aborted(Abort::Testbed(error)) = &ending {
        tracing::debug!("the testbed broke: {error:?}");
    }
    findings.conclude(cell, &ending, &mut result);
    Ran { result, findings, ending }
}

/// `None` stands for work that was cancelled.
fn ending_of(end: Option<Result<(), Abort>>) -> Ending {
    end.map_or(Ending::Cancelled, |end| end.map_or_else(Ending::Aborted, |()| Ending::Orderly))
}

/// All that a cell needs before its first machine starts.
struct Prepared<'a> {
    cell: Cell,
    artifacts: Artifacts,
    slot: Slot<'a>,
    transcript: Arc<Transcript>,
}

async fn prepare<'a>(
    Turn { runner, task, position, slots, .. }: Turn<'a>,
    result: &mut CellResult,
) -> Result<Prepared<'a>, Abort> {
    let (place, mut slowdown) = (slots.line.join(position), 1);
    for kind in task.cell.backends() {
        let backend = runner.resources.backends.availability(kind).await.map_err(Abort::Unavailable)?;
        let needs_sealing =
            task.kept.is_none() && task.cell.nodes.iter().any(|node| node.backend == kind && task.cell.is_sealed(node));
        if let Some(why) = backend.cannot_seal.filter(|_| needs_sealing) {
            return Err(Abort::Unavailable(format!("{why}; to run without a sealed network, add `network: open`")));
        }
        slowdown = slowdown.max(backend.slowdown);
        result.notes.extend(kind.is_virtual().then(|| format!("{kind}: {}", backend.description)));
    }
    let artifacts = match task.kept {
        Some(_) => Artifacts::default(),
        None => Artifacts::gather(runner.resources.store, task.cell).await?,
    };
    place.give_way().await;
    let slot = slots.acquire(runner, task.cell).await?;
    // Flat, so that one cell's folder is never inside another's.
    let folder = format!("logs/{}", result.title().replace(" #", "+").replace('/', "+"));
    let transcript = Arc::new(Transcript::create(runner.options.output.join(&folder))?);
    result.notes.extend(artifacts.notes(task.cell));
    (result.logs, result.sources, result.inputs) =
        (Some(folder), artifacts.sources(), task.kept.is_none().then(|| artifacts.inputs(task.cell)));
    Ok(Prepared { cell: task.cell.clone().slowed_by(slowdown), artifacts, slot, transcript })
}

async fn attempt(turn: Turn<'_>, findings: &Findings, result: &mut CellResult) -> Ending {
    let Turn { runner, task, position, expected, cancel, .. } = turn;
    let ready = async {
        let prepared = prepare(turn, result).await?;
        Ok((turn.controllers.lease(runner, &prepared.cell, &prepared.artifacts).await?, prepared))
    };
    let (lease, Prepared { cell, artifacts, mut slot, transcript }) = match cancel.run_until_cancelled(ready).await {
        Some(Ok(ready)) => ready,
        other => return ending_of(other.map(|ready| ready.map(drop))),
    };
    result.notes.extend(lease.as_ref().map(|lease| format!("its controller is shared: {}", lease.controller.handle)));
    let given = Allocation {
        artifacts: &artifacts,
        group: task.kept.map_or_else(|| runner.resources.store.builds.new_group(), |kept| kept.group.clone()),
        position,
        expected,
        shared: lease.as_ref().map(|lease| lease.controller.clone()),
        is_long_lived: runner.options.long_lived.is_some(),
    };
    let timeline = Timeline::start(Some(result.title()), runner.events.clone());
    let (testbed, is_up) = (Testbed::new(runner.resources, &cell, given, timeline, &transcript), Flag::new(false));
    let both = async {
        tokio::join!(
            shared::start(runner, lease.as_deref(), &testbed),
            carry_out(turn, &testbed, findings, &is_up, result)
        )
        .1
    };
    let end = cancel.run_until_cancelled(both).await.map(|end| end.and(boot::save_consoles(&testbed)));
    result.seconds = results::tenths(testbed.timeline.started.elapsed());

    findings.conclude(&cell, &ending_of(end.clone()), result);
    let is_troubled = matches!(end, Some(Err(_))) || result.checks.iter().any(|check| check.verdict.is_red());
    let is_wanted = runner.options.keep == Keep::Always || runner.options.keep == Keep::Failed && is_troubled;
    let closed = if task.kept.is_some() || is_wanted && !task.is_aside && end.is_some() && is_up.get() {
        keep::record(runner, &testbed, task.kept, findings, result)
    } else {
        slot.make_way();
        testbed.timeline.enter(Phase::RemoveNodes, names(&testbed), None);
        runner.resources.backends.destroy_group(&testbed.given.group).await.map_err(Abort::from)
    };
    result.phases = testbed.timeline.phases();
    ending_of(end.map(|end| end.and(closed)))
}

fn names(testbed: &Testbed<'_>) -> Vec<String> {
    testbed.machines().map(|node| node.plan.name.clone()).collect()
}

async fn carry_out(
    turn: Turn<'_>,
    testbed: &Testbed<'_>,
    findings: &Findings,
    is_up: &Flag<bool>,
    result: &mut CellResult,
) -> Result<(), Abort> {
    let is_new = turn.task.kept.is_none();
    testbed.timeline.enter(Phase::Boot, names(testbed), None);
    let claims =
        if is_new && turn.runner.options.snapshots { snapshot::find(testbed).await? } else { Default::default() };
    boot::boot(testbed, is_new).await?;
    is_up.set(true);
    let from_snapshot = testbed.nodes.iter().filter(|node| node.history().stages.image.is_some());
    result.notes.extend(from_snapshot.map(|node| format!("{} starts from a snapshot", node.plan.name)));

    let stepped = run_steps(turn, &Steps::new(testbed, findings, claims), result).await;
    let stepped = causes::rule_out_full_disk(testbed, findings).await.and(stepped);
    let stepped = causes::rule_out_lost_controller(testbed, findings).await.and(stepped);
    let due = testbed.nodes.iter().map(|node| (node.plan.name.clone(), node.history().why_reboot().join("; ")));
    result.reboot_due.extend(due.filter(|(_, why)| !why.is_empty()));

    testbed.timeline.enter(Phase::SaveLogs, names(testbed), None);
    let saved = join_all(
        testbed.nodes.iter().map(async |node| node.guest.save_logs(&node.subject(), testbed.owns(node)).await),
    );
    saved.await.into_iter().fold(stepped, Result::and)
}

/// Steps that the plan marks as simultaneous make one round.
async fn run_steps(Turn { runner, task, .. }: Turn<'_>, steps: &Steps<'_>, so_far: &CellResult) -> Result<(), Abort> {
    let planned = &steps.testbed.cell.steps;
    for round in Vec::from_iter(0..planned.len()).chunk_by(|_, next| planned[*next].with_previous) {
        let earlier = steps.findings.failures().len();
        let can_go_on = join_all(round.iter().map(|index| step::run(steps, *index)))
            .await
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(failure) =
            steps.findings.failures().get(earlier).filter(|_| runner.options.shell_on_failure && !task.is_aside)
        {
            open_shell(runner, steps, &failure.node, so_far).await?;
        }
        if can_go_on.contains(&false) {
            break;
        }
    }
    Ok(())
}

async fn open_shell(runner: &Runner<'_>, steps: &Steps<'_>, name: &str, so_far: &CellResult) -> Result<(), Abort> {
    let node =
        steps.testbed.nodes.iter().find(|node| node.plan.name == name).expect("a check names a node of its cell");
    let mut so_far = Box::new(so_far.clone());
    steps.findings.conclude(steps.testbed.cell, &Ending::Cancelled, &mut so_far);
    runner.events.send(Event::ShellOpens { node: name.into(), so_far });
    let ended = async {
        node.transport().attach(&system::interactive_shell(node.os()), true)?.kill_on_drop(true).status().await
    }
    .await;
    runner.events.send(Event::ShellClosed);
    ended.map(drop).map_err(|cause| node.broken("open a shell with the docker or ssh command", cause))
}
