//! The step `packages`: what the package manager does to an agent that is already there.

use super::Flow;
use crate::agent::Via;
use crate::plan::{Action, Manner, Step};
use crate::scenario::{CheckId, PackageChange, Reboot};
use crate::yaml::{InputError, Place};

pub(super) fn change(
    flow: &mut Flow<'_>,
    change: PackageChange,
    nodes: &[usize],
    place: &Place,
) -> Result<(), InputError> {
    for (number, machine) in flow.machines(nodes).into_iter().enumerate() {
        let (plan, progress) = (&flow.members[machine].plan, flow.progress[machine].clone());
        let installed = progress.installed.ok_or_else(|| {
            place.error(format!("`{}` has no agent here", plan.name)).help("give it a `version`, or install one first")
        })?;
        let previous = || {
            let missing = || place.error(format!("no upgrade of `{}` comes before this step", plan.name));
            progress.previous.clone().ok_or_else(missing)
        };
        super::upgrade::refuse_after_new_system(flow, machine, place)?;
        if plan.installs_itself() && matches!(change, PackageChange::Remove | PackageChange::Purge) {
            return Err(place.error("this agent has no packages to remove").help("run its own uninstaller with `run`"));
        }
        // An agent that installs itself is repaired by the same update again.
        let again = progress.via.clone().filter(|_| plan.installs_itself() && change == PackageChange::Recover);
        let (via, sender) = again.unwrap_or((Via::shell(place), None));
        let upgrade =
            |to, manner| Action::Upgrade { to, via: Box::new(via), manner, deferred: Vec::new(), sender, system: None };
        let (name, action) = match change {
            PackageChange::Reinstall => {
                (format!("reinstall {}", installed.version), upgrade(installed, Manner::Reinstall))
            }
            PackageChange::Recover => previous().map(|_| ("recover".into(), upgrade(installed, Manner::Recover)))?,
            PackageChange::RollBack => {
                (format!("roll back to {}", previous()?.version), upgrade(previous()?, Manner::RollBack))
            }
            PackageChange::Remove => ("remove".into(), Action::Remove { purges: false }),
            PackageChange::Purge => ("purge".into(), Action::Remove { purges: true }),
        };
        for node in plan.with_twin(machine) {
            flow.progress[node].installed = action.release().cloned();
            flow.progress[node].previous.take_if(|_| change != PackageChange::Recover);
        }
        flow.push((name, action), vec![machine], place).with_previous = number > 0;
    }
    Ok(())
}

/// A deferred check that nothing runs later would be a check that is switched off in silence.
pub(super) fn refuse_unjudged_deferrals(steps: &[Step]) -> Result<(), InputError> {
    for (index, step) in steps.iter().enumerate() {
        let Action::Upgrade { deferred, .. } = &step.action else { continue };
        let is_judged = |node: &usize, id: &CheckId| {
            let mut later = steps[index + 1..].iter().filter(|later| later.nodes.contains(node));
            let verdict = later.find_map(|later| match &later.action {
                // Any other takes a new baseline.
                Action::Upgrade { manner, .. } => Some(matches!(manner, Manner::Recover | Manner::RollBack)),
                Action::RestartService | Action::RestartNode | Action::Reboot(Reboot::Always) => {
                    CheckId::without_installer().contains(id).then_some(true)
                }
                Action::Check(ids) => (ids.contains(id) && CheckId::without_installer().contains(id)).then_some(true),
                _ => None,
            });
            verdict == Some(true)
        };
        if let Some(id) = deferred.iter().find(|id| !step.nodes.iter().all(|node| is_judged(node, id))) {
            return Err(step
                .place
                .error(format!("`{id}` is deferred, and no later step runs it"))
                .help("add `packages: recover` or `restart: service` after the upgrade"));
        }
    }
    Ok(())
}
