//! One hop: baseline, offer, one trigger, and the checks. Nothing here retries, and only a step that asks for it repairs.

use futures_util::future::join_all;

use super::context::Context;
use super::{examine, installer, serve};
use crate::agent::{Via, upgrade_variables};
use crate::event::Stage;
use crate::node::Installed;
use crate::outcome::{Abort, Aftermath};
use crate::packages::Release;
use crate::plan::Manner;
use crate::results::Hop;
use crate::scenario::CheckId;
use crate::testbed::settings;

pub(super) async fn upgrade(cx: Context<'_>, to: &Release, via: &Via, manner: Manner) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    cx.enter(Stage::Baseline);
    let (from, offer) = (node.installed()?.name, testbed.given.artifacts.offer(node.index, to));
    let core = testbed.core().await;
    serve::packages(cx, offer).await?;
    drop(core);
    let (target, mut installation) = (Installed::new(to, offer), settings::installation(testbed, node, offer)?);
    installation.arguments.extend(match manner {
        Manner::Reinstall => Some("reinstall".into()),
        Manner::Recover => Some("recover".into()),
        Manner::Upgrade | Manner::RollBack => None,
    });
    let look = async |cx| match manner {
        Manner::Upgrade | Manner::Reinstall => examine::take_baseline(cx).await,
        Manner::RollBack | Manner::Recover => examine::keep_baseline(cx, manner == Manner::RollBack).await,
    };
    // The agents first: one may share the controller's machine, and so its marks.
    join_all(examine::served(cx).into_iter().map(&look)).await.into_iter().collect::<Result<(), _>>()?;
    look(cx).await?;

    cx.enter(Stage::Installer);
    let hop = Hop { from: from.to_string(), to: to.version.to_string(), via: via.name.value.clone() };
    let variables = upgrade_variables(&node.plan.id, &hop.from, target.expected.version.as_str(), &installation);
    let trigger = installer::trigger(cx, &node.plan.agent.route(via, &variables)?, &installation, None).await?;
    for node in testbed.with_twin(node) {
        let mut history = node.history();
        (history.installed, history.upgraded_since_baseline) = (Some(target.clone()), true);
    }

    cx.enter(Stage::Checks);
    // These are quick, and say what became of the hop. The other deferred checks would only wait for a broken agent.
    let of_installer = [CheckId::JobReturned, CheckId::ExitCode, CheckId::PackageDb, CheckId::InstalledVersion];
    let ids: Vec<_> = CheckId::all().filter(|id| of_installer.contains(id) || !cx.deferred().contains(id)).collect();
    match examine::after_change(cx, &ids, Some(trigger), Some(&hop)).await? {
        _ if !cx.deferred().is_empty() => Ok(()),
        Aftermath::NodeUnfit => Ok(()),
        _ => serve::wheels(cx).await,
    }
}
