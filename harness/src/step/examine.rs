//! Looks at a node before and after a change, and hands what it sees to the checks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::context::Context;
use super::{ask, look, survey, tree};
use crate::check::loader::{self, Explanations, Inventory, Loaded};
use crate::check::system::NewSystem;
use crate::check::{self, Answer, Baseline, Observation, Trigger, baseline, causes, diagnosis, differences};
use crate::observe::{Settle, Settled, Settling};
use crate::outcome::{Abort, Aftermath};
use crate::platform::facts::{Probe, Scope};
use crate::platform::linux;
use crate::results::{CheckResult, Diagnosis, Difference, Hop, Verdict};
use crate::scenario::CheckId;

const BETWEEN_SAMPLES: Duration = Duration::from_millis(250);

/// Confirms that the node is where the steps so far should have left it, and records it.
pub(super) async fn take_baseline(cx: Context<'_>) -> Result<(), Abort> {
    survey::recall_layout(cx).await?;
    let (node, expected) = (cx.node, cx.node.installed()?.expected);
    let unusable = |cause: &str| node.broken("take the baseline", cause);
    let just_given = node.history().first_answer.take().filter(|(step, _)| step + 1 == cx.progress.index);
    let answer = match just_given {
        Some((_, answer)) => answer,
        None => ask::version(cx).await?,
    };
    if let Some(verdict) = baseline::of_answer(&expected, &answer) {
        return Err(verdict.into());
    }
    // Ahead of the surveys, which would take what it leaves behind for the upgrade's work.
    let tree = tree::before(cx).await?;
    let whole = survey::before(cx).await?;
    let loaded = match ask::loaded(cx).await? {
        Loaded::Listed(loaded) => loaded,
        Loaded::NotAsked(_) => Inventory::new(),
        Loaded::Refused(cause) | Loaded::Unknown(cause) => return Err(unusable(&cause)),
    };
    let may_be_empty =
        |kind: &str| node.plan.agent.loader.as_ref().is_some_and(|loader| loader.lists[kind].may_be_empty);
    if let Some((kind, _)) = loaded.iter().find(|(kind, names)| names.is_empty() && !may_be_empty(kind)) {
        return Err(unusable(&format!("the agent lists no {kind} at all")));
    }
    let trusted_key = ask::trusted_key(cx).await?.transpose().map_err(|cause| unusable(&cause))?;
    if trusted_key.as_deref() == Some("") {
        return Err(unusable("the controller shows no key for it"));
    }
    let facts = node.survey(Scope::Baseline).await?;
    if let Some(verdict) = baseline::of_facts(&expected, &facts).map_err(|cause| unusable(&cause))? {
        return Err(verdict.into());
    }
    cx.testbed.mark_logs(node, &node.subject()).await?;
    let mut history = node.history();
    history.logged = None;
    history.baseline =
        Some(Baseline { expected, facts, trusted_key: trusted_key.unwrap_or_default(), loaded, whole, tree });
    (history.upgraded_since_baseline, history.booted_since_baseline, history.new_system) = (false, false, None);
    Ok(())
}

/// For a change that is judged against the node as it was before the last upgrade. Only what it logs from now on counts.
/// With `restarts`, the processes that run now are the ones that must not live on.
pub(super) async fn keep_baseline(cx: Context<'_>, restarts: bool) -> Result<(), Abort> {
    if restarts {
        let processes = cx.node.survey(Scope::Baseline).await?.processes;
        cx.node.history().baseline.iter_mut().for_each(|baseline| baseline.facts.processes = processes.clone());
    }
    look::mark_logs_anew(cx).await
}

