//! Faults, at once or timed to a phase of an upgrade.

use std::sync::PoisonError;
use std::time::Duration;

use super::context::{Context, Steps};
use super::self_update;
use crate::agent::{self, Definition};
use crate::backend::{Ability, Kind};
use crate::node::Node;
use crate::outcome::Abort;
use crate::platform::linux;
use crate::scenario::{Effect, Fault, Phase};
use crate::testbed::Controller;

/// For a command that waits for nothing.
const QUICK: Duration = Duration::from_secs(60);

pub(super) async fn inflict(cx: Context<'_>, fault: &Fault) -> Result<(), Abort> {
    let Context { node, .. } = cx;
    if fault.effect == Effect::CutDownload {
        return self_update::gate_download(cx, "cut", QUICK).await;
    }
    let agent = cx.cell.agent.clone();
    apply(&agent, &cx.testbed.given.group, node, &fault.effect, fault.at.is_some()).await?;
    if let Some((lasts, lift)) = fault.lasts.zip(fault.effect.lifted_by()) {
        let (group, node) = (cx.testbed.given.group.clone(), node.clone());
        cx.steps.lifts.lock().unwrap_or_else(PoisonError::into_inner).spawn(async move {
            tokio::time::sleep(lasts).await;
            apply(&agent, &group, &node, &lift, false).await
        });
    }
    Ok(())
}

/// Call before the upgrade is sent.
pub(super) async fn arm(cx: Context<'_>, faults: &[Fault]) -> Result<(), Abort> {
    for phase in faults.iter().filter_map(|fault| fault.at) {
        gate(cx, phase, Gate::Arm, QUICK).await?;
    }
    Ok(())
}

/// Call when a power cut has kept the installer from going on.
pub(super) async fn disarm(cx: Context<'_>, faults: &[Fault]) -> Result<(), Abort> {
    for phase in faults.iter().filter_map(|fault| fault.at) {
        gate(cx, phase, Gate::Resume, QUICK).await?;
    }
    Ok(())
}

/// What is done to hold an installer inside a phase.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Gate {
    Arm,
    /// Waits for the phase.
    Pause,
    Resume,
}

async fn gate(cx: Context<'_>, phase: Phase, action: Gate, limit: Duration) -> Result<(), Abort> {
    if phase == Phase::Download {
        return self_update::gate_download(cx, action.into(), limit).await;
    }
    let command = linux::fault([action.into(), phase.name()]).timeout(limit);
    cx.node.must(&format!("land a fault in the phase {}", phase.name()), &command).await.map(drop)
}

/// The installer is frozen inside the phase while its faults are applied, which is the proof that
/// they landed there. Returns true, with the installer still frozen, when the power is to be cut.
pub(super) async fn inflict_at_phases(cx: Context<'_>, faults: &[Fault], limit: Duration) -> Result<bool, Abort> {
    let Context { node, .. } = cx;
    for phase in [Phase::Download, Phase::Unpack, Phase::Configure] {
        let due: Vec<_> = faults.iter().filter(|fault| fault.at == Some(phase)).collect();
        if due.is_empty() {
            continue;
        }
        gate(cx, phase, Gate::Pause, limit).await?;
        let (cuts, others): (Vec<_>, Vec<_>) = due.into_iter().partition(|fault| fault.effect == Effect::CutPower);
        for fault in others {
            inflict(cx, fault).await?;
        }
        if !cuts.is_empty() {
            if phase == Phase::Unpack && faults.iter().any(|fault| fault.at == Some(Phase::Configure)) {
                return Err(node.broken("land a timed fault", "the power is cut before its phase"));
            }
            return Ok(true);
        }
        gate(cx, phase, Gate::Resume, QUICK).await?;
    }
    Ok(false)
}

/// Reports a fault that could not lift itself.
pub(super) fn check_lifts(steps: &Steps<'_>) -> Result<(), Abort> {
    let mut lifts = steps.lifts.lock().unwrap_or_else(PoisonError::into_inner);
    while let Some(lifted) = lifts.try_join_next() {
        lifted.map_err(|cause| anyhow::Error::new(cause).context("cannot lift a fault"))??;
    }
    Ok(())
}

async fn apply(
    agent: &Definition,
    group: &str,
    node: &Node,
    effect: &Effect,
    installer_is_frozen: bool,
) -> Result<(), Abort> {
    node.note(&format!("fault on {}: {effect}", node.plan.name))?;
    let action = match effect {
        Effect::CutLink | Effect::RestoreLink => {
            let up = *effect == Effect::RestoreLink;
            // A cut may have lifted itself by the time that a step restores the link, or the other way round.
            let mut is_cut = node.link_is_cut.lock().await;
            if std::mem::replace(&mut *is_cut, !up) != up {
                return Ok(());
            }
            node.relays.iter().try_for_each(|relay| relay.set_link(up))?;
            // Planning allows this fault only where the relay or the backend carries the link.
            if node.plan.backend.can(Ability::CutLink) {
                node.backend.set_link(group, &node.plan.name, up).await?;
            }
            if node.plan.backend == Kind::Docker {
                node.history().lose_ipv6();
            }
            return Ok(());
        }
        Effect::CutPower | Effect::CutDownload => unreachable!("its callers see to \"{effect}\""),
        Effect::Refuse(_) | Effect::Unrefuse => {
            let script = agent.channel.as_ref().and_then(|channel| channel.refuse.as_ref());
            let command =
                agent::command(script.expect("planning refuses this fault otherwise").trim_end(), &node.plan.id);
            let file = if let Effect::Refuse(file) = effect { Some(file.as_str()) } else { None };
            return node
                .must(&effect.to_string(), &command.arguments(file).timeout(Controller::TO_START))
                .await
                .map(drop);
        }
        Effect::KillPackageManager => vec!["kill_installer"],
        Effect::HoldLock => vec!["hold_lock"],
        Effect::ReleaseLock => vec!["release_lock"],
        Effect::Fill { folder: Some(folder), free } => vec!["fill", folder, free],
        Effect::Fill { folder: None, free } => vec!["fill_packages", free],
        Effect::Unfill => vec!["unfill"],
        // The service may be waiting for the frozen installer, so the stop is only begun.
        Effect::Stop(service) if installer_is_frozen => vec!["stop_service", "--no-block", service],
        Effect::Stop(service) => vec!["stop_service", service],
        Effect::Start(service) => vec!["start_service", service],
    };
    node.must(&effect.to_string(), &linux::about(&node.subject(), linux::fault(action))).await.map(drop)
}
