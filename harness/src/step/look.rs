//! Looks at the files, services, packages and log that an `expect` names.

use super::context::Context;
use crate::check::expect::{self, Tally, in_layer};
use crate::node::Node;
use crate::outcome::Abort;
use crate::platform::facts::{Scope, Subject};
use crate::results::Verdict;
use crate::scenario::Expect;

pub(super) async fn look_at_node(cx: Context<'_>, expect: &Expect, tally: &mut Tally) -> Result<(), Abort> {
    for (depth, layer) in expect.layers().enumerate() {
        look_at_layer(cx, layer, in_layer(tally, depth)).await?;
    }
    Ok(())
}

async fn look_at_layer(
    Context { testbed, node, .. }: Context<'_>,
    expect: &Expect,
    tally: &mut Tally,
) -> Result<(), Abort> {
    let mut errors = Vec::new();
    for file in &expect.file {
        let subject = Subject { config: vec![file.path.0.clone()], ..Subject::default() };
        let state = node.guest.survey(&subject, Scope::Path).await?.path;
        let read = if file.content.is_some() { node.guest.read_text(&file.path.0).await? } else { None };
        errors.extend(state.map(|found| expect::of_file(tally, file, found.first(), read.as_deref())).err());
    }
    if let Some(wanted) = &expect.reboot_due {
        expect::of_reboot(tally, wanted, &node.why_reboot().await?);
    }
    for service in &expect.service {
        let subject = Subject { service: service.name.clone(), ..Subject::default() };
        let state = node.guest.survey(&subject, Scope::Service).await?.service;
        errors.extend(state.map(|found| expect::of_service(tally, service, &found)).err());
    }
    if !expect.package.is_empty() {
        let subject = Subject { packages: expect.package.iter().map(|it| it.name.clone()).collect(), ..node.subject() };
        let packages = node.guest.survey(&subject, Scope::Packages).await?.packages;
        errors.extend(
            packages.map(|found| expect.package.iter().for_each(|it| expect::of_package(tally, it, &found))).err(),
        );
    }
    if let Some(matcher) = expect.log.as_ref().filter(|_| !tally.is_before) {
        let mut of_roles = Vec::new();
        for node in testbed.with_twin(node) {
            of_roles.push(logged(node).await?);
        }
        expect::of_log(tally, matcher, &of_roles.into_iter().collect());
    }
    tally.misses.extend(errors.into_iter().map(Verdict::error));
    Ok(())
}

/// All that the agent has logged since its baseline, or before any hop, since it started.
async fn logged(node: &Node) -> Result<Result<String, String>, Abort> {
    let subject = node.subject();
    if subject.service.is_empty() && subject.logs.is_empty() {
        return Ok(Err("the agent has neither a service nor a log file".into()));
    }
    let new = expect::logged(&node.survey(Scope::Logs).await?);
    let earlier = node.history().logged.clone().unwrap_or(Ok(String::new()));
    Ok(earlier.and_then(|earlier| Ok(earlier + &new?)))
}

/// Marks the logs without a new baseline. What they hold so far is kept, if some step is to look at it.
pub(super) async fn mark_logs_anew(Context { testbed, cell, node, .. }: Context<'_>) -> Result<(), Abort> {
    let is_wanted = cell.steps.iter().flat_map(|step| &step.expect).any(|expect| expect.looks_at_log());
    for node in testbed.with_twin(node).filter(|node| is_wanted && node.history().installed.is_some()) {
        let so_far = logged(node).await?;
        node.history().logged = Some(so_far);
    }
    testbed.mark_logs(node, &node.subject()).await
}
