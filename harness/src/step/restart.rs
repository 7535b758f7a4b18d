//! The restart that ends each set-up stage, where a snapshot is saved or picked up.

use super::context::Context;
use super::survey;
use crate::backend::docker::containers;
use crate::image::snapshot::save_snapshot;
use crate::node::Installed;
use crate::outcome::Abort;
use crate::plan::Action;
use crate::platform::linux;
use crate::results::Verdict;
use crate::testbed::settings;

/// If the node's snapshot stands in for the step, records what the step did then, and returns true.
pub(super) fn recall_from_snapshot(cx: Context<'_>) -> bool {
    let is_inside = {
        let stages = &cx.node.history().stages;
        stages.passed < stages.in_image
    };
    match &cx.step.action {
        _ if !is_inside => return false,
        Action::Restart => return false,
        Action::Install { release, .. } => {
            let installed = Installed::new(release, cx.testbed.given.artifacts.offer(cx.node.index, release));
            cx.testbed.with_twin(cx.node).for_each(|node| node.history().installed = Some(installed.clone()));
        }
        Action::Probe(_) => cx.record([Verdict::passed("as expected, when its snapshot was made")]),
        _ => {}
    }
    true
}

pub(super) async fn restart(cx: Context<'_>) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    let (key, passed, in_image) = {
        let stages = &mut node.history().stages;
        stages.passed += 1;
        (stages.keys.get(stages.passed - 1).cloned(), stages.passed, stages.in_image)
    };
    if passed < in_image {
        return Ok(());
    }
    let roles = || testbed.with_twin(node).map(|node| node.role());
    if passed > in_image {
        let is_renewed = roles().all(|role| role.renew.is_some());
        let mut services: Vec<_> = roles().flat_map(|role| role.service.clone()).collect();
        if !is_renewed && survey::read_layout(cx).await?.is_some() {
            // A node from the snapshot has to read it anew, and so does this one.
            services = node.history().layout.take().unwrap_or_default().services;
        }
        let _core = testbed.core().await;
        let freeze = linux::freeze(&services, is_renewed, &testbed.in_memory(node));
        node.must("get ready for its restart", &linux::about(&node.subject(), freeze)).await?;
        if let Some(claim) = key.and_then(|key| cx.steps.claims.take(&key)) {
            save_snapshot(&testbed.resources.store.builds, claim, &node.handle).await?;
        }
        node.transport().hang_up().await;
        containers::restart(&testbed.resources.backends.docker, &node.handle).await?;
    }
    let is_anonymous = settings::is_anonymous(testbed, node);
    if !is_anonymous {
        testbed.join_controller().await?;
    }
    let _core = testbed.core().await;
    node.put(&settings::files(testbed, node, is_anonymous)?).await?;
    let scripts: Vec<_> =
        roles().flat_map(|role| role.renew.iter().chain(&role.configure)).map(String::as_str).collect();
    let logs: Vec<_> = roles().flat_map(|role| role.logs.clone()).collect();
    let thaw = node.own_command(&linux::thaw(&logs, &scripts)).env("NODE_ID", settings::id_of(testbed, node));
    node.must("restart", &thaw).await.map(drop)
}
