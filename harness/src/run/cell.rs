//! One cell from start to finish: supplies, boot, steps, logs, and then keep or remove its nodes.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::slots::Slots;
use super::supplies::Artifacts;
use super::testbed::{Findings, Testbed};
use super::transcript::Transcript;
use super::{Abort, Keep, Runner, Task, fit_to_show, keep, outcome};
use crate::backend::Kind;
use crate::event::Event;
use crate::platform::system;
use crate::results::{self, CellResult, Outcome, Status};

pub(super) async fn run(
    runner: &Runner<'_>,
    position: usize,
    task: &Task<'_>,
    slots: &Slots,
    cancel: &CancellationToken,
) -> CellResult {
    let mut result = task.blank_result();
    let end = match &task.cell.skip {
        Some(reason) => Some(Err(Abort::Unavailable(reason.clone()))),
        None => attempt(runner, position, task, slots, cancel, &mut result).await,
    };
    let verdict = outcome::judge(task.cell, &mut result);
    (result.outcome, result.reason) = match end {
        Some(Ok(())) => verdict,
        Some(Err(Abort::Unavailable(reason))) => (Outcome::Skipped, Some(reason)),
        // A failure that was seen whole stands, whatever happened to the cell afterwards.
        Some(Err(Abort::Testbed(cause))) if verdict.0 == Outcome::Failed => (Outcome::Failed, Some(cause)),
        Some(Err(Abort::Testbed(cause))) => (Outcome::Error, Some(cause)),
        Some(Err(Abort::Step(verdict))) => (Outcome::Error, verdict.observed),
        None if verdict.0 == Outcome::Failed => verdict,
        None => (Outcome::Cancelled, None),
    };
    result
}

/// `None` if it was cancelled.
async fn attempt(
    runner: &Runner<'_>,
    position: usize,
    task: &Task<'_>,
    slots: &Slots,
    cancel: &CancellationToken,
    result: &mut CellResult,
) -> Option<Result<(), Abort>> {
    let prepare = async {
        let (place, mut slowdown) = (slots.line.join(position), 1);
        for kind in task.cell.backends().into_iter().filter(|kind| *kind != Kind::Docker) {
            let availability = runner.backends.availability(kind).await.map_err(Abort::Unavailable)?;
            slowdown = slowdown.max(availability.slowdown);
            result.notes.extend(kind.is_virtual().then(|| format!("{kind}: {}", availability.description)));
        }
        let supplies = match task.kept {
            Some(_) => Artifacts::default(),
            None => Artifacts::gather(runner.store, task.cell).await?,
        };
        place.give_way().await;
        let slot = slots.acquire(runner, task.cell).await?;
        // Flat, so that replacing one cell's logs never removes those of a cell whose id is longer.
        let folder = format!("logs/{}", result.title().replace(" #", "+").replace('/', "+"));
        let transcript = Arc::new(Transcript::create(runner.options.output.join(&folder))?);
        result.notes.extend(supplies.notes(task.cell));
        (result.logs, result.inputs) = (Some(folder), task.kept.is_none().then(|| supplies.inputs(task.cell)));
        Ok((task.cell.clone().slowed_by(slowdown), supplies, slot, transcript))
    };
    let (cell, supplies, mut slot, transcript) = match cancel.run_until_cancelled(prepare).await? {
        Ok(prepared) => prepared,
        Err(stop) => return Some(Err(stop)),
    };
    let group = task.kept.map_or_else(|| runner.store.builds.new_group(), |kept| kept.group.clone());
    let mut testbed = Testbed::new(runner, &cell, &supplies, Some(result.title()), position, group);
    let end = cancel.run_until_cancelled(async {
        testbed.shared = testbed.lease_controller().await?;
        result
            .notes
            .extend(testbed.shared.as_ref().map(|shared| format!("its controller is shared: {}", shared.handle)));
        let controller = testbed.start_controller();
        tokio::join!(controller, carry_out(&mut testbed, &transcript, task.kept.is_none(), result)).1
    });
    let end = end.await.map(|end| end.and(testbed.save_consoles(&transcript)));
    result.seconds = results::tenths(testbed.timeline.started.elapsed());
    let troubled = matches!(end, Some(Err(_)))
        || result.checks.iter().any(|check| matches!(check.verdict.status, Status::Failed | Status::Error));
    let wanted = runner.options.keep == Keep::Always || runner.options.keep == Keep::Failed && troubled;
    let closed = if task.kept.is_some() || wanted && end.is_some() && testbed.is_up {
        keep::record(&testbed, task.kept, matches!(end, Some(Ok(()))), result)
    } else {
        slot.make_way();
        remove(&testbed).await
    };
    result.phases = testbed.timeline.phases();
    end.map(|end| end.and(closed))
}

