//! One hop: baseline, offer, one trigger, and the checks. Nothing here retries, and only a step that asks for it repairs.

use futures_util::future::join_all;

use super::context::Context;
use super::{examine, installer, self_update, sender, serve};
use crate::agent::{Route, Via, upgrade_variables};
use crate::check::{Job, Trigger};
use crate::event::Stage;
use crate::node::Installed;
use crate::outcome::{Abort, Aftermath};
use crate::packages::{Offer, Release};
use crate::plan::Manner;
use crate::platform::Installation;
use crate::results::{Hop, Verdict};
use crate::scenario::CheckId;
use crate::testbed::settings;

/// `from` is the node on which the via runs, if that is another one.
pub(super) async fn upgrade(
    cx: Context<'_>,
    to: &Release,
    via: &Via,
    manner: Manner,
    from: Option<usize>,
) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    let (artifacts, system) = (testbed.given.artifacts, cx.step.action.new_system());
    let offer =
        if system.is_some() { artifacts.with_new_system(node.index, to) } else { artifacts.offer(node.index, to) };
    let prepare = || {
        let mut installation = settings::installation(testbed, node, offer)?;
        installation.arguments.extend(match manner {
            Manner::Reinstall => Some("reinstall".into()),
            Manner::Recover => Some("recover".into()),
            Manner::Upgrade | Manner::RollBack => system.map(|_| "system".into()),
        });
        let hop =
            Hop { from: node.installed()?.name.to_string(), to: to.version.to_string(), via: via.name.value.clone() };
        let variables =
            upgrade_variables(&node.plan.id, &cx.names(), [&hop.from, offer.version.as_str()], &installation);
        let route = node.plan.agent.route(via, &variables)?;
        Ok::<_, Abort>(Change { offer, target: Installed::new(to, offer), manner, installation, route, hop })
    };
    let change = prepare().inspect_err(|_| cx.progress.sending.leave())?;
    let own_part = async {
        let end = carry_out(cx, &change).await;
        cx.progress.sending.leave();
        end
    };
    match (&change.route, from.filter(|_| node.index == cx.step.nodes[0])) {
        (Route::Elsewhere { argv, files, .. }, Some(from)) => {
            let send = sender::send(cx.on(&testbed.nodes[from]), argv, files, installer::deadline(cx, &change.route));
            let (sent, end) = tokio::join!(send, own_part);
            sent.and(end)
        }
        _ => own_part.await,
    }
}

struct Change<'a> {
    offer: &'a Offer,
    target: Installed,
    manner: Manner,
    installation: Installation,
    route: Route,
    hop: Hop,
}

async fn carry_out(cx: Context<'_>, change: &Change<'_>) -> Result<(), Abort> {
    let (Context { testbed, node, .. }, Change { offer, target, manner, hop, .. }) = (cx, change);
    cx.enter(Stage::Baseline);
    // An agent that installs itself may act on a new release as soon as that is published.
    if !node.plan.installs_itself() {
        let _core = testbed.core().await;
        serve::release(cx, offer).await?;
    }
    let look = async |cx| match manner {
        Manner::Upgrade | Manner::Reinstall => examine::take_baseline(cx).await,
        Manner::RollBack | Manner::Recover => examine::keep_baseline(cx, *manner == Manner::RollBack).await,
    };
    // The agents first: one may share the controller's machine, and so its marks.
    join_all(examine::served(cx).into_iter().map(&look)).await.into_iter().collect::<Result<(), _>>()?;
    look(cx).await?;

    cx.enter(Stage::Installer);
    if node.plan.installs_itself() {
        serve::release(cx, offer).await?;
    }
    let (trigger, recorder) = installer::trigger(cx, &change.route, &change.installation, None).await?;
    if node.plan.installs_itself() {
        self_update::note_install(node).await?;
    }
    cx.enter(Stage::Checks);
    if let Trigger { job: Job::Elsewhere { succeeded: false }, has_begun: false, .. } = trigger {
        cx.record([Verdict::not_applicable("the via ended before it reached this node, which is checked as it was")]);
        return examine::after_change(cx, &CheckId::without_installer(), None, Some(hop)).await.map(drop);
    }
    let system = cx.step.action.new_system();
    for node in testbed.with_twin(node) {
        let mut history = node.history();
        let earlier = history.installed.replace(target.clone());
        history.upgraded_since_baseline =
            system.is_none() || earlier.is_none_or(|it| it.expected.pins != target.expected.pins);
        history.new_system = system.cloned();
    }
    // These are quick, and say what became of the hop. The other deferred checks would only wait for a broken agent.
    let of_installer = [CheckId::JobReturned, CheckId::ExitCode, CheckId::PackageDb, CheckId::InstalledVersion];
    let ids: Vec<_> = CheckId::all().filter(|id| of_installer.contains(id) || !cx.deferred().contains(id)).collect();
    let aftermath = examine::after_change(cx, &ids, Some(trigger), Some(hop)).await;
    recorder.finish(cx).await;
    match aftermath? {
        _ if !cx.deferred().is_empty() => Ok(()),
        Aftermath::NodeUnfit => Ok(()),
        _ => serve::wheels(cx).await,
    }
}
