//! A node's first install and its enrolment. These are set-up: the harness may start the service.

use std::time::Duration;

use super::Stop;
use super::node::{Installed, Node};
use super::testbed::Testbed;
use crate::agent::{self, Situation};
use crate::check::{self, Answer};
use crate::command::{Command, Exit};
use crate::packages::Release;
use crate::plan::Script;
use crate::platform::facts::Scope;
use crate::platform::linux;
use crate::results::Verdict;
use crate::transport::Upload;

impl Testbed<'_> {
    pub(super) async fn install(
        &self,
        node: &Node,
        release: &Release,
        script: Option<&Script>,
        timeout: Option<Duration>,
    ) -> Result<(), Stop> {
        let core = self.core().await;
        let settings = self.settings_files(node)?;
        // Before, so that the agent never starts without its controller's address.
        node.put(&settings).await?;
        let installed = Installed::new(release, self.offer(node, release).await?);
        self.mark_logs(node).await?;
        let limit = timeout.unwrap_or(self.cell.timeouts.upgrade);
        match script {
            Some(script) => self.install_by_script(node, script, &installed, limit).await?,
            None => {
                let install = linux::install(&installed.pins).timeout(limit);
                self.set_up(node, node, &format!("{} installs", release.version), &install).await?;
            }
        }
        // And after, as an administrator would write it: a first install may give away files that it finds.
        node.put(&settings).await?;
        for node in self.with_twin(node) {
            if let Some(script) = &node.role.configure {
                node.must("configure the new install", &agent::command(script, &node.plan.id)).await?;
            }
            node.history().installed = Some(installed.clone());
        }
        drop(core);
        self.serve_wheels(node).await
    }

    /// A borrowed machine's /etc/hosts is left alone, so it gets the address of its relay.
    fn controller_address(&self, node: &Node) -> Option<&str> {
        self.controller()
            .map(|controller| if node.plan.backend.is_borrowed() { "127.0.0.1" } else { &controller.plan.name })
    }

    fn settings_files(&self, machine: &Node) -> Result<Vec<Upload>, Stop> {
        let mut files = Vec::new();
        for Node { plan, role, .. } in self.with_twin(machine) {
            files.extend(role.settings_files(&Situation {
                id: &plan.id,
                architecture: &self.runner.store.workshop.engine.architecture,
                controller: self.controller_address(machine),
                platforms: plan.platform.lineage().map(|platform| platform.name.as_str()).collect(),
                config: &plan.config,
                grains: &plan.grains,
            })?);
        }
        Ok(files)
    }

    /// The script is what is being tested, so its failure is a finding on a controller too.
    async fn install_by_script(
        &self,
        node: &Node,
        script: &Script,
        wanted: &Installed,
        limit: Duration,
    ) -> Result<(), Stop> {
        const PATH: &str = "/var/lib/harness/bootstrap";
        node.put(&[Upload::bytes(PATH, script.text.as_str()).mode(0o755)]).await?;
        let command = Command::argv([PATH])
            .arguments(script.args.iter().map(String::as_str))
            .env("NODE_ID", &node.plan.id)
            .env("CONTROLLER", self.controller_address(node).unwrap_or_default())
            .env("VERSION", wanted.version.as_str())
            .env("PACKAGE_VERSION", &wanted.pins[0].1)
            .env("DEBIAN_FRONTEND", "noninteractive")
            .timeout(limit);
        let (output, expected) = (node.run(&command).await?, format!("the script installs {}", wanted.version));
        if output.exit == Exit::TimedOut {
            node.rule_out_starvation("the script").await?;
        }
        let packages =
            node.survey(Scope::Packages).await?.packages.map_err(|cause| node.broken("list the packages", cause))?;
        let observed = match output.succeeded() {
            true => check::wrong_versions(&packages, &wanted.pins).join("; "),
            false => output.exit.to_string(),
        };
        if observed.is_empty() {
            Ok(())
        } else {
            Err(Verdict::failed(expected, observed).evidence(output.last_lines()).into())
        }
    }

    pub(super) async fn enrol(&self, node: &Node) -> Result<(), Stop> {
        self.start_and_trust(node).await?;
        node.history().is_enrolled = true;
        node.persist().await
    }

    async fn start_and_trust(&self, node: &Node) -> Result<(), Stop> {
        let _core = self.core().await;
        self.set_up(node, node, "the service starts", &linux::start_service(&node.role.service)).await?;
        if self.controller().is_none() {
            return Ok(());
        }
        let (controller, channel) = self.channel();
        let command = |script| agent::command(script, &node.plan.id).timeout(self.cell.timeouts.answer);
        if !node.is_agent() {
            return self.set_up(node, node, "the controller serves", &command(&channel.ready)).await;
        }
        let expected = "the agent presents its key and the controller accepts it";
        self.set_up(node, controller, expected, &command(&channel.enrol)).await?;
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