/// Waits until the service has kept one state for the settling time.
pub(super) async fn settle(cx: Context<'_>) -> Result<Probe<Settled>, Abort> {
    let (Context { cell, node, .. }, _waiting) = (cx, cx.waiting("the service to settle"));
    let (mut settle, started, mut last) =
        (Settle::new(cell.timeouts.settle, cell.timeouts.answer), Instant::now(), None);
    loop {
        let sample = match node.guest.sample_service(&node.subject()).await? {
            Ok(sample) => sample,
            Err(cause) => return Ok(Err(cause)),
        };
        if last.replace(sample.clone()).as_ref() != Some(&sample) {
            node.note(&format!("the service of {}: {}", node.plan.name, sample.state.replace('\n', " ")))?;
        }
        if let Some(settled) = settle.saw(started.elapsed(), sample) {
            if settled.outcome == Settling::Unsettled {
                node.rule_out_starvation("the service to settle").await?;
            }
            return Ok(Ok(settled));
        }
        let poll = (BETWEEN_SAMPLES * node.slowdown()).min(cell.timeouts.settle);
        tokio::time::sleep(settle.can_wait(started.elapsed()).unwrap_or(poll)).await;
    }
}

/// Runs the checks `ids` and records their verdicts. `trigger` is how this step's upgrade of this node went.
/// Returns what the node's state would mean for later steps.
pub(super) async fn examine(
    cx: Context<'_>,
    ids: &[CheckId],
    trigger: Option<Trigger>,
    hop: Option<&Hop>,
) -> Result<Aftermath, Abort> {
    survey::recall_layout(cx).await?;
    let (node, settled) = (cx.node, settle(cx).await?);
    let is_up = settled.as_ref().is_ok_and(|settled| settled.outcome == Settling::Settled && settled.is_active);
    // Before the questions, which would keep the agent from resting.
    let whole = survey::after(cx, ids, is_up).await?;
    let questions = async {
        let answer = match cx.deferred().contains(&CheckId::AgentAnswers) {
            true => Answer::NotAsked("a later step asks it"),
            false => ask::version(cx).await?,
        };
        let (loaded, audit) = match ids.contains(&CheckId::Loader) && !answer.is_failure() {
            true => (ask::loaded(cx).await?, ask::audit(cx).await?),
            false => (Loaded::Unknown("the agent was not asked".into()), None),
        };
        Ok::<_, Abort>((answer, loaded, audit, ask::trusted_key(cx).await?))
    };
    // If the questions cannot be put, the checks that do not need them still have a verdict.
    let asked = questions.await;
    let (answer, loaded, audit, trusted_key) = asked.clone().unwrap_or_else(|abort| {
        let cause = abort.to_string();
        (Answer::Unknown(cause.clone()), Loaded::Unknown(cause.clone()), None, Some(Err(cause)))
    });
    // Last, so that it also shows what the questions above did to the agent.
    let facts = node.survey(Scope::All).await?;
    let (codes, expected) = (node.codes(), node.installed()?.expected);
    let (before, upgraded, has_booted) = {
        let mut history = node.history();
        history.note_survey(&facts, trigger.as_ref().map(|_| &codes));
        (history.baseline.clone(), history.upgraded_since_baseline, history.booted_since_baseline)
    };
    let (role, abilities, explanations) = (node.plan.role, node.plan.platform.abilities(), Ok(BTreeMap::new()));
    let mut seen = Observation {
        role,
        subject: node.subject(),
        has_booted,
        new_system: look_at_new_system(cx).await?,
        whole,
        abilities,
        codes,
        before,
        trigger,
        upgraded,
        expected,
        settled,
        answer,
        trusted_key,
        loaded,
        explanations,
        audit,
        facts,
        tree: None,
    };
    seen.explanations = explain_losses(cx, &seen).await;
    if ids.contains(&CheckId::Tree) {
        seen.tree = tree::after(cx, &seen, hop.is_some()).await.unwrap_or_else(|abort| Some(Err(abort.to_string())));
    }
    let is_red = record(cx, ids, &seen, hop);
    let is_to_be_repaired = !is_red && !cx.deferred().is_empty();
    asked.map(
        |_| if seen.is_beyond_testing() && !is_to_be_repaired { Aftermath::NodeUnfit } else { Aftermath::Harmless },
    )
}

