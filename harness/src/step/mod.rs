//! Carries out a cell's steps. Each is a function over a [`Context`], and none knows which system it is on.

mod application;
mod apply;
mod ask;
mod compare;
mod context;
#[cfg(test)]
mod desktop_tests;
mod equip;
mod examine;
mod fault;
mod findings;
mod hop_timeline;
mod install;
mod installer;
mod kill;
mod look;
mod on_host;
mod probe;
mod reboot;
mod remove;
mod restart;
mod self_update;
mod sender;
mod sending;
mod serve;
mod service;
mod soak;
mod software;
mod survey;
mod tree;
mod upgrade;

use std::sync::PoisonError;

use futures_util::future::join_all;
use tracing::Instrument;

use crate::event::Phase;
use crate::outcome::{self, Abort, StepState};
use crate::plan::Action;
use crate::scenario::Effect;
use context::{Context, Progress};

pub(crate) use context::Steps;
pub(crate) use findings::Findings;

/// Runs the cell's step at `index` on all its nodes at once. Returns whether the cell can go on.
pub(crate) async fn run(steps: &Steps<'_>, index: usize) -> Result<bool, Abort> {
    let (testbed, progress) = (steps.testbed, &Progress { index, ..Progress::default() });
    let (cell, step) = (testbed.cell, &testbed.cell.steps[index]);
    let nodes = step.nodes.iter().map(|node| &testbed.nodes[*node]).filter(|node| testbed.owns(node));
    steps.findings.lock().steps[index].state = StepState::Unfinished;
    let contexts = nodes.map(|node| Context { testbed, cell, step, node, steps, progress });
    let contexts: Vec<_> = contexts.filter(|cx| !restart::recall_from_snapshot(*cx)).collect();
    if !contexts.is_empty() {
        let names = contexts.iter().map(|cx| cx.node.plan.name.clone()).collect();
        testbed.timeline.enter(Phase::Step(step.name.clone(), None), names, Some((index + 1, cell.steps.len())));
    }
    testbed.nodes[0].note(&format!("== {}", step.name))?;

    let span = &tracing::info_span!("step", name = step.name);
    let on_node = async |cx: Context<'_>| {
        let span = tracing::info_span!(parent: span, "node", name = cx.node.plan.name);
        match Box::pin(carry_out(cx)).instrument(span).await {
            Err(Abort::Step(verdict)) => {
                cx.record([*verdict]);
                Ok(false)
            }
            other => other.map(|()| true),
        }
    };
    let ends = join_all(contexts.into_iter().map(on_node)).await;
    let relayed = rule_out_lost_relay(steps, index);
    let are_finished = ends.into_iter().collect::<Result<Vec<_>, _>>()?;
    relayed.and(fault::check_lifts(steps))?;

    let (record, aftermath) =
        (&mut steps.findings.lock().steps[index], *progress.aftermath.lock().unwrap_or_else(PoisonError::into_inner));
    if !are_finished.contains(&false) {
        record.state = outcome::state_after(cell, step, aftermath, &record.checks);
    }
    Ok(record.state == StepState::Done)
}

async fn carry_out(cx: Context<'_>) -> Result<(), Abort> {
    match &cx.step.action {
        Action::Restart => restart::restart(cx).await,
        Action::Install { release, script } => install::install(cx, release, script.as_ref()).await,
        Action::Enrol => install::enrol(cx).await,
        Action::Deliver(application) => apply::deliver(cx, application).await,
        Action::Apply(application) => apply::apply(cx, application).await,
        Action::ConfirmController => apply::confirm_controller(cx).await,
        Action::Baseline => examine::take_baseline(cx).await,
        Action::Check(ids) => examine::examine(cx, ids, None, None).await.map(drop),
        Action::Put(files) => cx.node.put(files).await,
        Action::Fault(fault) if fault.at.is_some() => {
            cx.node.history().armed.push(fault.clone());
            Ok(())
        }
        Action::Fault(fault) if fault.effect == Effect::CutPower => reboot::power_cut(cx).await,
        Action::Fault(fault) => fault::inflict(cx, fault).await,
        Action::Reboot(when) => reboot::reboot(cx, *when).await,
        Action::Equip => equip::equip(cx).await,
        Action::Connect { inventory } => equip::connect(cx, inventory).await,
        Action::Upgrade { to, via, manner, sender, .. } => upgrade::upgrade(cx, to, via, *manner, *sender).await,
        Action::Remove { purges } => remove::remove(cx, *purges).await,
        Action::RestartService => service::restart(cx).await,
        Action::RestartNode => reboot::restart_node(cx).await,
        Action::Service(state) => service::bring_to(cx, *state).await,
        Action::Soak(time) => soak::soak(cx, time.unwrap_or(cx.cell.timeouts.soak)).await,
        Action::Compare(other) => compare::compare(cx, *other).await,
        Action::Software(software) => software::install(cx, software).await,
        Action::Kill { script, kill } => kill::kill_at_each_point(cx, script, kill).await,
        Action::OnHost(script) => on_host::run(cx, script).await,
        Action::Probe(probe) => probe::probe(cx, probe).await,
        Action::Wait(probe) => probe::wait(cx, probe).await,
    }
}

/// Without its relay an agent is silent through no fault of its own, unless its machine took the relay down.
fn rule_out_lost_relay(steps: &Steps<'_>, index: usize) -> Result<(), Abort> {
    let nodes = &steps.testbed.nodes;
    let why = nodes.iter().flat_map(|node| &node.relays).find_map(|relay| relay.why_down());
    let Some(why) = why.filter(|_| !nodes.iter().any(|node| node.history().failed_to_boot)) else { return Ok(()) };
    steps.findings.blame_testbed(index..index + 1, "the relay to the controller was lost");
    Err(Abort::testbed(format!("the relay between a machine and its controller has ended: {why}")))
}
