//! The steps `run`, `remote`, `wait` and `expect`.

use std::time::{Duration, Instant};

use super::Abort;
use super::node::Node;
use super::testbed::{Findings, Testbed};
use crate::agent::channel::Delivery;
use crate::check::expect;
use crate::command::{Command, Exit};
use crate::plan::{Probe, Step};
use crate::platform::facts::{Scope, Subject};
use crate::platform::{linux, system};
use crate::results::Verdict;
use crate::scenario::Expect;

pub(super) const SCRIPT_TIMEOUT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(500);

impl Testbed<'_> {
    pub(super) async fn probe(&self, step: &Step, node: &Node, probe: &Probe) -> Result<Findings, Abort> {
        let limit = step.timeout.unwrap_or(if matches!(probe, Probe::Run(_) | Probe::PowerShell(_)) {
            SCRIPT_TIMEOUT * node.slowdown
        } else {
            self.cell.timeouts.answer
        });
        let misses = self.try_once(step, node, probe, limit, Delivery::Once).await?;
        // An expectation is a finding, and the cell goes on. A plain step that fails leaves the node unknown.
        Ok(findings(step, node, misses, step.expect.is_none()))
    }

    pub(super) async fn wait(&self, step: &Step, node: &Node, probe: &Probe) -> Result<Findings, Abort> {
        let (limit, started) = (step.timeout.unwrap_or(self.cell.timeouts.answer), Instant::now());
        loop {
            // The last try gets time enough to show what is wrong, rather than only to time out.
            let left = limit.saturating_sub(started.elapsed()).max(4 * POLL * node.slowdown);
            let mut misses = self.try_once(step, node, probe, left, Delivery::UntilAnswered).await?;
            if !misses.is_empty() && started.elapsed() < limit {
                tokio::time::sleep(POLL).await;
                continue;
            }
            for observed in misses.iter_mut().filter_map(|miss| miss.observed.as_mut()) {
                node.rule_out_starvation(&step.name).await?;
                *observed = format!("timed out after {} s: {observed}", limit.as_secs());
            }
            return Ok(findings(step, node, misses, true));
        }
    }

    async fn try_once(
        &self,
        step: &Step,
        node: &Node,
        probe: &Probe,
        limit: Duration,
        delivery: Delivery,
    ) -> Result<Vec<Verdict>, Abort> {
        let expect = &step.expect.clone().unwrap_or_default();
        let (mut misses, timed_out) = match probe {
            Probe::Run(script) | Probe::PowerShell(script) => {
                let command =
                    if matches!(probe, Probe::Run(_)) { user_script(node, script) } else { system::powershell(script) };
                let output = node.run(&command.env("NODE_ID", self.id_of(node)).timeout(limit)).await?;
                (expect::of_script(expect, &output), output.exit == Exit::TimedOut)
            }
            Probe::Remote(call) => {
                let reply = self.call(node, call, limit, delivery).await?;
                (expect::of_call(expect, reply.as_ref()), reply.is_none())
            }
            Probe::Look => (Vec::new(), false),
        };
        if timed_out {
            node.rule_out_starvation(&step.name).await?;
        }
        misses.extend(look_at_node(node, expect).await?);
        Ok(misses)
    }
}

pub(super) fn user_script(node: &Node, script: &str) -> Command {
    system::user_script(node.os(), script).env("NODE_ID", &node.plan.id)
}

fn findings(step: &Step, node: &Node, misses: Vec<Verdict>, a_miss_ends_cell: bool) -> Findings {
    if misses.is_empty() {
        return Findings::of_step(step, node, [Verdict::passed("as expected")]);
    }
    Findings { ends_cell: a_miss_ends_cell, ..Findings::of_step(step, node, misses) }
}

pub(super) async fn look_at_node(node: &Node, expect: &Expect) -> Result<Vec<Verdict>, Abort> {
    let mut misses = Vec::new();
    let or_error = |found: Result<Vec<Verdict>, String>| found.unwrap_or_else(|cause| vec![Verdict::error(cause)]);
    for file in &expect.file {
        let state = node
            .survey_of(&Subject { config: vec![file.path.0.clone()], ..Subject::default() }, Scope::Path)
            .await?
            .path;
        let read = match file.content {
            Some(_) if !node.os().is_linux() => node.fetch_text(&file.path.0).await,
            Some(_) => Some(node.run(&linux::read_file(&file.path.0)).await?)
                .filter(|output| output.succeeded() && !output.truncated)
                .map(|output| output.stdout),
            None => None,
        };
        misses.extend(or_error(state.map(|found| expect::of_file(file, found.first(), read.as_deref()))));
    }
    if let Some(wanted) = &expect.reboot_due {
        misses.extend(expect::of_reboot(wanted, &node.why_reboot().await?));
    }
    for service in &expect.service {
        let state = node
            .survey_of(&Subject { service: service.name.clone(), ..Subject::default() }, Scope::Service)
            .await?
            .service;
        misses.extend(or_error(state.map(|found| expect::of_service(service, &found))));
    }
    if !expect.package.is_empty() {
        let packages = node
            .survey_of(
                &Subject {
                    packages: expect.package.iter().map(|package| package.name.clone()).collect(),
                    ..node.subject()
                },
                Scope::Packages,
            )
            .await?
            .packages;
        misses.extend(or_error(
            packages
                .map(|found| expect.package.iter().flat_map(|package| expect::of_package(package, &found)).collect()),
        ));
    }
    Ok(misses)
}
