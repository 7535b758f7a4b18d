//! The step `apply`: a tree's files to where they are read, and its application on a node.

use futures_util::future::try_join_all;

use super::application::{Round, applier, apply_once, copy_files, note_application, version};
use super::context::Context;
use super::look;
use super::{ask, examine};
use crate::agent;
use crate::agent::apply::Report;
use crate::agent::channel::Delivery;
use crate::check::{self, Answer, loader};
use crate::command::tail;
use crate::outcome::{Abort, Aftermath};
use crate::plan::{Action, Application};
use crate::platform::facts::Scope;
use crate::results::{Catalog, Status, Verdict};
use crate::scenario::CheckId;

pub(super) async fn deliver(cx: Context<'_>, application: &Application) -> Result<(), Abort> {
    let Context { node, .. } = cx;
    copy_files(cx, application).await?;
    if let Some(script) = applier(cx).synced.as_ref().filter(|_| !application.masterless) {
        node.must("have the controller read the tree anew", &agent::command(script, &node.plan.id)).await?;
    }
    Ok(())
}

pub(super) async fn apply(cx: Context<'_>, application: &Application) -> Result<(), Abort> {
    let (report, expect) = (apply_once(cx, application, false).await?, cx.step.expect.clone().unwrap_or_default());
    let (version, mut is_sound) = (version(cx).await?, true);
    note_application(cx, version.as_deref(), &report, Round::First);
    cx.node.history().note_tree(application, &report);
    let dated = |joint: &str, text: String| match &version {
        Some(version) => format!("on {version}{joint} {text}"),
        None => text,
    };
    let mut record = |misses: Vec<Verdict>| {
        let is_met = misses.is_empty();
        is_sound &= is_met;
        let on_version = |miss: Verdict| Verdict { expected: miss.expected.map(|it| dated(",", it)), ..miss };
        cx.record(misses.into_iter().map(on_version));
        is_met
    };
    let has_applied = record(check::apply::failures(&report))
        && record(Vec::from_iter(await_restarts(cx, application, &report).await?));
    if report.errors.is_empty() {
        record(check::apply::of_run(&report, &expect));
    }
    if has_applied {
        record(expect.changes.iter().flat_map(|wanted| check::apply::unexpected_changes(&report, wanted)).collect());
        let mut tally = check::expect::Tally::default();
        look::look_at_node(cx, &expect, &mut tally).await?;
        record(tally.misses);
        if application.idempotent {
            let second = apply_once(cx, application, true).await?;
            note_application(cx, version.as_deref(), &second, Round::Second);
            record(check::apply::not_idempotent(&second));
        }
    } else if !application.is_under_test || report.timed_out {
        // What is left after a failure is unknown, so later steps would mean nothing. The check `tree` can still compare.
        cx.leaves(Aftermath::Unmet);
    }
    if is_sound {
        let again = if application.idempotent { "; none the second time" } else { "" };
        cx.record([Verdict::passed(dated(":", check::apply::summary(&report) + again))
            .evidence(check::apply::warnings(&report))]);
    }
    if let Some(audit) = ask::audit(cx).await? {
        let verdict = loader::with_audit(Verdict::passed("what the tree ships loads"), &audit);
        // A step that expects the agent to fall back has put the controller out of reach on purpose.
        let is_cut_off = expect.catalog.as_ref().is_some_and(|catalog| catalog.value == Catalog::Fallback);
        let verdict = verdict.unwrap_or_else(if is_cut_off { Verdict::not_applicable } else { Verdict::error });
        // After a failed application, a probe that cannot run says nothing new.
        if has_applied || verdict.status != Status::Error {
            cx.record_check(cx.result(CheckId::Loader, verdict));
        }
    }
    do_as_a_restart_would(cx, application).await
}

/// Otherwise the check `tree` would blame the upgrade for what any restart changes.
async fn do_as_a_restart_would(cx: Context<'_>, application: &Application) -> Result<(), Abort> {
    let next = cx.cell.steps[cx.progress.index + 1..].iter().find(|step| match step.action {
        Action::Apply(_) => step.nodes.contains(&cx.node.index),
        _ => matches!(step.action, Action::Upgrade { .. }),
    });
    let is_due = !application.masterless && next.is_some_and(|step| matches!(step.action, Action::Upgrade { .. }));
    if let Some(call) =
        applier(cx).before_hop.as_ref().filter(|_| is_due && !cx.cell.checks.off.contains(&CheckId::Tree))
    {
        // An agent that does not answer is reported by the hop's baseline.
        cx.testbed.channel().call(cx.node, call, cx.cell.timeouts.answer, Delivery::UntilAnswered).await?;
    }
    Ok(())
}

/// A tree may manage the agent and its controller, and restart them once its run is over. Returns
/// what is wrong if they do not come back.
async fn await_restarts(cx: Context<'_>, application: &Application, report: &Report) -> Result<Option<Verdict>, Abort> {
    let reached_controller = !application.masterless && report.catalog.is_none_or(|catalog| catalog == Catalog::Fresh);
    if !reached_controller || report.states.iter().all(|state| !state.changed) {
        return Ok(None);
    }
    if cx.node.plan.twin.is_some() {
        try_join_all([cx, cx.on(cx.testbed.channel().node)].map(examine::settle)).await?;
        if let Some(verdict) = unless_serving(cx, "the controller serves after its tree is applied").await? {
            return Ok(Some(verdict));
        }
    }
    Ok(match ask::version(cx).await? {
        Answer::Silent(why) => Some(Verdict::failed("no-answer", "the agent answers after the tree is applied", why)),
        _ => None,
    })
}

/// A tree that manages the controller may have arranged a restart for later than the settling time.
pub(super) async fn confirm_controller(cx: Context<'_>) -> Result<(), Abort> {
    let settled = examine::settle(cx).await?;
    let unserved = unless_serving(cx, "the controller still serves at the end of the cell").await?;
    cx.record([unserved.unwrap_or_else(|| settled.map_or_else(Verdict::error, |_| Verdict::passed("it serves")))]);
    Ok(())
}

async fn unless_serving(cx: Context<'_>, expected: &str) -> Result<Option<Verdict>, Abort> {
    let controller = cx.testbed.channel();
    let Some(observed) = controller.why_not_serving().await? else { return Ok(None) };
    let journal = controller.node.survey(Scope::All).await?.journal.unwrap_or_default();
    Ok(Some(Verdict::failed("not-serving", expected, observed).evidence(tail(&journal, 8))))
}