async fn carry_out(
    testbed: &mut Testbed<'_>,
    transcript: &Arc<Transcript>,
    is_new: bool,
    result: &mut CellResult,
) -> Result<(), Abort> {
    testbed.boot(transcript, is_new).await?;
    let from_snapshot = testbed.nodes.iter().filter(|node| node.history().snapshots.image.is_some());
    result.notes.extend(from_snapshot.map(|node| format!("{} starts from a snapshot", node.plan.name)));
    let stepped = steps(testbed, result).await;
    let stepped = testbed.rule_out_full_disk(result).await.and(stepped);
    let stepped = testbed.rule_out_lost_controller(result).await.and(stepped);
    let due = testbed.nodes.iter().map(|node| (node.plan.name.clone(), node.history().why_reboot().join("; ")));
    result.reboot_due.extend(due.filter(|(_, why)| !why.is_empty()));
    testbed.timeline.enter("save the logs");
    let saved =
        join_all(testbed.nodes.iter().map(|node| node.save_logs(node.is_agent() || testbed.shared.is_none()))).await;
    saved.into_iter().fold(stepped, Result::and)
}

async fn steps(testbed: &Testbed<'_>, result: &mut CellResult) -> Result<(), Abort> {
    let mut rounds = testbed.cell.steps.chunk_by(|_, next| next.with_previous);
    let mut outcome = Ok(());
    for round in rounds.by_ref() {
        let mut findings = Findings::default();
        for (found, stepped) in join_all(round.iter().map(|step| testbed.step(step))).await {
            findings.add(found);
            outcome = outcome.and(stepped);
        }
        let failed_on =
            findings.checks.iter().find(|check| check.verdict.status == Status::Failed).map(|check| check.node.clone());
        result.checks.extend(findings.checks);
        result.diagnoses.extend(findings.diagnoses);
        result.differences.extend(findings.differences);
        result.applied.extend(findings.applied);
        if let Some(node) = failed_on.filter(|_| testbed.runner.options.shell_on_failure && outcome.is_ok()) {
            outcome = open_shell(testbed, &node, result).await;
        }
        if findings.ends_cell || outcome.is_err() {
            break;
        }
    }
    result.not_run = rounds.flatten().map(|step| step.name.clone()).collect();
    outcome
}

async fn open_shell(testbed: &Testbed<'_>, name: &str, so_far: &CellResult) -> Result<(), Abort> {
    let (runner, mut so_far) = (testbed.runner, Box::new(so_far.clone()));
    let node = testbed.nodes.iter().find(|node| node.plan.name == name).expect("a check names a node of its cell");
    so_far.rewrite_texts(fit_to_show);
    runner.events.send(Event::ShellOpens { node: name.into(), so_far });
    let ended =
        async { node.transport.attach(&system::interactive_shell(node.os()), true)?.kill_on_drop(true).status().await }
            .await;
    runner.events.send(Event::ShellClosed);
    ended.map(drop).map_err(|cause| node.broken("open a shell with the docker or ssh command", cause))
}

async fn remove(testbed: &Testbed<'_>) -> Result<(), Abort> {
    testbed.announce("remove the nodes");
    Ok(testbed.runner.backends.destroy_group(&testbed.group).await?)
}
