//! One hop: baseline, offer, one trigger, and the checks. Nothing here retries or repairs.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Abort;
use super::node::{Installed, Node};
use super::testbed::{Findings, Testbed};
use crate::agent::{Via, upgrade_variables};
use crate::packages::Release;
use crate::plan::Step;
use crate::results::{Hop, Verdict};
use crate::scenario::CheckId;

impl Testbed<'_> {
    pub(super) async fn upgrade(
        &self,
        step: &Step,
        node: &Arc<Node>,
        to: &Release,
        via: &Via,
    ) -> Result<Findings, Abort> {
        let agents: Vec<&Node> = self.served().filter(|_| !node.is_agent()).collect();
        self.timeline.enter(&format!("{}: baseline", step.name));
        let from = node.installed()?.name;
        let offer = {
            let _core = self.core().await;
            self.offer(node, to).await?
        };
        let (target, installation) = (Installed::new(to, offer), self.installation(node, offer)?);
        // The agents first: one may share the controller's machine, and so its marks.
        join_all(agents.iter().map(|node| self.take_baseline(node))).await.into_iter().collect::<Result<(), _>>()?;
        self.take_baseline(node).await?;

        let hop = Hop { from: from.to_string(), to: to.version.to_string(), via: via.name.value.clone() };
        let route = node
            .plan
            .agent
            .route(via, &upgrade_variables(&node.plan.id, &hop.from, target.version.as_str(), &installation))?;
        self.timeline.enter(&format!("{}: installer", step.name));
        let trigger =
            self.trigger(node, &route, &installation, None, step.timeout.unwrap_or(self.cell.timeouts.upgrade)).await?;
        for node in self.with_twin(node) {
            let mut history = node.history();
            (history.installed, history.upgraded_since_baseline) = (Some(target.clone()), true);
        }

        self.announce(&format!("{}: checks", step.name));
        let all: Vec<_> = CheckId::all().collect();
        let mut findings = self.examine(step, node, &all, Some(trigger), Some(&hop)).await?;
        if !node.is_agent() {
            findings.add(self.examine_served(step, &all, Some(&hop)).await?);
        }
        if !findings.ends_cell {
            self.serve_wheels(node).await?;
        }
        Ok(findings)
    }

    fn served(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_agent() && node.history().installed.is_some()).map(AsRef::as_ref)
    }

    /// After a controller's upgrade or boot, its agents are checked too.
    pub(super) async fn examine_served(
        &self,
        step: &Step,
        ids: &[CheckId],
        hop: Option<&Hop>,
    ) -> Result<Findings, Abort> {
        let controller = self.channel().0;
        if let Some(observed) = self.why_not_serving().await? {
            let event = if hop.is_some() { "upgrade" } else { "boot" };
            let verdict = Verdict::failed(format!("the controller serves after its {event}"), observed);
            return Ok(Findings { ends_cell: true, ..Findings::of_step(step, controller, [verdict]) });
        }
        let mut findings = Findings::default();
        for found in join_all(self.served().map(|node| self.examine(step, node, ids, None, hop))).await {
            findings.add(found?);
        }
        Ok(findings)
    }
}
