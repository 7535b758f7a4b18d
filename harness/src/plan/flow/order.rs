//! The steps that follow from the written ones: baselines and enrolments.

use super::Flow;
use crate::plan::{Action, Manner, Part, Recall, Step};
use crate::yaml::InputError;

fn is_install(step: &Step) -> bool {
    matches!(step.action, Action::Install { .. })
}

/// A `check` step or a boot before any upgrade compares with the node as it was after its install and `setup`.
pub(super) fn add_baselines(flow: &mut Flow<'_>, after_setup: usize) {
    for node in flow.managed() {
        let (steps, machine) = (&flow.out.steps, flow.members[node].plan.machine(node));
        let is_needed = |other: &usize| *other == machine || flow.is_controller(*other);
        let installs_needed = |step: &Step| is_install(step) && step.nodes.iter().any(is_needed);
        let ready = steps.iter().rposition(installs_needed).map_or(0, |index| index + 1).max(after_setup);
        let first_use = steps.iter().enumerate().position(|(index, step)| match step.action {
            Action::Check(_) | Action::Soak(_) => index >= after_setup && step.nodes.contains(&node),
            Action::Upgrade { .. } => step.nodes.contains(&machine),
            ref action if action.boots() => index >= ready && step.nodes.contains(&machine),
            _ => false,
        });
        let Some(check) = first_use.filter(|index| !matches!(steps[*index].action, Action::Upgrade { .. })) else {
            continue;
        };
        let installed = steps[..check].iter().rposition(installs_needed);
        let mut at = installed.map_or(0, |index| index + 1).max(after_setup);
        at += steps[at..].iter().take_while(|step| is_install(step) || matches!(step.action, Action::Baseline)).count();
        let baseline = Step::new("take the baseline".into(), Action::Baseline, vec![node], &steps[check].place);
        flow.out.steps.insert(at, baseline);
    }
}

/// Installs that follow one another run at once. Then the controller is enrolled, and then the agents
/// that wait for it. A user's script may depend on anything before it, so it starts a new round.
pub(super) fn add_enrolments(flow: &mut Flow<'_>) -> Result<(), InputError> {
    let (controller, written) = (flow.controller(), std::mem::take(&mut flow.out.steps));
    let (mut waiting, mut serves) = (Vec::new(), controller.is_none());
    let overlap = |a: &Step, b: &Step| is_install(a) && matches!(b.action, Action::Install { script: None, .. });
    for round in written.chunk_by(overlap) {
        let (first, place) = (&round[0], &round[0].place);
        if first.action.needs_enrolment() && !serves {
            let mistake = place.error("this step needs the controller, which is installed later");
            return Err(mistake.help("move the controller's `install` step before it"));
        }
        flow.out
            .steps
            .extend(round.iter().enumerate().map(|(at, step)| Step { with_previous: at > 0, ..step.clone() }));
        for &machine in round.iter().filter(|step| is_install(step)).flat_map(|step| &step.nodes) {
            waiting.extend(flow.members[machine].plan.with_twin(machine));
        }
        if let Some(node) = controller.filter(|node| waiting.contains(node)) {
            waiting.retain(|other| *other != node);
            flow.push(("enrol".into(), Action::Enrol), vec![node], place);
            serves = true;
        }
        if serves {
            let name = if controller.is_some() { "enrol" } else { "start" };
            waiting.sort_unstable();
            let (controllers, agents): (Vec<_>, Vec<_>) = waiting.drain(..).partition(|node| flow.is_controller(*node));
            for nodes in [controllers, agents].into_iter().filter(|nodes| !nodes.is_empty()) {
                flow.push((name.into(), Action::Enrol), nodes, place);
            }
        }
    }
    Ok(())
}

/// Gives each step with `as_before` a first run, just ahead of the last hop before it.
pub(super) fn add_first_runs(steps: &mut Vec<Step>) -> Result<(), InputError> {
    let mut first_runs = Vec::new();
    for index in 0..steps.len() {
        let Some(written) = steps[index].expect.as_ref().and_then(|expect| expect.comparisons().next()) else {
            continue;
        };
        let is_hop = |step: &Step| matches!(step.action, Action::Upgrade { manner: Manner::Upgrade, .. });
        let no_hop = || written.place.error("no upgrade comes before this step, so there is nothing to compare with");
        let last = steps[..index].iter().rposition(is_hop).ok_or_else(no_hop)?;
        // One written step may be several planned ones: a batch each, all to one release.
        let is_same_hop = |step: &&Step| {
            step.place.is_same_as(&steps[last].place)
                && (step.action.boots() || step.action.release() == steps[last].action.release())
        };
        let start = last - steps[..last].iter().rev().take_while(is_same_hop).count();
        let stops_service = |step: &Step| step.part == Part::Circumstance && matches!(step.action, Action::Service(_));
        let at =
            steps[..start].iter().position(stops_service).filter(|_| steps[last].part == Part::Hop).unwrap_or(start);
        steps[index].recall = Some(Recall::After(index));
        let (name, recall) = (format!("{}, before the hop", steps[index].name), Some(Recall::Before(index)));
        first_runs.push((at, Step { name, recall, part: Part::Scenario, ..steps[index].clone() }));
    }
    first_runs.sort_by_key(|(at, _)| *at);
    first_runs.into_iter().rev().for_each(|(at, step)| steps.insert(at, step));
    Ok(())
}
