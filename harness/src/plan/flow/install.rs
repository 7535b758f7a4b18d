//! First installs: those that a step asks for, and those that the scenario implies.

use super::{Flow, Written};
use crate::packages::Release;
use crate::plan::{Action, Script};
use crate::scenario::{Install, Pick};
use crate::version::Wanted;
use crate::yaml::{InputError, Place};

/// Installs each node's own `version`, or the path's first, unless a step installs it.
pub(super) fn install_unasked(flow: &mut Flow<'_>, steps: &[Written]) -> Result<(), InputError> {
    let (mut by_step, mut by_step_with_version) = (Vec::new(), Vec::new());
    for step in steps {
        if let Some(install) = step.install_of_agent() {
            let list = if install.version.is_some() { &mut by_step_with_version } else { &mut by_step };
            list.extend(flow.machines(&flow.targets(step)?));
        }
    }
    let mut batches: Vec<(Release, Vec<usize>, Place)> = Vec::new();
    for node in flow.machines(&flow.managed()) {
        let member = &flow.members[node];
        let follows_agents = flow.is_controller(node) && member.plan.twin.is_none();
        if by_step.contains(&node)
            || member.version.is_none() && (follows_agents || by_step_with_version.contains(&node))
        {
            continue;
        }
        let (release, place) = first_release(flow, node)?;
        match batches.iter_mut().find(|(other, ..)| *other == release) {
            Some((_, nodes, _)) => nodes.push(node),
            None => batches.push((release, vec![node], place)),
        }
    }
    batches.into_iter().try_for_each(|(release, nodes, place)| add_install(flow, release, None, nodes, &place))
}

fn first_release(flow: &mut Flow<'_>, node: usize) -> Result<(Release, Place), InputError> {
    let member = &flow.members[node];
    match (&member.version, flow.out.path.first()) {
        (Some(pick), _) => Ok((flow.resolve(pick, node)?, pick.place.clone())),
        (None, _) if flow.is_controller(node) && flow.controller_apart().is_some() => {
            let place = flow.scenario.place.clone();
            Ok((flow.resolve(&place.holds(Pick { wanted: Wanted::Latest, source: None }), node)?, place))
        }
        (None, Some(first)) => Ok((first.clone(), flow.path_place.clone())),
        (None, None) => {
            let mistake = flow.scenario.place.error(format!("nothing says which version `{}` gets", member.plan.name));
            Err(mistake.help("add `path` to the matrix, `version` to the node, or an `install` step"))
        }
    }
}

pub(super) fn install_by_step(
    flow: &mut Flow<'_>,
    install: &Install,
    nodes: &[usize],
    place: &Place,
) -> Result<(), InputError> {
    if install.file.is_some()
        || install.via.is_some()
        || install.success_codes.is_some()
        || install.reboot_codes.is_some()
    {
        return Err(place
            .error("`file`, `via` and exit codes are for other software than the agent")
            .help("add `package: NAME`"));
    }
    if install.script.is_some() && flow.scenario.agent.agent.installs_itself() {
        return Err(place.error("this agent is installed by its definition's `install`").help("change it there"));
    }
    let script = match &install.script {
        Some(file) => Some(Script { text: file.0.clone(), args: install.args.clone() }),
        None if install.args.is_empty() => None,
        None => return Err(place.error("`args` goes with `script`")),
    };
    let machines = flow.machines(nodes);
    let mut releases = Vec::new();
    for &node in &machines {
        flow.refuse_helper(node, place)?;
        if let Some((own, pick)) = flow.members[node]
            .version
            .as_ref()
            .zip(install.version.as_ref())
            .filter(|(own, pick)| own.value != pick.value)
        {
            let message = format!(
                "`{}` would not get this version, since a step installs {}",
                flow.members[node].plan.name, pick.value
            );
            return Err(own.place.error(message).help("remove one of the two"));
        }
        releases.push(match &install.version {
            Some(pick) => flow.resolve(pick, node)?,
            None => first_release(flow, node)?.0,
        });
    }
    let pairs: Vec<_> = machines.into_iter().zip(releases).collect();
    pairs.chunk_by(|a, b| a.1 == b.1).try_for_each(|same| {
        add_install(flow, same[0].1.clone(), script.clone(), same.iter().map(|(node, _)| *node).collect(), place)
    })
}

fn add_install(
    flow: &mut Flow<'_>,
    release: Release,
    script: Option<Script>,
    machines: Vec<usize>,
    place: &Place,
) -> Result<(), InputError> {
    for node in machines.iter().flat_map(|&machine| flow.members[machine].plan.with_twin(machine)) {
        if flow.progress[node].installed.replace(release.clone()).is_some() {
            return Err(place
                .error(format!("`{}` already has the agent", flow.members[node].plan.name))
                .help("use `upgrade`"));
        }
    }
    flow.push((format!("install {}", release.version), Action::Install { release, script }), machines, place);
    Ok(())
}

/// A controller that has no version gets the newest that any agent does, before all else.
pub(super) fn install_controller_unasked(flow: &mut Flow<'_>) -> Result<(), InputError> {
    flow.controllers().into_iter().rev().try_for_each(|controller| install_controller(flow, controller))
}

fn install_controller(flow: &mut Flow<'_>, controller: usize) -> Result<(), InputError> {
    let changes = || flow.out.steps.iter().filter_map(|step| Some((step, step.action.release()?)));
    match changes().find(|(step, _)| step.nodes.contains(&controller)) {
        Some((step, _)) if matches!(step.action, Action::Install { .. }) => return Ok(()),
        Some((step, _)) => {
            let mistake = step.place.error("the controller has no version to be upgraded from");
            return Err(mistake.help("give it a `version`"));
        }
        None => {}
    }
    let newest = changes().map(|(_, release)| release).max_by_key(|release| &release.version).cloned();
    let release = match flow.controller_apart() {
        Some(_) => first_release(flow, controller)?.0,
        None => newest.expect("every agent node is installed"),
    };
    add_install(flow, release, None, vec![controller], &flow.scenario.place)?;
    flow.out.steps.rotate_right(1);
    Ok(())
}
