//! A group as a Vagrantfile: its machines as data, and then the same Ruby for every group.

use crate::backend::{Group, Origin};
use crate::location::Location;

/// Nothing is special inside Ruby's single quotes but these two.
fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

pub(crate) fn render(group: &Group) -> String {
    let machines = group.nodes.iter().enumerate().map(|(index, node)| {
        let Origin::VagrantBox(name) = &node.origin else { unreachable!("a Vagrant machine starts from a box") };
        let ports: Vec<_> = node.ports.iter().map(|(host, guest)| [host, guest]).collect();
        format!(
            "  {{ name: {}, box: {}, address: '{}', memory: {}, ports: {ports:?} }},\n",
            literal(&node.name),
            literal(name),
            group.address(index),
            node.megabytes(),
        )
    });
    let body = Location::builtin("guest/vagrant/Vagrantfile.rb").read().expect("it is embedded");
    format!(
        "# Written by harness.\nnetwork = {}\nsealed = {}\nmachines = [\n{}]\n\n{}",
        literal(&format!("harness-{}", group.id)),
        !group.is_open,
        machines.collect::<String>(),
        String::from_utf8_lossy(&body)
    )
}
