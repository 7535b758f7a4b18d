//! Questions to an agent: which version it runs, and what it has loaded.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::context::Context;
use crate::agent::Loader;
use crate::agent::channel::{Delivery, Reply};
use crate::check::Answer;
use crate::check::loader::{Audit, Inventory, Loaded};
use crate::outcome::Abort;
use crate::platform::facts::Probe;
use crate::scenario::CheckId;
use crate::template::as_text;

/// How long the first question waits, and how often the harness looks whether an answer can still come.
const PATIENCE: Duration = Duration::from_secs(10);
const WHILE_STOPPED: Duration = Duration::from_secs(3);
/// How many more deadlines a silent agent is given for one of them to pass on a host that is not starved.
const SECOND_LOOKS: usize = 3;

fn why_not_asked(cx: Context<'_>) -> Option<&'static str> {
    let is_meant_to_be_stopped = cx.node.history().is_meant_to_be_stopped;
    match cx.testbed.controller() {
        None => Some("this cell has no controller to ask through"),
        Some(_) if !cx.node.is_agent() => Some("a controller is not asked; its agents are"),
        Some(_) => is_meant_to_be_stopped.then_some("its service is meant to be stopped"),
    }
}

/// The definition's own script for the question, where the controller cannot put it.
fn version_script(cx: Context<'_>) -> Option<&String> {
    cx.node.role().version.as_ref().filter(|_| why_not_asked(cx).is_some() && !cx.node.history().is_meant_to_be_stopped)
}

/// Asks once, and waits only a moment.
pub(super) async fn version_now(cx: Context<'_>) -> Result<Answer, Abort> {
    if let Some(script) = cx.node.role().version.as_ref() {
        let output = cx.node.run(&cx.node.own_command(script).timeout(PATIENCE * cx.node.slowdown())).await?;
        return Ok(match output.stdout.trim() {
            version if output.succeeded() && !version.is_empty() => {
                Answer::Given(Reply { success: true, value: version.into() })
            }
            _ => Answer::Silent(format!("no answer: {}", output.describe_failure().replace('\n', ": "))),
        });
    }
    if let Some(why) = why_not_asked(cx) {
        return Ok(Answer::NotAsked(why));
    }
    let controller = cx.testbed.channel();
    let reply = controller.call(cx.node, &controller.channel.version, WHILE_STOPPED, Delivery::UntilAnswered).await?;
    Ok(reply.map_or(Answer::Silent("no answer".into()), Answer::Given))
}

async fn version_by_script(cx: Context<'_>) -> Result<Answer, Abort> {
    let started = Instant::now();
    loop {
        let answer = version_now(cx).await?;
        if !answer.is_failure() || started.elapsed() > WHILE_STOPPED && cx.node.stopped_for_good().await?.is_some() {
            return Ok(answer);
        }
        if started.elapsed() >= cx.cell.timeouts.answer {
            return cx.node.rule_out_starvation("an answer").await.map(|()| answer);
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

pub(super) async fn version(cx: Context<'_>) -> Result<Answer, Abort> {
    let _waiting = cx.waiting("an answer from the agent");
    if version_script(cx).is_some() {
        return version_by_script(cx).await;
    }
    if let Some(why) = why_not_asked(cx) {
        return Ok(Answer::NotAsked(why));
    }
    let timed_out = || Answer::Silent(format!("no answer: timed out after {} s", cx.cell.timeouts.answer.as_secs()));
    if let Some(answer) = await_answer(cx).await? {
        return Ok(answer);
    }
    let Err(starved) = cx.node.rule_out_starvation("an answer").await else { return Ok(timed_out()) };
    // More waiting can prove that the agent is silent. An answer that comes now is late, and never passes.
    for _ in 0..SECOND_LOOKS {
        match await_answer(cx).await? {
            Some(Answer::Silent(why)) => return Ok(Answer::Silent(why)),
            Some(_) => break,
            None if cx.node.rule_out_starvation("an answer").await.is_ok() => return Ok(timed_out()),
            None => {}
        }
    }
    Err(starved)
}

/// `None` if the deadline passed while the service had not stopped.
async fn await_answer(Context { testbed, cell, node, .. }: Context<'_>) -> Result<Option<Answer>, Abort> {
    let (controller, limit, started) = (testbed.channel(), cell.timeouts.answer, Instant::now());
    let is_stopped = |state| Answer::Silent(format!("no answer: its service is {state}"));
    let first = (PATIENCE * node.answer_slowdown()).min(limit);
    // An answer to an earlier question is not heard. So each waits as long as all before it, or on a busy host, none
    // might ever be answered in time.
    loop {
        let wait = started.elapsed().min(limit.saturating_sub(started.elapsed())).max(first);
        let asked = controller.call(node, &controller.channel.version, wait, Delivery::UntilAnswered);
        // A stopped service is still asked for a while: the verdict rests on the channel, not on systemd.
        let stopped = async {
            tokio::time::sleep(WHILE_STOPPED * node.slowdown()).await;
            loop {
                if let Some(state) = node.stopped_for_good().await? {
                    return Ok::<_, Abort>(state);
                }
                tokio::time::sleep(first).await;
            }
        };
        tokio::select! {
            biased;
            reply = asked => if let Some(reply) = reply? { return Ok(Some(Answer::Given(reply))) },
            state = stopped => return Ok(Some(is_stopped(state?))),
        }
        if started.elapsed() >= limit {
            return Ok(node.stopped_for_good().await?.map(is_stopped));
        }
    }
}

/// `None` for a node that no controller knows.
pub(super) async fn trusted_key(cx: Context<'_>) -> Result<Option<Probe<String>>, Abort> {
    match cx.testbed.upstream(cx.node).first().filter(|_| cx.node.is_agent()) {
        Some(controller) => controller.trusted_key(cx.node).await.map(Some),
        None => Ok(None),
    }
}

fn loader(cx: Context<'_>) -> Option<&Loader> {
    cx.node.plan.agent.loader.as_ref().filter(|_| !cx.cell.checks.off.contains(&CheckId::Loader))
}

pub(super) async fn loaded(cx: Context<'_>) -> Result<Loaded, Abort> {
    let Some(loader) = loader(cx) else { return Ok(Loaded::NotAsked("nothing is to be listed")) };
    match why_not_asked(cx).filter(|_| !cx.node.is_agent() || loader.needs_channel()) {
        Some(why) => Ok(Loaded::NotAsked(why)),
        None => list_loaded(cx, loader).await,
    }
}

async fn list_loaded(Context { testbed, cell, node, .. }: Context<'_>, loader: &Loader) -> Result<Loaded, Abort> {
    let _core = testbed.core().await;
    let calls: Vec<_> = loader.lists.values().filter_map(|list| list.call.as_ref()).collect();
    let mut replies = match calls.is_empty() {
        true => Vec::new().into_iter(),
        false => testbed.channel().call_all(node, &calls, cell.timeouts.answer, Delivery::Once).await?.into_iter(),
    };
    let mut inventory = Inventory::new();
    for (kind, list) in &loader.lists {
        let names = match &list.run {
            None if list.call.is_none() => BTreeSet::new(),
            Some(script) => match node.run(&node.own_command(script)).await? {
                output if output.succeeded() && !output.truncated => output.stdout.lines().map(Into::into).collect(),
                output => return Ok(Loaded::Unknown(format!("cannot list its {kind}: {}", output.describe_failure()))),
            },
            None => match replies.next().flatten() {
                Some(Reply { success: true, value: serde_json::Value::Array(names) }) => {
                    names.iter().map(as_text).collect()
                }
                Some(reply) => {
                    return Ok(Loaded::Refused(format!("it cannot list its {kind}: {}", as_text(&reply.value))));
                }
                None => {
                    node.rule_out_starvation(&format!("the list of {kind}")).await?;
                    return Ok(Loaded::Refused(format!("timed out: it did not list its {kind}")));
                }
            },
        };
        inventory.insert(kind.clone(), names);
    }
    for (kind, list) in loader.lists.iter().filter(|(_, list)| list.call.is_none() && list.run.is_none()) {
        let children = list.parents_of.iter().flat_map(|other| &inventory[other]);
        inventory[kind] = children.filter_map(|name| Some(name.split_once('.')?.0.into())).collect();
    }
    Ok(Loaded::Listed(inventory))
}

/// `None` where there is nothing to audit with.
pub(super) async fn audit(cx: Context<'_>) -> Result<Option<Probe<Audit>>, Abort> {
    let Some(script) = loader(cx).and_then(|loader| loader.audit.as_ref()).filter(|_| cx.node.is_agent()) else {
        return Ok(None);
    };
    let _core = cx.testbed.core().await;
    let output = cx.node.run(&cx.node.own_command(script)).await?;
    let audit = serde_json::from_str(&output.stdout).ok().filter(|_| output.succeeded());
    Ok(Some(audit.ok_or_else(|| format!("cannot audit the loader: {}", output.describe_failure()))))
}
