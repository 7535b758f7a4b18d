//! A node's first install and its enrolment. These are set-up: the harness may start the service.

use std::path::PathBuf;
use std::time::Duration;

use super::Stop;
use super::node::{Installed, Node};
use super::testbed::Testbed;
use crate::agent;
use crate::check::Answer;
use crate::command::{Command, Exit};
use crate::packages::{Offer, Release};
use crate::platform::linux;
use crate::results::Verdict;
use crate::transport::Upload;

impl Testbed<'_> {
    /// Makes `release` the only thing that the node's repository offers.
    pub(super) async fn offer(&self, node: &Node, release: &Release) -> Result<&Offer, Stop> {
        let offer = self.supplies.offer(node.index, release);
        let upload =
            |(name, file): &(String, PathBuf)| Upload::host_file(format!("{}/{name}", linux::REPOSITORY), file.clone());
        node.must("empty the repository", &linux::empty_repository()).await?;
        node.put(&offer.files.iter().map(upload).collect::<Vec<_>>()).await?;
        node.must("index the repository", &linux::use_repository()).await?;
        Ok(offer)
    }

    pub(super) async fn install(&self, node: &Node, release: &Release, timeout: Option<Duration>) -> Result<(), Stop> {
        let _core = self.core().await;
        let architecture = &self.runner.store.workshop.engine.architecture;
        let variables = agent::settings_variables(&node.plan.id, architecture, &self.controller().plan.name);
        let platforms: Vec<_> = node.plan.platform.lineage().map(|platform| platform.name.as_str()).collect();
        let settings = [node.role.settings_file(&variables, &platforms, &node.plan.config)?];
        // Before, so that the agent never starts without its controller's address.
        node.put(&settings).await?;
        let installed = Installed::new(release, self.offer(node, release).await?);
        node.mark_logs().await?;
        let install = linux::install(&installed.pins).timeout(timeout.unwrap_or(self.cell.timeouts.upgrade));
        self.set_up(node, node, &format!("{} installs", release.version), &install).await?;
        // And after, as an administrator would write it: a first install may give away files that it finds.
        node.put(&settings).await?;
        node.history().installed = Some(installed);
        Ok(())
    }

    pub(super) async fn enrol(&self, node: &Node) -> Result<(), Stop> {
        let _core = self.core().await;
        let (channel, wait) = (&self.cell.agent.channel, self.cell.timeouts.answer);
        self.set_up(node, node, "the service starts", &linux::start_service(&node.role.service)).await?;
        if !node.is_agent() {
            return self
                .set_up(
                    node,
                    node,
                    "the controller serves",
                    &agent::command(&channel.ready, &node.plan.id).timeout(wait),
                )
                .await;
        }
        let enrol = agent::command(&channel.enrol, &node.plan.id).timeout(wait);
        self.set_up(node, self.controller(), "the agent presents its key and the controller accepts it", &enrol)
            .await?;
        match self.ask_version(node).await? {
            Answer::Silent(why) => Err(Verdict::failed("the agent answers once it is enrolled", why).into()),
            _ => Ok(()),
        }
    }

    /// Runs a command on `host` that sets `node` up. An agent that cannot be set up has failed; a
    /// controller that cannot is a broken testbed.
    async fn set_up(&self, node: &Node, host: &Node, expected: &str, command: &Command) -> Result<(), Stop> {
        let output = host.run(command).await?;
        if output.exit == Exit::TimedOut {
            node.rule_out_starvation(&format!("\"{expected}\"")).await?;
        }
        match (output.succeeded(), node.is_agent()) {
            (true, _) => Ok(()),
            (false, true) => {
                Err(Verdict::failed(expected, output.exit.to_string()).evidence(output.last_lines()).into())
            }
            (false, false) => Err(node.broken(&format!("see that {expected}"), output.describe_failure())),
        }
    }
}
