//! A borrowed machine is used only if it starts without the agent.

use super::Abort;
use super::node::Node;
use super::probe::{SCRIPT_TIMEOUT, user_script};
use super::testbed::Testbed;
use crate::platform::facts::Scope;

impl Testbed<'_> {
    pub(super) async fn claim_borrowed(&self, node: &Node) -> Result<(), Abort> {
        let Some(found) = self.trace_of_agent(node).await? else { return Ok(()) };
        let refuse = |why| Err(node.broken(&format!("use {}", node.plan.borrowed().unwrap_or_default()), why));
        let Some(reset) = &node.plan.reset else {
            return refuse(format!("it already has {found}; if that may be removed, give a `reset` script or --reset"));
        };
        node.must("run `reset`", &user_script(node, reset).timeout(SCRIPT_TIMEOUT)).await?;
        self.trace_of_agent(node).await?.map_or(Ok(()), |found| refuse(format!("after `reset` it still has {found}")))
    }

    async fn trace_of_agent(&self, node: &Node) -> Result<Option<String>, Abort> {
        let unreadable = |cause| node.broken("look for an agent that is already there", cause);
        let installed = node.survey(Scope::Packages).await?.packages.map_err(unreadable)?;
        let own = self.cell.packages_of(node.index, node.manager.format());
        if let Some(package) = installed.iter().find(|package| own.contains(&package.name)) {
            return Ok(Some(format!("the package {} {}", package.name, package.version)));
        }
        // One that no package installed, or that outlived its package.
        let service = node.survey(Scope::Service).await?.service.map_err(unreadable)?;
        Ok((service.main_pid != 0 || service.is_active()).then(|| format!("the running service {}", node.role.service)))
    }
}
