//! Looks at the tree that was applied to a node, before a hop and after it.

use std::sync::Arc;

use super::application::{self, Round, applier, apply_once, copy_files, name_as_the_user_does, note_application};
use super::context::Context;
use crate::agent;
use crate::agent::inspection::Inspection;
use crate::check::Observation;
use crate::check::tree::{self, TreeView};
use crate::command::Command;
use crate::outcome::Abort;
use crate::plan::Application;
use crate::platform::facts::Probe;
use crate::scenario::CheckId;

/// The node gets a copy of the files below this folder, since it may otherwise never see them.
const COPY: &str = "/var/lib/harness/inspected";

type View = Option<Probe<Arc<TreeView>>>;

pub(super) async fn before(cx: Context<'_>) -> Result<View, Abort> {
    let applied = cx.node.history().tree.clone().filter(|_| !cx.cell.checks.off.contains(&CheckId::Tree));
    let Some((application, report)) = applied.filter(|_| applier(cx).inspect.is_some()) else { return Ok(None) };
    let inspection = inspect(cx, &application).await?;
    Ok(Some(inspection.map(|inspection| Arc::new(TreeView { inspection, applied: Some(report) }))))
}

/// After a hop, the tree of the key `tree` is also applied for real.
pub(super) async fn after(cx: Context<'_>, seen: &Observation, is_hop: bool) -> Result<View, Abort> {
    let can_compare =
        seen.before.as_ref().is_some_and(|it| matches!(it.tree, Some(Ok(_)))) && tree::blocker(seen).is_none();
    let Some((application, _)) = cx.node.history().tree.clone().filter(|_| can_compare) else { return Ok(None) };
    let inspection = match inspect(cx, &application).await? {
        Ok(inspection) => inspection,
        Err(cause) => return Ok(Some(Err(cause))),
    };
    let version = Some(seen.expected.version.as_str());
    if !(is_hop && application.is_under_test) {
        note_application(cx, version, &inspection.dry_run, Round::Dry);
        return Ok(Some(Ok(Arc::new(TreeView { inspection, applied: None }))));
    }
    let report = apply_once(cx, &application, false).await?;
    note_application(cx, version, &report, Round::First);
    cx.node.history().tree = Some((application, report.clone()));
    Ok(Some(Ok(Arc::new(TreeView { inspection, applied: Some(report) }))))
}

async fn inspect(cx: Context<'_>, application: &Application) -> Result<Probe<Inspection>, Abort> {
    let (copy, script) = (application.moved_below(COPY), applier(cx).inspect.as_deref().unwrap_or_default());
    let mut request = application::request(cx, &copy, false);
    request["controller_uses"] = controller_uses(cx).await?;
    // The copy has the pillar of every node.
    cx.node.must("make a folder for the tree", &Command::argv(["install", "-d", "-m", "700", COPY])).await?;
    copy_files(cx, &copy).await?;
    let output = {
        let _core = cx.shared_core().await;
        cx.node.run(&Command { is_private: true, ..application::command(cx, script, &request).large() }).await
    };
    cx.node.must("remove the copy of the tree", &Command::argv(["rm", "-rf", COPY])).await?;
    let mut inspection = Inspection::parse(&output?).map_err(|cause| format!("cannot inspect the tree: {cause}"));
    name_as_the_user_does(cx, &copy, inspection.iter_mut().flat_map(Inspection::files));
    Ok(inspection)
}

async fn controller_uses(cx: Context<'_>) -> Result<serde_json::Value, Abort> {
    let Some((script, controller)) = applier(cx).controller_uses.as_ref().zip(cx.testbed.controller()) else {
        return Ok(serde_json::json!([]));
    };
    let operation = "list what its configuration uses";
    let listed = controller.node.must(operation, &agent::command(script, &cx.node.plan.id)).await?;
    serde_json::from_str(&listed).map_err(|cause| controller.node.broken(operation, cause))
}
