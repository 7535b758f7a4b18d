//! The steps that follow from the written ones: baselines and enrolments.

use super::Flow;
use crate::plan::{Action, Step};
use crate::yaml::InputError;

fn is_install(step: &Step) -> bool {
    matches!(step.action, Action::Install { .. })
}

/// A `check` step or a boot before any upgrade compares with the node as it was after its install and `setup`.
pub(super) fn add_baselines(flow: &mut Flow<'_>, after_setup: usize) {
    for node in flow.managed() {
        let (steps, machine) = (&flow.out.steps, flow.members[node].plan.machine(node));
        let is_needed = |other: &usize| *other == machine || Some(*other) == flow.controller();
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
        if serves && !waiting.is_empty() {
            waiting.sort_unstable();
            flow.push(("enrol".into(), Action::Enrol), std::mem::take(&mut waiting), place);
        }
    }
    Ok(())
}
