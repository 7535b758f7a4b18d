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
        // A box with Windows or macOS needs more than a Linux guest's default, and names its own size.
        let memory =
            if node.os.is_linux() || node.memory.is_some() { node.megabytes().to_string() } else { "nil".into() };
        format!(
            "  {{ name: {}, box: {}, address: '{}', memory: {memory}, ports: {ports:?} }},\n",
            literal(&node.name),
            literal(name),
            group.address(index),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_desktop_box_keeps_its_own_size() {
        let linux = crate::backend::NodeSpec::new("a", Origin::VagrantBox("b".into()));
        let nodes = vec![linux.clone(), crate::backend::NodeSpec { os: crate::command::Os::Windows, ..linux }];
        let file = render(&Group { id: "run-1".into(), is_open: true, nodes });
        assert!(file.contains("memory: 1536,") && file.contains("memory: nil,"));
    }
}
