//! Which backend each node runs on, and whether that can do all that the cell asks of it.

use super::nodes::Member;
use super::{Action, Cell, NodePlan, Step};
use crate::agent::RoleName;
use crate::backend::{Ability, Kind};
use crate::command::Os;
use crate::scenario::{Effect, Host, Scenario};

/// `usual` is for agents that name no backend.
pub(super) fn place(scenario: &Scenario, members: &mut [Member], usual: Kind, reset: Option<&String>) {
    let can_relay = scenario.agent.controller.as_ref().is_some_and(|role| !role.ports.is_empty());
    let of_agents =
        members.iter().rfind(|it| it.plan.role == RoleName::Agent).and_then(|agent| agent.backend).unwrap_or(usual);
    for Member { plan, backend, .. } in members {
        plan.backend = backend.unwrap_or(match plan.role {
            RoleName::Controller if plan.twin.is_none() && can_relay => Kind::Docker,
            RoleName::Controller if plan.twin.is_none() => of_agents,
            _ => usual,
        });
        let host = |names: &[&str]| names.iter().find_map(|name| scenario.hosts.get(*name)).cloned();
        let own_host = host(&[&plan.name, &plan.platform.name]);
        // What cannot be a container goes wherever it has been given a place.
        if plan.backend == Kind::Docker && !plan.platform.has_image() {
            if own_host.is_some() {
                plan.backend = Kind::Ssh;
            } else if plan.platform.vagrant_box().is_some() {
                plan.backend = Kind::Vagrant;
            }
        }
        if plan.backend == Kind::Ssh {
            plan.host = own_host.or_else(|| host(&[Host::ANY]));
        }
        plan.reset = plan.host.as_ref().and_then(|host| host.reset.as_ref()).or(reset).cloned();
    }
}

/// Why the cell cannot run where its nodes are placed.
pub(super) fn obstacle(scenario: &Scenario, cell: &Cell) -> Option<String> {
    let of_machine = |(index, node)| {
        let lacks = needs(cell, index, node).find(|ability| !node.backend.can(*ability));
        let advice = if node.role == RoleName::Agent { "try --backend qemu" } else { "give it `backend: qemu`" };
        let lacks = lacks
            .map(|ability| format!("`{}` needs {ability}, which {} cannot give; {advice}", node.name, node.backend));
        lacks.or_else(|| out_of_reach(cell, node, Os::HOST)).or_else(|| unavailable(scenario, cell, index, node))
    };
    let forbidden =
        cell.steps.iter().find(|step| matches!(step.action, Action::OnHost(_)) && !scenario.allows_host_steps);
    let on_host = |step: &Step| {
        format!("the step at {} would run on this machine, as you; to allow that, add --allow-host-steps", step.place)
    };
    outside_containers(cell).or_else(|| cell.machines().find_map(of_machine)).or(forbidden.map(on_host))
}

/// What the harness can do only among containers.
fn outside_containers(cell: &Cell) -> Option<String> {
    let other = cell.nodes.iter().find(|node| node.backend != Kind::Docker)?;
    let what = match () {
        () if cell.has_new_system() => "a new release of the system",
        () if cell.has_several_controllers() => "a cell with several controllers",
        () if other.hostname.is_some() => "`hostname`",
        () if cell.agent.agent.installs_itself() => "an agent that installs itself",
        () if cell.steps.iter().any(|step| matches!(step.action, Action::Connect { .. })) => "ssh among the nodes",
        () => return None,
    };
    Some(format!("{what} can be tested only in containers, and `{}` is on {}", other.name, other.backend))
}

fn needs<'a>(cell: &'a Cell, index: usize, node: &'a NodePlan) -> impl Iterator<Item = Ability> + 'a {
    let steps = cell.steps.iter().filter(move |step| step.nodes.contains(&index));
    let of_steps = steps.filter_map(|step| match &step.action {
        Action::Reboot(_) if !node.platform.is_wine() => Some(Ability::Reboot),
        Action::RestartNode if node.backend != Kind::Docker => Some(Ability::Reboot),
        Action::Fault(fault) if fault.effect == Effect::CutPower => Some(Ability::PowerOff),
        Action::Fault(fault) if fault.effect == Effect::CutLink && !cell.is_relayed(node) => Some(Ability::CutLink),
        _ => None,
    });
    of_steps.chain(node.memory.map(|_| Ability::LimitMemory)).chain(node.ports.first().map(|_| Ability::PublishPorts))
}

