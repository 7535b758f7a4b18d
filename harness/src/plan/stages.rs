//! Set-up stages: the steps at the start of a cell that a snapshot can stand in for.
//!
//! A machine's install is one stage, and each set-up step marked `cache` ends another. The machine restarts after
//! each stage, and a snapshot may be taken there. The restart is a step like any other, so a cell is the same
//! whether its machine ran the stage itself or started from the snapshot.

use super::{Action, Cell, Step};
use crate::agent::Role;
use crate::backend::Kind;
use crate::scenario::{Effect, Network};

/// Whether a verdict could depend on what is in memory and what has reached the disk.
pub(super) fn could_notice_shortcuts(cell: &Cell) -> bool {
    cell.steps.iter().any(|step| match &step.action {
        Action::Fault(fault) => matches!(fault.effect, Effect::Fill { .. } | Effect::CutPower),
        other => matches!(other, Action::Reboot(_)),
    })
}

pub(super) fn with_restarts(mut cell: Cell) -> Cell {
    let installs =
        cell.steps.iter().take_while(|step| matches!(step.action, Action::Equip | Action::Install { .. })).count();
    let by_package =
        cell.steps[..installs].iter().filter(|step| matches!(step.action, Action::Install { script: None, .. }));
    let machines: Vec<usize> =
        by_package.flat_map(|step| step.nodes.clone()).filter(|machine| can_be_copied(&cell, *machine)).collect();
    // A user's script may count on anything before it.
    if machines.is_empty()
        || cell.steps[..installs].iter().any(|step| matches!(step.action, Action::Install { script: Some(_), .. }))
    {
        return cell;
    }
    let mut rest = cell.steps.split_off(installs);
    let enrolments =
        rest.iter().take_while(|step| matches!(step.action, Action::Enrol | Action::Connect { .. })).count();
    let is_set_up = |step: &&Step| {
        (step.is_cached || matches!(step.action, Action::Put(_)))
            && step.nodes.iter().all(|node| machines.contains(node))
    };
    let cached = rest[enrolments..].iter().take_while(is_set_up).enumerate().filter(|(_, step)| step.is_cached).last();
    let set_up: Vec<_> = rest.drain(enrolments..enrolments + cached.map_or(0, |(at, _)| at + 1)).collect();

    let restart =
        |nodes: &[usize], after: &Step| Step::new("restart".into(), Action::Restart, nodes.into(), &after.place);
    cell.steps.push(restart(&machines, &cell.steps[0]));
    for step in set_up {
        let next = step.is_cached.then(|| restart(&step.nodes, &step));
        cell.steps.extend([step].into_iter().chain(next));
    }
    cell.steps.extend(rest);
    cell
}

fn can_be_copied(cell: &Cell, machine: usize) -> bool {
    let plan = &cell.nodes[machine];
    let roles: Vec<_> = plan.with_twin(machine).collect();
    // Without an earlier state to compare with, it is the install itself that is checked.
    let steps = cell.steps.iter().filter(|step| step.nodes.iter().any(|node| roles.contains(node)));
    let first_look = steps
        .map(|step| &step.action)
        .find(|action| matches!(action, Action::Check(_) | Action::Baseline | Action::Upgrade { .. }));
    // Without a controller, copies may share their keys. A trial may be restarted, since it is about a node in use.
    let is_renewed = |role: &Role| {
        role.renew.is_some() || cell.trial.is_some() && cell.controller().is_none() && role.configure.is_none()
    };
    let needs_own_install = |step: &Step| match step.action {
        // What it leaves is compared with the node as it was before the install.
        Action::Remove { .. } => step.nodes.contains(&machine),
        Action::Compare(fresh) => fresh == machine,
        _ => false,
    };
    !cell.is_faithful
        && !cell.steps.iter().any(needs_own_install)
        && !plan.installs_itself()
        && plan.backend == Kind::Docker
        && plan.os().is_linux()
        && cell.network == Network::Sealed
        && roles.iter().all(|node| is_renewed(plan.agent.role(cell.nodes[*node].role)))
        && !matches!(first_look, Some(Action::Check(_)))
}

/// A machine's steps up to its last restart, cut behind each restart.
pub(crate) fn setup_stages(cell: &Cell, machine: usize) -> Vec<Vec<&Step>> {
    let own: Vec<_> = cell.steps.iter().filter(|step| step.nodes.contains(&machine)).collect();
    let is_restart = |step: &&Step| matches!(step.action, Action::Restart);
    own.split_inclusive(is_restart).filter(|steps| steps.last().is_some_and(is_restart)).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::cells;

    fn minions_steps(path: &str, rest: &str) -> String {
        let cell = &cells(&format!("matrix: {{platform: debian-12, path: {path}}}\n{rest}"), &[]).unwrap()[0];
        let own = cell.steps.iter().filter(|step| step.nodes.contains(&1));
        own.map(|step| step.name.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_beginning_ends_before_enrolment_and_before_the_first_step_that_is_not_cached() {
        let (hop, write, cached) = ("3006.28 -> 3006.29", "{write: {path: /a, content: b}}", "{run: a, cache: true}");
        let with = |steps: &[&str]| minions_steps(hop, &format!("setup: [{}]", steps.join(", ")));
        assert_eq!(with(&[write]), "install restart enrol write upgrade");
        assert_eq!(with(&[write, cached, write]), "install restart write run restart enrol write upgrade");
        for other in ["{run: b}", "{remote: b}", "{fault: {cut: link}}"] {
            assert!(with(&[other, cached]).starts_with("install restart enrol"), "{other}");
        }
        assert_eq!(minions_steps(hop, "network: open"), "install enrol upgrade");
        assert_eq!(with(&["{fault: {fill: /opt}}"]), "install enrol fill upgrade");
        assert_eq!(minions_steps(hop, "backend: qemu"), "install enrol upgrade");
        assert_eq!(minions_steps("3006.28", ""), "install enrol check");
    }
}
