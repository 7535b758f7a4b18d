//! The steps that an administrator takes with the agent's services: restart them, stop them and start them again.

use super::context::Context;
use super::{ask, examine, survey};
use crate::check::Answer;
use crate::command::{Exit, tail};
use crate::observe::Settling;
use crate::outcome::Abort;
use crate::plan::Part;
use crate::platform::facts::Scope;
use crate::platform::linux;
use crate::results::Verdict;
use crate::scenario::{CheckId, ServiceState};

pub(super) async fn restart(cx: Context<'_>) -> Result<(), Abort> {
    survey::recall_layout(cx).await?;
    let is_circumstance = cx.step.part == Part::Circumstance;
    if cx.node.subject().service.is_empty() && (is_circumstance || cx.step.part == Part::Hop) {
        return Ok(());
    }
    change(cx, "restart", false).await?;
    let has_baseline = cx.node.history().baseline.is_some();
    if is_circumstance || !has_baseline {
        return confirm_it_lives(cx).await;
    }
    cx.record([Verdict::passed("it was restarted")]);
    examine::after_change(cx, &CheckId::without_installer(), None, None).await.map(drop)
}

pub(super) async fn bring_to(cx: Context<'_>, state: ServiceState) -> Result<(), Abort> {
    survey::recall_layout(cx).await?;
    change(cx, state.into(), state != ServiceState::Running).await?;
    if state == ServiceState::Running {
        return confirm_it_lives(cx).await;
    }
    cx.record([Verdict::passed(format!("it is {}", <&str>::from(state)))]);
    Ok(())
}

async fn change(cx: Context<'_>, action: &str, stops: bool) -> Result<(), Abort> {
    let (node, subject) = (cx.node, cx.node.subject());
    if subject.service.is_empty() {
        return Err(cx.does_not_apply("its packages have no service"));
    }
    if cx.step.part == Part::Circumstance {
        cx.testbed.mark_logs(node, &subject).await?;
    }
    let output = node.run(&linux::change_service(&subject, action)).await?;
    if output.exit == Exit::TimedOut {
        node.rule_out_starvation(&cx.step.name).await?;
    }
    node.history().is_meant_to_be_stopped = stops;
    if output.succeeded() {
        return Ok(());
    }
    let (expected, observed) = if stops { ("stops", "stop") } else { ("starts", "start") };
    let verdict = Verdict::failed("state", format!("the service {expected}"), format!("it does not {observed}"));
    Err(verdict.evidence(output.last_lines()).into())
}

/// Where there is no earlier state to compare with, it must at least stay up and answer.
async fn confirm_it_lives(cx: Context<'_>) -> Result<(), Abort> {
    let node = cx.node;
    let settled = examine::settle(cx).await?.map_err(|cause| node.broken("watch the service", cause))?;
    let trouble = match cx.testbed.controller().filter(|_| !node.is_agent()) {
        _ if settled.outcome != Settling::Settled || !settled.is_active => Some("it does not stay up".into()),
        Some(controller) => controller.at(node).why_not_serving().await?.map(|why| format!("it does not serve: {why}")),
        None => match ask::version(cx).await? {
            Answer::Silent(why) => Some(why),
            answer => answer.is_failure().then(|| "it answers with an error".into()),
        },
    };
    let Some(observed) = trouble else {
        cx.record([Verdict::passed("it runs")]);
        return Ok(());
    };
    let facts = node.survey(Scope::All).await?;
    let last_words = [facts.agent_log, facts.journal].into_iter().flatten().flat_map(|log| tail(&log, 5));
    Err(Verdict::failed("state", "the service stays up and answers", observed).evidence(last_words).into())
}