fn out_of_reach(cell: &Cell, node: &NodePlan, host: Os) -> Option<String> {
    if host == Os::Windows && cell.is_relayed(node) && node.backend != Kind::Local {
        return Some(format!(
            "a Windows host cannot relay a controller to `{}`; run the harness on Linux or macOS, or use `controller: none`",
            node.name
        ));
    }
    let controller = &cell.nodes[cell.controller()?];
    let has_ports = !cell.agent.role(RoleName::Controller).ports.is_empty();
    let is_reached = match controller.backend {
        _ if controller.name == node.name => true,
        Kind::Docker if has_ports => true,
        other => other == node.backend && !other.is_borrowed(),
    };
    let why = if has_ports { "leave the controller on docker" } else { "its definition names no `ports` to relay" };
    (!is_reached).then(|| {
        format!("`{}` on {} cannot reach a controller on {}; {why}", node.name, node.backend, controller.backend)
    })
}

fn unavailable(scenario: &Scenario, cell: &Cell, index: usize, node: &NodePlan) -> Option<String> {
    let (name, platform) = (&node.name, &node.platform.name);
    let rival = cell
        .machines()
        .find(|(other, it)| *other < index && it.borrowed().is_some() && it.borrowed() == node.borrowed());
    Some(match node.backend {
        Kind::Docker | Kind::Qemu if !node.platform.has_image() => format!(
            "{platform} cannot run in a container or on qemu; add --host {platform}=USER@HOST, or --box {platform}=BOX for Vagrant"
        ),
        other if other != Kind::Docker && node.platform.is_wine() => format!("{platform} runs only on docker"),
        Kind::Local if node.os() != Os::HOST => {
            format!("this machine runs {}, and {platform} is {}", Os::HOST, node.os())
        }
        Kind::Vagrant if node.platform.vagrant_box().is_none() => format!("the platform {platform} names no `box`"),
        Kind::Ssh if node.host.is_none() => {
            format!("no machine is named for `{name}`; add --host {platform}=USER@HOST")
        }
        Kind::Local if !scenario.allows_local => {
            format!("`{name}` would change this very machine as root; if it is a throw-away one, add --allow-local")
        }
        _ => format!("`{}` and `{name}` would both be {}", rival?.1.name, node.borrowed()?),
    })
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::cells;

    fn plan(body: &str) -> super::Cell {
        cells(&format!("matrix: {{platform: debian-12, path: 3006.28 -> 3006.29}}\n{body}"), &[]).unwrap().remove(0)
    }

    #[test]
    fn a_controller_stays_in_a_container_unless_it_is_an_agent_too_or_says_otherwise() {
        let backends = |body| plan(body).machines().map(|(_, node)| node.backend.to_string()).collect::<Vec<_>>();
        assert_eq!(backends("backend: qemu"), ["docker", "qemu"]);
        assert_eq!(backends("backend: qemu\ncontroller: {backend: qemu}"), ["qemu", "qemu"]);
        assert_eq!(backends("backend: qemu\nnodes: {boss: {role: [controller, agent]}}"), ["qemu"]);
    }

    #[test]
    fn a_cell_that_its_backend_cannot_serve_is_skipped_with_the_reason() {
        let host = "backend: ssh\nhosts: {default: me@box}";
        let bodies = [
            "verify: {reboot: if-required}",
            "verify: {reboot: always}\nbackend: qemu",
            "setup: {fault: {cut: power, at: unpack}}",
            &format!("{host}\nsetup: {{fault: power-off}}"),
            &format!("{host}\nverify: {{reboot: always}}"),
            &format!("{host}\nnodes: {{web: {{count: 2}}}}"),
            "backend: ssh",
            "backend: local",
            "controller: {backend: qemu}",
            "backend: vagrant\nplatforms: {own: {packages: deb, image: x}}\nnodes: {web: {platform: own}}\ncontroller: {platform: debian-12}",
        ];
        let reasons = bodies.map(|body| plan(body).skip.map(|skip| skip.reason).unwrap_or("runs".into()));
        insta::assert_snapshot!(reasons.join("\n"));
    }

    #[test]
    fn a_windows_host_knows_before_any_boot_that_it_cannot_relay() {
        let cell = plan("backend: qemu");
        let reasons =
            [super::Os::Windows, super::Os::Linux].map(|host| super::out_of_reach(&cell, &cell.nodes[1], host));
        assert!(reasons[0].as_ref().unwrap().contains("cannot relay") && reasons[1].is_none());
    }
}
