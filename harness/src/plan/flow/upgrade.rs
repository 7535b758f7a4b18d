//! An upgrade of one node or a fleet: the controller, then the agents in batches.

use super::Flow;
use crate::agent::{Route, Via};
use crate::command::Os;
use crate::packages::Release;
use crate::plan::{Action, Manner};
use crate::platform::Platform;
use crate::scenario::Upgrade;
use crate::yaml::{InputError, Located, Place};

pub(super) fn upgrade(
    flow: &mut Flow<'_>,
    nodes: &[usize],
    upgrade: &Upgrade,
    place: &Place,
) -> Result<(), InputError> {
    let machines = flow.machines(nodes);
    let to = match upgrade.to.as_ref().filter(|to| to.scalar() != Some("next")) {
        Some(to) => flow.resolve(&to.decode()?, machines[0])?,
        None => next_hop(flow, &machines, place)?,
    };
    let (controller, agents): (Vec<usize>, Vec<usize>) = machines.iter().partition(|node| flow.is_controller(**node));

    let names_version = upgrade.to.as_ref().is_some_and(|to| to.scalar() != Some("next"));
    if flow.controller_apart().is_some() && !controller.is_empty() && !(agents.is_empty() && names_version) {
        let mistake = place.error(format!("the controller of {} has versions of its own", flow.scenario.agent.name));
        return Err(mistake.help("upgrade it in a step of its own, which names one"));
    }

    let is_last_hop = !names_version && flow.progress[machines[0]].hops_taken + 1 == flow.out.path.len();
    let next_platform = flow.next_platform.clone().filter(|_| is_last_hop);
    if next_platform.is_some() && upgrade.defer.is_some() {
        return Err(place.error("the checks of a new release of the system cannot be deferred"));
    }
    let mut batches = Vec::new();
    if !agents.is_empty() {
        let usual = || Via::named(place.holds(flow.scenario.agent.default_via().into()));
        let via = upgrade.via.clone().or(flow.via.clone()).unwrap_or_else(usual);
        if is_by_channel(flow, &via, &agents)? {
            flow.require_controller(&format!("the via {}", via.name.value), "use `via: shell`", place)?;
        }
        let size = upgrade.batch.map_or(agents.len(), |batch| batch.of(agents.len()));
        batches.extend(agents.chunks(size).map(|batch| (batch.to_vec(), via.clone())));
    }
    for &node in controller.iter().rev() {
        let via = upgrade.via.clone().filter(|_| agents.is_empty()).unwrap_or_else(|| Via::shell(place));
        if is_by_channel(flow, &via, &controller)? {
            let mistake = place.error("a controller is not upgraded through the agent's channel");
            return Err(mistake.help("use `via: shell`"));
        }
        // On the way down it goes last, so that no agent is ever ahead of it.
        let goes_down = flow.progress[node].installed.as_ref().is_some_and(|from| from.version > to.version);
        batches.insert(if goes_down { batches.len() } else { 0 }, (vec![node], via));
    }

    let count = batches.len();
    for (number, (batch, via)) in batches.into_iter().enumerate() {
        // A controller without an agent of its own keeps its system.
        let has_agent = !flow.is_controller(batch[0]) || flow.members[batch[0]].plan.twin.is_some();
        let (system, sender) = (next_platform.clone().filter(|_| has_agent), sender_of(flow, &via, &batch)?);
        for &machine in &batch {
            record_upgrade(flow, machine, &to, system.as_ref(), place)?;
            flow.progress[machine].via = Some((via.clone(), sender));
        }
        let deferred = upgrade.defer.clone().map(|list| list.0).unwrap_or_default();
        let target = system.as_ref().map_or(to.version.to_string(), |it| format!("{} with {}", it.name, to.version));
        let name = match count {
            1 => format!("upgrade to {target}"),
            _ => format!("upgrade {} to {target}", names(flow, &batch)),
        };
        let restart = system.as_ref().map(|it| (format!("restart into {}", it.name), Action::RestartNode));
        let (via, system) = (Box::new(via), system.map(|it| Box::new(it.value)));
        let action = Action::Upgrade { to: to.clone(), via, manner: Manner::Upgrade, deferred, sender, system };
        // A new release replaces the libraries of every process, so a reboot is always due.
        for step in [(name, action)].into_iter().chain(restart) {
            flow.push(step, batch.clone(), place).is_gate = number + 1 < count;
        }
    }
    Ok(())
}

