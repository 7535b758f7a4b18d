//! The step that installs other software than the agent.

use super::context::Context;
use super::{installer, serve};
use crate::agent::upgrade_variables;
use crate::check::{self, exit_code};
use crate::outcome::{Abort, Aftermath};
use crate::plan::Software;
use crate::platform::facts::{Scope, Subject};
use crate::results::Verdict;
use crate::scenario::CheckId;

pub(super) async fn install(cx: Context<'_>, software: &Software) -> Result<(), Abort> {
    let (Context { testbed, node, .. }, Software { package, release, via, codes, .. }) = (cx, software);
    let offer = testbed.given.artifacts.software(node.index, software);
    serve::packages(cx, offer).await?;
    let subject = Subject {
        packages: vec![package.clone()],
        config: Vec::new(),
        identity: Vec::new(),
        renumbering: None,
        ..node.subject()
    };
    testbed.mark_logs(node, &subject).await?;
    let installation = node.installation(offer, software.arguments.clone());
    let route = node
        .plan
        .agent
        .route(via, &upgrade_variables(&node.plan.id, &cx.names(), ["", release.version.as_str()], &installation))?;
    let (trigger, _) = installer::trigger(cx, &route, &installation, Some(codes)).await?;
    let facts = node.guest.survey(&subject, Scope::All).await?;
    node.history().note_survey(&facts, Some(codes));
    let database = check::database(&facts);
    if database.as_ref().is_ok_and(Verdict::is_red) {
        cx.leaves(Aftermath::NodeUnfit);
    }
    cx.record_unless_off(CheckId::ExitCode, exit_code::of_software(&trigger, &facts, codes));
    cx.record_unless_off(CheckId::PackageDb, database);
    Ok(())
}
