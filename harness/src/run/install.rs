//! A node's first install and its enrolment. These are set-up: the harness may start the service.

use std::time::Duration;

use super::Abort;
use super::node::{Installed, Node};
use super::snapshot::ANONYMOUS;
use super::testbed::Testbed;
use crate::agent::{self, Situation};
use crate::check::{self, Answer};
use crate::command::{Command, Exit, Output};
use crate::packages::{Offer, Release};
use crate::plan::Script;
use crate::platform::facts::Scope;
use crate::platform::linux;
use crate::platform::{Installation, system};
use crate::results::Verdict;
use crate::transport::Upload;

impl Testbed<'_> {
    pub(super) async fn install(
        &self,
        node: &Node,
        release: &Release,
        script: Option<&Script>,
        timeout: Option<Duration>,
    ) -> Result<(), Abort> {
        if !self.is_anonymous(node) {
            self.join_controller().await?;
        }
        let core = self.core().await;
        let settings = self.settings_files(node, self.is_anonymous(node))?;
        // Before, so that the agent never starts without its controller's address.
        node.put(&settings).await?;
        let offer = self.offer(node, release).await?;
        let installed = Installed::new(release, offer);
        self.mark_logs(node).await?;
        let limit = timeout.unwrap_or(self.cell.timeouts.upgrade);
        match script {
            Some(script) => self.install_by_script(node, script, &installed, limit).await?,
            None => {
                let codes = node.role.codes(node.manager);
                let output = node.install_patiently(&self.installation(node, offer)?, &codes, limit).await?;
                match output.exit {
                    Exit::Code(code) if codes.is_success(code) => node.note_exit(code, &codes),
                    exit => {
                        let observed =
                            if let Exit::Code(code) = exit { codes.describe(code) } else { exit.to_string() };
                        return Err(self
                            .blame(node, &format!("{} installs", release.version), observed, &output)
                            .await);
                    }
                }
            }
        }
        // And after, as an administrator would write it: a first install may give away files that it finds.
        node.put(&settings).await?;
        let id = self.id_of(node);
        for node in self.with_twin(node) {
            if let Some(script) = &node.role.configure {
                node.must("configure the new install", &node.own_command(script).env("NODE_ID", id)).await?;
            }
            node.history().installed = Some(installed.clone());
        }
        drop(core);
        self.serve_wheels(node).await
    }

    /// Only a Linux guest's hosts file is written. Other machines get the address of their relay.
    fn controller_address(&self, node: &Node) -> Option<&str> {
        let is_by_address =
            node.plan.backend.is_borrowed() || !node.os().is_linux() && self.cell.is_relayed(&node.plan);
        self.controller().map(|controller| if is_by_address { "127.0.0.1" } else { &controller.plan.name })
    }

    fn situation<'a>(&'a self, node: &'a Node) -> Situation<'a> {
        let plan = &node.plan;
        Situation {
            id: &plan.id,
            architecture: &self.runner.store.builds.engine.architecture,
            controller: self.controller_address(node),
            platforms: plan.platform.lineage().map(|platform| platform.name.as_str()).collect(),
            config: &plan.config,
            grains: &plan.grains,
        }
    }

    pub(super) fn settings_files(&self, machine: &Node, is_anonymous: bool) -> Result<Vec<Upload>, Abort> {
        let mut files = Vec::new();
        for node in self.with_twin(machine) {
            let mut situation = self.situation(node);
            if is_anonymous {
                (situation.id, situation.controller) = (ANONYMOUS, situation.controller.and(Some("127.0.0.1")));
            }
            files.extend(node.role.settings_files(&situation)?);
        }
        Ok(files)
    }

    /// Of the agent itself.
    pub(super) fn installation(&self, node: &Node, offer: &Offer) -> Result<Installation, Abort> {
        Ok(node.installation(offer, node.role.installer_arguments(&self.situation(node), &offer.files[0].0)?))
    }

    /// The script is what is being tested, so its failure is a finding on a controller too.
    async fn install_by_script(
        &self,
        node: &Node,
        script: &Script,
        wanted: &Installed,
        limit: Duration,
    ) -> Result<(), Abort> {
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

    pub(super) async fn enrol(&self, node: &Node) -> Result<(), Abort> {
        self.start_and_trust(node).await?;
        node.history().is_enrolled = true;
        node.persist().await
    }

    async fn start_and_trust(&self, node: &Node) -> Result<(), Abort> {
        if let Some(shared) = &self.shared {
            shared.serves.wait().await.clone()?;
        }
        let _core = self.core().await;
        self.set_up(node, node, "the service starts", &system::start_service(node.os(), &node.role.service)).await?;
        if self.controller().is_none() {
            return Ok(());
        }
        let (controller, channel) = self.channel();
        let command = |script| agent::command(script, &node.plan.id).timeout(self.cell.timeouts.answer);
        if !node.is_agent() {
            return self.set_up(node, node, "the controller serves", &command(&channel.ready)).await;
        }
        let expected = "the agent presents its key and the controller accepts it";
        if let Err(stop) = self.set_up(node, controller, expected, &command(&channel.enrol)).await {
            return self.rule_out_broken_network(node, controller).await.and(Err(stop));
        }
        match self.ask_version(node).await? {
            Answer::Silent(why) => Err(Verdict::failed("the agent answers once it is enrolled", why).into()),
            _ => Ok(()),
        }
    }

    /// An agent is not to blame if the controller listens and nothing on the agent's node can get there.
    async fn rule_out_broken_network(&self, node: &Node, controller: &Node) -> Result<(), Abort> {
        let target = self.controller_address(node).zip(controller.role.ports.first());
        let Some((address, &port)) = target.filter(|_| node.os().is_linux()) else { return Ok(()) };
        let knock = node.run(&node.as_probe(&linux::knock(address, port))).await?;
        if knock.succeeded()
            || !controller.run(&controller.as_probe(&linux::knock("127.0.0.1", port))).await?.succeeded()
        {
            return Ok(());
        }
        Err(node.broken(
            &format!("reach its controller at {address}:{port}"),
            format!("{}\nlook at the engine's name service and the host's firewall", knock.describe_failure()),
        ))
    }

    /// Runs a command on `host` that sets `node` up.
    async fn set_up(&self, node: &Node, host: &Node, expected: &str, command: &Command) -> Result<(), Abort> {
        let output = host.run(command).await?;
        if output.succeeded() {
            Ok(())
        } else {
            Err(self.blame(node, expected, output.exit.to_string(), &output).await)
        }
    }

    /// An agent that cannot be set up has failed; a controller that cannot is a broken testbed.
    async fn blame(&self, node: &Node, expected: &str, observed: String, output: &Output) -> Abort {
        if output.exit == Exit::TimedOut
            && let Err(starved) = node.rule_out_starvation(&format!("\"{expected}\"")).await
        {
            return starved;
        }
        match node.is_agent() {
            true => Verdict::failed(expected, observed).evidence(output.last_lines()).into(),
            false => node.broken(&format!("see that {expected}"), output.describe_failure()),
        }
    }
}
