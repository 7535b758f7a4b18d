//! Runs a definition's programs on a tree, for the step `apply` and the check `tree`.

use std::ffi::OsStr;
use std::time::Duration;

use serde_json::{Value, json};

use super::context::Context;
use crate::agent;
use crate::agent::apply::{Applier, Report};
use crate::command::{Command, Exit};
use crate::outcome::Abort;
use crate::plan::{Action, Application};
use crate::platform::facts::Scope;
use crate::platform::linux;
use crate::results::Applied;
use crate::transport::Upload;

const DEADLINE: Duration = Duration::from_secs(1800);
/// For the definition's program to report that the deadline has passed.
const GRACE: Duration = Duration::from_secs(30);

pub(super) fn applier(cx: Context<'_>) -> &Applier {
    cx.cell.agent.apply.as_ref().expect("planning refuses `apply` for an agent without it")
}

pub(super) async fn copy_files(cx: Context<'_>, application: &Application) -> Result<(), Abort> {
    for delivery in application.deliveries() {
        let files = cx.testbed.resources.trees.merged(&delivery.roots);
        let make_way = linux::make_way_for_tree(&delivery.to, files.keys().copied());
        cx.node.must("remove what the tree no longer has", &make_way).await?;
        let uploads = files
            .iter()
            .map(|(path, file)| Upload::bytes(Upload::below(&delivery.to, path), file.content.clone()).mode(file.mode));
        cx.node.put(&uploads.collect::<Vec<_>>()).await?;
    }
    Ok(())
}

/// The `timeout` of another kind of step is not meant for a tree.
fn deadline(cx: Context<'_>) -> Duration {
    cx.step.timeout.filter(|_| matches!(cx.step.action, Action::Apply(_))).unwrap_or(DEADLINE * cx.node.slowdown())
}

pub(super) fn request(cx: Context<'_>, application: &Application, again: bool) -> Value {
    json!({
        "target": cx.node.plan.id,
        "masterless": application.masterless,
        "tree": application.tree.to,
        "pillar": application.pillar.as_ref().map(|pillar| &pillar.to),
        "states": application.states,
        "options": application.options,
        "again": again,
        "timeout": deadline(cx).as_secs(),
        "patience": cx.cell.timeouts.answer.as_secs(),
        "pace": cx.node.slowdown(),
    })
}

/// A state may leave a process behind, so this does not share a session.
pub(super) fn command(cx: Context<'_>, script: &str, request: &Value) -> Command {
    let command = agent::command(script, &cx.node.plan.id).stdin(request.to_string()).timeout(deadline(cx) + GRACE);
    Command { is_probe: false, ..command }
}

pub(super) async fn apply_once(cx: Context<'_>, application: &Application, again: bool) -> Result<Report, Abort> {
    let (Context { testbed, step, node, .. }, applier) = (cx, applier(cx));
    let (host, script) = match &applier.on_controller {
        _ if application.masterless => (node, &applier.masterless),
        Some(_) => (testbed.channel().node, &applier.on_controller),
        None => (node, &applier.on_node),
    };
    let script = script.as_ref().expect("planning refuses a way to apply that the definition lacks");
    let output = {
        // A state may wait for another node, so all of them apply at once, however few cores the host has.
        let _core = cx.shared_core().await;
        host.run(&command(cx, script, &request(cx, application, again))).await?
    };
    let mut report = match output.exit {
        Exit::TimedOut => Report::timed_out(deadline(cx)),
        _ => Report::parse(&output)
            .map_err(|cause| host.broken(&format!("apply the tree to {}", node.plan.name), cause))?,
    };
    if report.timed_out {
        node.rule_out_starvation(&step.name).await?;
    }
    name_as_the_user_does(cx, application, report.files());
    Ok(report)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Round {
    First,
    /// The one that tests idempotence.
    Second,
    Dry,
}

/// Under `provision` an earlier run installed the node, so its package says which version it has.
pub(super) async fn version(cx: Context<'_>) -> Result<Option<String>, Abort> {
    if let Some(installed) = &cx.node.history().installed {
        return Ok(Some(installed.expected.version.to_string()));
    }
    let (subject, packages) = (cx.node.subject(), cx.node.survey(Scope::Packages).await?.packages.unwrap_or_default());
    Ok(packages.into_iter().find(|it| subject.packages.first() == Some(&it.name)).map(|it| it.version.to_string()))
}

pub(super) fn note_application(cx: Context<'_>, version: Option<&str>, report: &Report, round: Round) {
    let applied = Applied {
        node: cx.node.plan.name.clone(),
        step: cx.step.name.clone(),
        round: if round == Round::Second { 2 } else { 1 },
        version: version.map(Into::into),
        dry_run: round == Round::Dry,
        catalog: report.catalog,
        exit: report.exit.map(|exit| exit.code),
        states: report.states.clone(),
    };
    cx.steps.findings.lock().applied.push(applied);
}

/// Turns paths on the node into those of the user's own files.
pub(super) fn name_as_the_user_does<'a>(
    cx: Context<'_>,
    application: &Application,
    paths: impl Iterator<Item = &'a mut String>,
) {
    let trees: Vec<_> = application
        .deliveries()
        .map(|delivery| (format!("{}/", delivery.to), cx.testbed.resources.trees.merged(&delivery.roots)))
        .collect();
    for path in paths {
        if let Some(file) = trees.iter().find_map(|(folder, files)| files.get(OsStr::new(path.strip_prefix(folder)?))) {
            path.clone_from(&file.origin);
        }
    }
}