async fn look_at_new_system(Context { cell, node, .. }: Context<'_>) -> Result<Option<NewSystem>, Abort> {
    let Some(platform) = node.history().new_system.clone() else { return Ok(None) };
    let found = node.must("read the system's release", &linux::describe_release()).await.map_err(|it| it.to_string());
    let (machine, mut wanted) = (node.plan.machine(node.index), node.plan.packages.clone());
    wanted.extend(cell.software_of(machine).map(|software| software.package.clone()));
    wanted.extend(cell.extras_of(machine, platform.format));
    Ok(Some(NewSystem { platform, found, wanted }))
}

async fn explain_losses(Context { testbed, cell, node, .. }: Context<'_>, seen: &Observation) -> Explanations {
    let question = node.plan.agent.loader.as_ref().and_then(|loader| {
        let lost = loader::to_explain(seen, loader, &cell.checks.loader);
        let script = loader.explain.as_ref().filter(|_| !lost.is_empty())?;
        Some(node.own_command(script).stdin(serde_json::json!(lost).to_string()))
    });
    let Some(question) = question else { return Ok(BTreeMap::new()) };
    let _core = testbed.core().await;
    let output = node.run(&question).await.map_err(|abort| abort.to_string())?;
    serde_json::from_str(&output.stdout).map_err(|_| output.describe_failure())
}

/// Returns whether any check is red.
fn record(cx: Context<'_>, ids: &[CheckId], seen: &Observation, hop: Option<&Hop>) -> bool {
    let (agent, node, step) = (&cx.node.plan.agent, &cx.node.plan.name, &cx.step.name);
    let mut verdicts = check::judge(ids, seen, agent, &cx.cell.checks);
    for (_, verdict) in verdicts.iter_mut().filter(|(id, _)| cx.deferred().contains(id)) {
        verdict.excuse("a later step judges it; at this point");
    }
    let is_red = verdicts.iter().any(|(_, verdict)| verdict.is_red());
    let diagnoses = [diagnosis::diagnose(&agent.diagnoses, seen, &verdicts), causes::find(seen, &verdicts)].concat();
    verdicts
        .into_iter()
        .for_each(|(id, verdict)| cx.record_check(CheckResult { hop: hop.cloned(), ..cx.result(id, verdict) }));
    let mut found = cx.steps.findings.lock();
    found.diagnoses.extend(diagnoses.into_iter().map(|(says, evidence)| Diagnosis {
        node: node.clone(),
        step: step.clone(),
        says,
        evidence,
    }));
    let difference =
        |[what, before, after]: [String; 3]| Difference { node: node.clone(), step: step.clone(), what, before, after };
    found.differences.extend(differences::between(seen).into_iter().map(difference));
    is_red
}

fn is_meant_to_serve(cx: Context<'_>) -> bool {
    !cx.node.is_agent() && !cx.node.history().is_meant_to_be_stopped
}

/// The agents that a change to this node bears on. There are none unless it is a controller that runs.
pub(super) fn served(cx: Context<'_>) -> Vec<Context<'_>> {
    let agents = cx.testbed.nodes.iter().filter(|node| node.is_agent() && node.history().installed.is_some());
    let agents = agents.filter(|_| is_meant_to_serve(cx));
    agents.map(|node| cx.on(node)).collect()
}

/// Examines a node after its upgrade or boot, and after a controller's, its agents too.
pub(super) async fn after_change(
    cx: Context<'_>,
    ids: &[CheckId],
    trigger: Option<Trigger>,
    hop: Option<&Hop>,
) -> Result<Aftermath, Abort> {
    let mut aftermath = examine(cx, ids, trigger, hop).await?;
    if is_meant_to_serve(cx) && !cx.deferred().contains(&CheckId::AgentAnswers) {
        if let Some(observed) = cx.testbed.channel().at(cx.node).why_not_serving().await? {
            let change = if hop.is_some() { "upgrade" } else { "restart" };
            cx.record([Verdict::failed("not-serving", format!("the controller serves after its {change}"), observed)]);
            aftermath = Aftermath::NodeUnfit;
        } else {
            for of_agent in join_all(served(cx).into_iter().map(|cx| examine(cx, ids, None, hop))).await {
                aftermath = aftermath.max(of_agent?);
            }
        }
    }
    cx.leaves(aftermath);
    Ok(aftermath)
}
