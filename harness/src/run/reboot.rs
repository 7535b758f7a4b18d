//! A machine's next boot, after the step `reboot` or a power cut, and the checks that follow it.

use std::time::{Duration, Instant};

use super::Abort;
use super::node::Node;
use super::testbed::{Findings, Testbed};
use crate::command::{Os, tail};
use crate::plan::Step;
use crate::platform::system;
use crate::results::Verdict;
use crate::scenario::{CheckId, Reboot};

pub(super) const BOOTS_AGAIN: &str = "the machine boots again";
/// Leaves room for a service that holds up the shutdown.
const BOOT: Duration = Duration::from_secs(300);
/// A connection that was made just before the machine went down is never closed.
const TRY: Duration = Duration::from_secs(10);

impl Testbed<'_> {
    pub(super) async fn reboot(&self, step: &Step, node: &Node, when: Reboot) -> Result<Findings, Abort> {
        let passed = |observed: String| Findings::of_step(step, node, [Verdict::passed(observed)]);
        if when == Reboot::IfRequired && node.why_reboot().await?.is_empty() {
            return Ok(passed("no reboot is due".into()));
        }
        let (core, started) = (self.core().await, Instant::now());
        self.mark_logs(node).await?;
        if node.plan.platform.is_wine() {
            let output = node.backend.transport(&node.handle, Os::Linux).run(&system::restart_wine()).await?;
            if !output.succeeded() {
                return Err(node.broken("restart Wine", output.describe_failure()));
            }
            self.note_boot(node);
        } else {
            let old = node.must("read the boot id", &system::read_boot_id(node.os())).await?;
            node.must("reboot", &system::reboot(node.os())).await?;
            self.await_boot(node, Some(&old), step.timeout).await?;
        }
        drop(core);
        let mut findings = passed(format!("it booted again after {} s", started.elapsed().as_secs()));
        findings.add(self.examine_after_boot(step, node).await?);
        Ok(findings)
    }

    /// Cuts the power, and switches it on again.
    pub(super) async fn cycle_power(&self, node: &Node) -> Result<(), Abort> {
        node.transcript.note(&format!("fault on {}: cut the power", node.plan.name))?;
        node.backend.cut_power(&node.handle).await?;
        node.transport.hang_up().await;
        let _core = self.core().await;
        node.backend.start_node(&node.handle).await?;
        self.await_boot(node, None, None).await
    }

    /// It has booted before, so if it does not now, what was done to it is to blame.
    async fn await_boot(&self, node: &Node, old_boot: Option<&str>, limit: Option<Duration>) -> Result<(), Abort> {
        let trouble = match node.await_connection(old_boot, limit).await? {
            Ok(()) => Some(node.run(&node.as_probe(&system::await_boot(node.os()))).await?)
                .filter(|output| !output.succeeded())
                .map(|output| format!("systemd did not finish starting: {}", output.describe_failure())),
            Err(why) => Some(why),
        };
        if let Some(observed) = trouble {
            node.rule_out_starvation("the boot").await?;
            let console = node.backend.log(&node.handle).and_then(|log| std::fs::read(log).ok()).unwrap_or_default();
            let evidence = tail(&String::from_utf8_lossy(&console), 10);
            return Err(Verdict::failed(BOOTS_AGAIN, observed).evidence(evidence).into());
        }
        for relay in &node.relays {
            relay.restart().await?;
        }
        self.note_boot(node);
        Ok(())
    }

    fn note_boot(&self, machine: &Node) {
        for mut history in self.with_twin(machine).map(Node::history) {
            (history.upgraded_since_baseline, history.asked_for_reboot, history.reboot_signs) =
                (false, None, Vec::new());
        }
    }

    pub(super) async fn examine_after_boot(&self, step: &Step, machine: &Node) -> Result<Findings, Abort> {
        let ids: Vec<_> = CheckId::all().filter(|id| ![CheckId::JobReturned, CheckId::ExitCode].contains(id)).collect();
        let mut findings = Findings::default();
        if machine.history().is_enrolled {
            self.announce(&format!("{}: checks", step.name));
            let seen = self.observe(machine, None, true).await?;
            findings = Findings { ends_cell: seen.is_beyond_testing(), ..self.judge(step, machine, &ids, &seen, None) };
            if !machine.is_agent() {
                findings.add(self.examine_served(step, &ids, None).await?);
            }
        }
        Ok(findings)
    }
}

impl Node {
    /// Waits until a boot other than `old_boot` answers. The inner error says why none did.
    pub(super) async fn await_connection(
        &self,
        old_boot: Option<&str>,
        limit: Option<Duration>,
    ) -> Result<Result<(), String>, Abort> {
        let limit = limit.unwrap_or(BOOT * self.slowdown);
        let started = Instant::now();
        loop {
            let why =
                match tokio::time::timeout(TRY * self.slowdown, self.transport.run(&system::read_boot_id(self.os())))
                    .await
                {
                    Ok(Ok(output)) if output.succeeded() && Some(output.stdout.as_str()) != old_boot => {
                        return Ok(Ok(()));
                    }
                    Ok(Ok(_)) => "it has not gone down".into(),
                    Ok(Err(error)) => error.cause,
                    Err(_) => "it does not answer".into(),
                };
            self.transport.hang_up().await;
            if self.plan.backend.is_virtual() && !self.backend.is_running(&self.handle).await? {
                return Err(self.broken("wait for its boot", "the machine is no longer running"));
            }
            if started.elapsed() > limit {
                return Ok(Err(format!("timed out after {} s: {why}", limit.as_secs())));
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
}