fn names(flow: &Flow<'_>, nodes: &[usize]) -> String {
    nodes.iter().map(|node| flow.members[*node].plan.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// A via that only other systems have is no mistake, since a matrix pairs every platform with every via.
pub(super) fn is_by_channel(flow: &mut Flow<'_>, via: &Via, nodes: &[usize]) -> Result<bool, InputError> {
    let mut is_by_channel = false;
    for plan in nodes.iter().map(|node| &flow.members[*node].plan) {
        let elsewhere = || {
            [Os::Linux, Os::Windows, Os::MacOs]
                .into_iter()
                .filter_map(|os| flow.scenario.agent.on(os))
                .any(|agent| agent.check_via(via).is_ok())
        };
        match plan.agent.check_via(via) {
            Err(_) if elsewhere() => {
                flow.out.pointless = Some(format!("{} has no via {} on {}", plan.agent.name, via.name.value, plan.os()))
            }
            route => is_by_channel |= matches!(route?, Route::Channel { .. }),
        }
    }
    Ok(is_by_channel)
}

fn next_hop(flow: &mut Flow<'_>, nodes: &[usize], place: &Place) -> Result<Release, InputError> {
    let taken = flow.progress[nodes[0]].hops_taken;
    let in_step = nodes.iter().all(|node| flow.progress[*node].hops_taken == taken);
    nodes.iter().for_each(|node| flow.progress[*node].hops_taken += 1);
    flow.out.path.get(taken + 1).filter(|_| in_step).cloned().ok_or_else(|| {
        place.error("the path has no next hop for these nodes").help("lengthen the matrix's `path`, or name a version")
    })
}

/// The node on which the via runs, unless that is the node that it upgrades.
pub(super) fn sender_of(flow: &Flow<'_>, via: &Via, nodes: &[usize]) -> Result<Option<usize>, InputError> {
    let Ok(Route::Elsewhere { node: name, .. }) = flow.members[nodes[0]].plan.agent.check_via(via) else {
        return Ok(None);
    };
    let names = || flow.members.iter().map(|member| member.plan.name.as_str());
    let sender = names().position(|it| it == name.value).ok_or_else(|| name.place.unknown("node", &name, names()))?;
    if nodes.contains(&sender) {
        let mistake = name.place.error(format!("`{}` would upgrade itself along with the others", name.value));
        return Err(mistake.help("give it `role: helper`, or leave it out of the step"));
    }
    Ok(Some(sender))
}

/// Later packages would have to be chosen for a system that the node did not start with.
pub(super) fn refuse_after_new_system(flow: &Flow<'_>, node: usize, place: &Place) -> Result<(), InputError> {
    match flow.progress[node].has_new_system {
        true => Err(place.error("no step can change a node's packages after a new release of its system")),
        false => Ok(()),
    }
}

fn record_upgrade(
    flow: &mut Flow<'_>,
    machine: usize,
    to: &Release,
    system: Option<&Located<Platform>>,
    place: &Place,
) -> Result<(), InputError> {
    refuse_after_new_system(flow, machine, place)?;
    if let Some(next) = system {
        flow.scenario
            .platforms
            .successor(&flow.members[machine].plan.platform, &next.place.holds(next.name.clone()))?;
    }
    for node in flow.members[machine].plan.with_twin(machine) {
        flow.require_installed(node, place)?;
        let progress = &mut flow.progress[node];
        let from = progress.installed.replace(to.clone());
        progress.previous.clone_from(&from);
        flow.hops.extend(from.clone().map(|from| (from, to.clone())));
        progress.has_new_system = system.is_some();
        if from.as_ref() == Some(to) && system.is_none() {
            flow.out.pointless = Some(format!("{} would go from {1} to {1}", flow.members[node].plan.name, to.version));
        }
        progress.armed = None;
    }
    Ok(())
}

/// A controller serves older agents; the other way round is seldom supported, and often tested on purpose.
pub(super) fn warn_of_agents_ahead(flow: &mut Flow<'_>) {
    let Some(controller) = flow.controller().filter(|_| flow.controller_apart().is_none()) else { return };
    let mut versions = vec![None; flow.members.len()];
    for (step, release) in flow.out.steps.iter().filter_map(|step| Some((step, step.action.release()?))) {
        step.nodes.iter().for_each(|node| versions[*node] = Some(&release.version));
        let Some(own) = versions[controller] else { continue };
        if let Some((node, version)) =
            versions.iter().enumerate().find_map(|(node, version)| Some((node, version.filter(|it| *it > own)?)))
        {
            let name = &flow.members[node].plan.name;
            let warning = step.place.error(format!("`{name}` runs {version}, ahead of its controller's {own}"));
            return flow.out.warnings.push(warning.help("unless that is the test, upgrade the controller first"));
        }
    }
}
