//! The step `apply`: a tree's files to where they are read, and its application on a node.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;

use super::context::Context;
use super::{ask, examine, probe};
use crate::agent;
use crate::agent::apply::{Applier, Report};
use crate::check::{self, Answer, loader};
use crate::command::{Command, Exit, tail};
use crate::outcome::{Abort, Aftermath};
use crate::plan::Application;
use crate::platform::facts::Scope;
use crate::platform::linux;
use crate::results::{Applied, Catalog, Status, Verdict};
use crate::scenario::CheckId;
use crate::transport::Upload;

const DEADLINE: Duration = Duration::from_secs(1800);
/// For the definition's program to report that the deadline has passed.
const GRACE: Duration = Duration::from_secs(30);

fn applier(cx: Context<'_>) -> &Applier {
    cx.cell.agent.apply.as_ref().expect("planning refuses `apply` for an agent without it")
}

pub(super) async fn deliver(cx: Context<'_>, application: &Application) -> Result<(), Abort> {
    let Context { node, .. } = cx;
    for delivery in application.deliveries() {
        let files = cx.testbed.resources.trees.merged(&delivery.roots);
        node.must("remove what the tree no longer has", &linux::make_way_for_tree(&delivery.to, files.keys().copied()))
            .await?;
        let uploads = files
            .iter()
            .map(|(path, file)| Upload::bytes(Upload::below(&delivery.to, path), file.content.clone()).mode(file.mode));
        node.put(&uploads.collect::<Vec<_>>()).await?;
    }
    if let Some(script) = applier(cx).synced.as_ref().filter(|_| !application.masterless) {
        node.must("have the controller read the tree anew", &agent::command(script, &node.plan.id)).await?;
    }
    Ok(())
}

pub(super) async fn apply(cx: Context<'_>, application: &Application) -> Result<(), Abort> {
    let (report, expect) = (apply_once(cx, application, false).await?, cx.step.expect.clone().unwrap_or_default());
    let mut is_sound = true;
    let mut record = |misses: Vec<Verdict>| {
        let is_met = misses.is_empty();
        is_sound &= is_met;
        cx.record(misses);
        is_met
    };
    let has_applied = record(check::apply::failures(&report))
        && record(Vec::from_iter(await_restarts(cx, application, &report).await?));
    if report.errors.is_empty() {
        record(check::apply::of_run(&report, &expect));
    }
    if has_applied {
        record(expect.changes.iter().flat_map(|wanted| check::apply::unexpected_changes(&report, wanted)).collect());
        record(probe::look_at_node(cx.node, &expect).await?);
        if application.idempotent {
            record(check::apply::not_idempotent(&apply_once(cx, application, true).await?));
        }
    } else {
        // What is left after a failure is unknown, so later steps would mean nothing.
        cx.leaves(Aftermath::Unmet);
    }
    if is_sound {
        let again = if application.idempotent { "; none the second time" } else { "" };
        cx.record([Verdict::passed(check::apply::summary(&report) + again).evidence(check::apply::warnings(&report))]);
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
    Ok(())
}

async fn apply_once(cx: Context<'_>, application: &Application, again: bool) -> Result<Report, Abort> {
    let Context { testbed, step, node, .. } = cx;
    let (applier, limit) = (applier(cx), step.timeout.unwrap_or(DEADLINE * node.slowdown()));
    let (host, script) = match &applier.on_controller {
        _ if application.masterless => (node, &applier.masterless),
        Some(_) => (testbed.channel().node, &applier.on_controller),
        None => (node, &applier.on_node),
    };
    let request = json!({
        "target": node.plan.id,
        "masterless": application.masterless,
        "tree": application.tree.to,
        "pillar": application.pillar.as_ref().map(|pillar| &pillar.to),
        "states": application.states,
        "options": application.options,
        "again": again,
        "timeout": limit.as_secs(),
        "patience": cx.cell.timeouts.answer.as_secs(),
        "pace": node.slowdown(),
    });
    let script = script.as_ref().expect("planning refuses a way to apply that the definition lacks");
    // A state may leave a process behind, so this does not share a session.
    let command = Command {
        is_probe: false,
        ..agent::command(script, &node.plan.id).stdin(request.to_string()).timeout(limit + GRACE)
    };
    let output = {
        // A state may wait for another node, so all of them apply at once, however few cores the host has.
        let _core = cx.shared_core().await;
        host.run(&command).await?
    };
    let mut report = match output.exit {
        Exit::TimedOut => Report::timed_out(limit),
        _ => Report::parse(&output)
            .map_err(|cause| host.broken(&format!("apply the tree to {}", node.plan.name), cause))?,
    };
    if report.timed_out {
        node.rule_out_starvation(&step.name).await?;
    }
    let files = report
        .states
        .iter_mut()
        .map(|state| &mut state.file)
        .chain(report.errors.iter_mut().chain(&mut report.warnings).map(|error| &mut error.file));
    name_as_the_user_does(cx, application, files.flatten());
    cx.steps.findings.lock().applied.push(Applied {
        node: node.plan.name.clone(),
        step: step.name.clone(),
        round: 1 + u32::from(again),
        catalog: report.catalog,
        exit: report.exit.map(|exit| exit.code),
        states: report.states.clone(),
    });
    Ok(report)
}

/// Turns paths on the node into those of the user's own files.
fn name_as_the_user_does<'a>(cx: Context<'_>, application: &Application, paths: impl Iterator<Item = &'a mut String>) {
    let trees: Vec<_> = application
        .deliveries()
        .map(|delivery| (format!("{}/", delivery.to), cx.testbed.resources.trees.merged(&delivery.roots)))
        .collect();
    for path in paths {
        if let Some(file) =
            trees.iter().find_map(|(folder, files)| files.get(std::ffi::OsStr::new(path.strip_prefix(folder)?)))
        {
            path.clone_from(&file.origin);
        }
    }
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
