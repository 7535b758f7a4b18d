//! What nodes get beside the agent: more packages, a server for its releases, and ssh among one another.

use indexmap::IndexMap;

use super::nodes::Member;
use super::{Action, Cell, Step};

/// In Ansible's INI format, with a group for each role and for each name that has a `count`.
pub(super) fn inventory(members: &[Member]) -> String {
    let mut groups = IndexMap::<String, Vec<&str>>::new();
    for Member { plan, family, .. } in members.iter().filter(|member| !member.plan.serves_releases()) {
        let of_role = format!("{}s", <&str>::from(plan.role));
        let of_family = Some(family.replace(['-', '.'], "_")).filter(|name| *family != plan.name && *name != of_role);
        [of_role].into_iter().chain(of_family).for_each(|group| groups.entry(group).or_default().push(&plan.name));
    }
    groups.iter().map(|(group, names)| format!("[{group}]\n{}\n", names.join("\n"))).collect()
}

/// `inventory` is given if the nodes are to reach one another.
pub(super) fn with_steps(mut cell: Cell, inventory: Option<String>) -> Cell {
    let place = cell.place.clone();
    if let Some(inventory) = inventory {
        let nodes = cell.machines().filter(|(_, node)| !node.serves_releases()).map(|(index, _)| index).collect();
        let at = cell.steps.iter().take_while(|step| matches!(step.action, Action::Install { .. } | Action::Enrol));
        cell.steps.insert(at.count(), Step::new("set up ssh".into(), Action::Connect { inventory }, nodes, &place));
    }
    let needs_it = |machine: &usize| cell.nodes[*machine].serves_releases() || !cell.equipment_of(*machine).is_empty();
    let nodes: Vec<_> = cell.machines().map(|(index, _)| index).filter(needs_it).collect();
    if !nodes.is_empty() {
        cell.steps.insert(0, Step::new("prepare the nodes".into(), Action::Equip, nodes, &place));
    }
    cell
}
