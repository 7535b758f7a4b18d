//! Starts an installer once, then watches over the harness's channel until nothing more can happen.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::SetOnce;

use super::context::Context;
use super::hop_timeline::Recorder;
use super::{fault, reboot, self_update};
use crate::agent::Route;
use crate::agent::channel::Delivery;
use crate::check::{Job, Trigger};
use crate::command::{Command, Exit, Output};
use crate::cores::Core;
use crate::node::Node;
use crate::observe::{IN_FLIGHT, JobState, Limits, Next, Watch};
use crate::outcome::Abort;
use crate::platform::facts::{InstallerState, Look};
use crate::platform::{Codes, Installation, Meaning};

/// The sender outlives the deadline by this much, so that the deadline never kills an installer.
const OUTLIVE: Duration = Duration::from_secs(600);
const WHILE_BUSY: Duration = Duration::from_secs(5);

/// For set-up alone: an installer that finds another one at work is tried again until `limit`.
pub(super) async fn run_patiently(
    node: &Node,
    installation: &Installation,
    codes: &Codes,
    limit: Duration,
) -> Result<Output, Abort> {
    let started = Instant::now();
    loop {
        let output = node.run(&installation.command().timeout(limit)).await?;
        let is_busy = matches!(output.exit, Exit::Code(code) if codes.meaning(code) == Meaning::Busy);
        if !is_busy || started.elapsed() + WHILE_BUSY >= limit {
            return Ok(output);
        }
        tokio::time::sleep(WHILE_BUSY).await;
    }
}

/// A command on another node may upgrade the step's nodes one after another.
pub(super) fn deadline(cx: Context<'_>, route: &Route) -> Duration {
    let turns = if matches!(route, Route::Elsewhere { .. }) { cx.step.nodes.len() as u32 } else { 1 };
    cx.step.timeout.unwrap_or(cx.cell.timeouts.upgrade * turns)
}

/// `set_up` has the exit codes of an install that is no upgrade, and that may so wait for another installer.
pub(super) async fn trigger(
    cx: Context<'_>,
    route: &Route,
    installation: &Installation,
    set_up: Option<&Codes>,
) -> Result<(Trigger, Recorder), Abort> {
    let (node, limit) = (cx.node, deadline(cx, route));
    let core = match route {
        Route::Elsewhere { .. } => cx.shared_core().await,
        _ => Arc::new(cx.testbed.core().await),
    };
    let (job, faulted) = (SetOnce::new(), OnceCell::new());
    let armed = if set_up.is_none() { std::mem::take(&mut node.history().armed) } else { Vec::new() };
    fault::arm(cx, &armed).await?;
    let recorder = Recorder::start(cx);
    let by_channel = matches!(route, Route::Channel { .. });
    // These two end early only with an error or a power cut; otherwise the watch decides when the hop is over.
    let send = async {
        let end = send(cx, route, installation, set_up, limit + OUTLIVE).await?;
        recorder.job_ended(&end);
        job.set(end).ok();
        std::future::pending().await
    };
    let faults = async {
        if fault::inflict_at_phases(cx, &armed, limit).await? {
            let unfinished = if by_channel { Job::Lost("the node lost its power".into()) } else { Job::Local(None) };
            return Ok(Trigger {
                job: job.get().cloned().unwrap_or(unfinished),
                overran: None,
                lost_power: true,
                has_begun: true,
            });
        }
        faulted.get_or_init(|| ());
        std::future::pending().await
    };
    let watch = async {
        let limits = Limits {
            deadline: limit,
            late_start: cx.cell.timeouts.answer,
            slowdown: node.slowdown(),
            can_be_lost: by_channel,
        };
        let trigger = watch(cx, &job, limits, core, &recorder).await?;
        // A kill ends the installer a moment before the fault's own command returns.
        let ended = Instant::now();
        while faulted.get().is_none() && ended.elapsed() < IN_FLIGHT * node.slowdown() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        faulted
            .get()
            .map(|()| trigger)
            .ok_or_else(|| node.broken("land a timed fault", "the upgrade never reached its phase"))
    };
    let end: Result<Trigger, Abort> = tokio::select! {
        biased;
        end = faults => end,
        end = send => end,
        end = watch => end,
    };
    if end.as_ref().is_ok_and(|trigger| trigger.lost_power) {
        reboot::cycle_power(cx).await?;
        fault::disarm(cx, &armed).await?;
    }
    end.inspect(|trigger| recorder.job_ended(&trigger.job)).map(|trigger| (trigger, recorder))
}

