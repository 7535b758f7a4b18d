//! The files and arguments that tell a node who it is and where its controller is.

use super::Testbed;
use crate::agent::{self, Situation};
use crate::node::Node;
use crate::outcome::Abort;
use crate::packages::Offer;
use crate::plan::stages::setup_stages;
use crate::platform::{Installation, system};
use crate::transport::Upload;

/// A node's id until its last restart.
const ANONYMOUS: &str = "not-enrolled";

/// Whether the machine has a restart ahead. A snapshot may be taken there, so it must know nothing of its cell yet.
pub(crate) fn is_anonymous(testbed: &Testbed<'_>, node: &Node) -> bool {
    node.history().stages.passed < setup_stages(testbed.cell, node.index).len()
}

/// What a script of the scenario or the definition gets as `$NODE_ID`.
pub(crate) fn id_of<'a>(testbed: &Testbed<'_>, node: &'a Node) -> &'a str {
    if is_anonymous(testbed, node) { ANONYMOUS } else { &node.plan.id }
}

/// A machine whose hosts file the harness does not write gets the address of its relay.
pub(crate) fn controller_address<'a>(testbed: &'a Testbed<'_>, node: &Node) -> Option<&'a str> {
    let plan = &node.plan;
    let is_by_address =
        plan.backend.is_borrowed() || !plan.platform.abilities().has_managed_hosts && testbed.cell.is_relayed(plan);
    testbed
        .upstream(node)
        .first()
        .copied()
        .or(testbed.controller())
        .map(|controller| if is_by_address { "127.0.0.1" } else { &controller.node.plan.name })
}

fn situation<'a>(testbed: &'a Testbed<'_>, node: &'a Node) -> Situation<'a> {
    let plan = &node.plan;
    Situation {
        id: &plan.id,
        architecture: &testbed.resources.backends.engine.architecture,
        controller: controller_address(testbed, node),
        platforms: plan.platform.lineage().map(|platform| platform.name.as_str()).collect(),
        config: &plan.config,
        grains: &plan.grains,
    }
}

/// The settings of each role on the machine.
pub(crate) fn files(testbed: &Testbed<'_>, machine: &Node, is_anonymous: bool) -> Result<Vec<Upload>, Abort> {
    let mut files = Vec::new();
    for node in testbed.with_twin(machine) {
        let mut situation = situation(testbed, node);
        if is_anonymous {
            (situation.id, situation.controller) = (ANONYMOUS, situation.controller.and(Some("127.0.0.1")));
        }
        files.extend(node.role().settings_files(&situation)?);
    }
    Ok(files)
}

/// The harness's scripts and the definition's files.
pub(crate) fn own_files(node: &Node) -> Result<Vec<Upload>, Abort> {
    let files =
        node.plan.agent.uploads(node.os()).map_err(|cause| node.broken("read the agent definition's files", cause))?;
    Ok([system::scripts(node.plan.platform.manager()), files].concat())
}

/// Of the agent itself.
pub(crate) fn installation(testbed: &Testbed<'_>, node: &Node, offer: &Offer) -> Result<Installation, Abort> {
    let is_upgrade = node.history().installed.is_some();
    let arguments = node.role().installer_arguments(&situation(testbed, node), &offer.files[0].0, is_upgrade)?;
    let variables = [
        ("VERSION", offer.version.as_str()),
        ("NODE_ID", &node.plan.id),
        ("CONTROLLER", controller_address(testbed, node).unwrap_or("127.0.0.1")),
    ];
    let own = node.role().install.as_ref().map(|script| agent::own_installer(script, &variables));
    Ok(Installation { own, ..node.installation(offer, arguments) })
}