async fn send(
    Context { testbed, node, progress, .. }: Context<'_>,
    route: &Route,
    installation: &Installation,
    set_up: Option<&Codes>,
    wait: Duration,
) -> Result<Job, Abort> {
    let command = match route {
        Route::Channel { call, files } => {
            for controller in testbed.upstream(node) {
                controller.node.put(files).await?;
            }
            node.note(&format!("the controller sends {}: {call}", node.plan.id))?;
            let reply = testbed.channel().call(node, call, wait, Delivery::Once).await?;
            return Ok(reply.map_or_else(|| Job::Lost("the controller gave up on it".into()), Job::Returned));
        }
        Route::Local { argv, files } => node.put(files).await.map(|()| Command::argv(argv))?,
        Route::Elsewhere { .. } => return Ok(progress.sending.await_end().await),
        Route::Shell => match set_up {
            Some(codes) => return Ok(Job::Local(Some(run_patiently(node, installation, codes, wait).await?))),
            None => installation.command(),
        },
    };
    Ok(Job::Local(Some(node.run(&command.timeout(wait)).await?)))
}

async fn watch(
    cx: Context<'_>,
    job: &SetOnce<Job>,
    limits: Limits,
    core: Arc<Core>,
    recorder: &Recorder,
) -> Result<Trigger, Abort> {
    let (node, started, mut watch, mut core, mut lost) =
        (cx.node, Instant::now(), Watch::new(limits), Some(core), None);
    let overran = loop {
        // Once the installer has ended, the next thing to happen is the job's return.
        if watch.installer == InstallerState::Ended && lost.is_none() {
            tokio::time::timeout(Duration::from_secs(1) * node.slowdown(), job.wait()).await.ok();
        }
        let state = match job.get().or(lost.as_ref()) {
            None => JobState::Pending,
            Some(job) if job.has_succeeded() => JobState::Succeeded,
            Some(_) => JobState::Over,
        };
        let since = Instant::now();
        let look = look_at_installer(cx, watch.installer, watch.look_for()).await?;
        recorder.saw(since, look);
        let next = watch.saw(started.elapsed(), state, look);
        tracing::debug!(at = ?started.elapsed(), job = ?state, ?look, ?next, "looked at the installer");
        drop(core.take_if(|_| !watch.needs_core));
        match next {
            Next::AskAboutJob if job.get().is_none() => {
                lost = why_lost(cx, watch.installer).await?.map(Job::Lost);
                // A return that was sent just before may still arrive.
                if lost.is_some() {
                    look_at_installer(cx, watch.installer, IN_FLIGHT.as_secs() as u32).await?;
                }
                watch.asked(started.elapsed());
            }
            Next::AskAboutJob | Next::LookAgain => {}
            Next::Finished => break false,
            Next::DeadlinePassed => {
                node.rule_out_starvation("the upgrade").await?;
                break watch.installer == InstallerState::Running || !limits.can_be_lost && job.get().is_none();
            }
        }
    };
    let unfinished = if limits.can_be_lost { Job::TimedOut(limits.deadline) } else { Job::Local(None) };
    Ok(Trigger {
        job: job.get().cloned().or(lost).unwrap_or(unfinished),
        overran: overran.then_some(limits.deadline),
        lost_power: false,
        has_begun: watch.installer != InstallerState::Waiting,
    })
}

async fn look_at_installer(cx: Context<'_>, last: InstallerState, seconds: u32) -> Result<Look, Abort> {
    match cx.step.action.release().filter(|_| cx.node.plan.installs_itself()) {
        Some(target) => self_update::look(cx, &target.version, last, seconds).await,
        None => cx.node.guest.look_at_installer(last, seconds).await,
    }
}

/// Why the job's return can no longer come, if that is certain.
async fn why_lost(
    Context { testbed, node, .. }: Context<'_>,
    installer: InstallerState,
) -> Result<Option<String>, Abort> {
    if let Some(state) = node.stopped_for_good().await? {
        return Ok(Some(format!("the agent's service is {state}")));
    }
    // Until the installer has run, a job that the agent does not list may still be on its way to it.
    if installer != InstallerState::Ended {
        return Ok(None);
    }
    let controller = testbed.channel();
    let jobs = controller
        .call(node, &controller.channel.jobs, IN_FLIGHT * 2 * node.answer_slowdown(), Delivery::UntilAnswered)
        .await?;
    let has_none = jobs.is_some_and(|reply| reply.success && reply.value.as_array().is_some_and(Vec::is_empty));
    Ok(has_none.then(|| "the agent answers and is no longer running the job".into()))
}
