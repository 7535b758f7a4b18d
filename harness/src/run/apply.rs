//! The step `apply`: a tree's files to where they are read, and its application on a node.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;

use super::Abort;
use super::node::Node;
use super::probe::look_at_node;
use super::testbed::{Findings, Testbed};
use crate::agent;
use crate::agent::apply::{Applier, Report};
use crate::check::{self, Answer, loader};
use crate::command::{Exit, tail};
use crate::plan::{Application, Step};
use crate::platform::facts::Scope;
use crate::platform::linux;
use crate::results::{Applied, Catalog, CheckResult, Status, Verdict};
use crate::scenario::CheckId;
use crate::transport::Upload;

const DEADLINE: Duration = Duration::from_secs(1800);
/// For the definition's program to report that the deadline has passed.
const GRACE: Duration = Duration::from_secs(30);

impl Testbed<'_> {
    fn applier(&self) -> &Applier {
        self.cell.agent.apply.as_ref().expect("planning refuses `apply` for an agent without it")
    }

    pub(super) async fn deliver(&self, node: &Node, application: &Application) -> Result<(), Abort> {
        for delivery in application.deliveries() {
            let files = self.runner.trees.merged(&delivery.roots);
            node.must(
                "remove what the tree no longer has",
                &linux::make_way_for_tree(&delivery.to, files.keys().copied()),
            )
            .await?;
            let uploads = files.iter().map(|(path, file)| {
                Upload::bytes(Upload::below(&delivery.to, path), file.content.clone()).mode(file.mode)
            });
            node.put(&uploads.collect::<Vec<_>>()).await?;
        }
        if let Some(script) = self.applier().synced.as_ref().filter(|_| !application.masterless) {
            node.must("have the controller read the tree anew", &agent::command(script, &node.plan.id)).await?;
        }
        Ok(())
    }

    pub(super) async fn apply(&self, step: &Step, node: &Node, application: &Application) -> Result<Findings, Abort> {
        let mut reports = vec![self.apply_once(step, node, application, false).await?];
        let mut misses = check::apply::failures(&reports[0]);
        if misses.is_empty() {
            misses.extend(self.await_aftermath(node, application, &reports[0]).await?);
        }
        // What is left after a failure is unknown, so later steps would mean nothing.
        let ends_cell = !misses.is_empty();
        if reports[0].errors.is_empty() {
            misses.extend(check::apply::of_run(&reports[0], &step.expect.clone().unwrap_or_default()));
        }
        if !ends_cell {
            if let Some(expect) = &step.expect {
                misses.extend(
                    expect.changes.iter().flat_map(|wanted| check::apply::unexpected_changes(&reports[0], wanted)),
                );
                misses.extend(look_at_node(node, expect).await?);
            }
            if application.idempotent {
                reports.push(self.apply_once(step, node, application, true).await?);
                misses.extend(check::apply::not_idempotent(&reports[1]));
            }
        }
        if misses.is_empty() {
            let again = if application.idempotent { "; none the second time" } else { "" };
            misses.push(
                Verdict::passed(check::apply::summary(&reports[0]) + again)
                    .evidence(check::apply::warnings(&reports[0])),
            );
        }

        let mut findings = Findings { ends_cell, ..Findings::of_step(step, node, misses) };
        let (node_name, step_name) = (&node.plan.name, &step.name);
        findings.applied.extend(reports.into_iter().zip(1..).map(|(report, round)| Applied {
            node: node_name.clone(),
            step: step_name.clone(),
            round,
            catalog: report.catalog,
            exit: report.exit.map(|exit| exit.code),
            states: report.states,
        }));
        if let Some(audit) = self.audit_loader(node).await? {
            let verdict = loader::with_audit(Verdict::passed("what the tree ships loads"), &audit);
            let verdict = verdict.unwrap_or_else(Verdict::error);
            // After a failed application, a probe that cannot run says nothing new.
            if !(ends_cell && verdict.status == Status::Error) {
                findings.checks.push(CheckResult::new(CheckId::Loader.to_string(), node_name, step_name, verdict));
            }
        }
        Ok(findings)
    }

    async fn apply_once(
        &self,
        step: &Step,
        node: &Node,
        application: &Application,
        again: bool,
    ) -> Result<Report, Abort> {
        let (applier, limit) = (self.applier(), step.timeout.unwrap_or(DEADLINE * node.slowdown));
        let (host, script) = match &applier.on_controller {
            _ if application.masterless => (node, &applier.masterless),
            Some(_) => (self.channel().0, &applier.on_controller),
            None => (node, &applier.on_node),
        };
        let request = json!({
            "target": node.plan.id,
            "masterless": application.masterless,
            "tree": application.tree.to,
            "pillar": application.pillar.as_ref().map(|pillar| &pillar.to),
            "states": application.states,
            "options": application.options,
            "again": again,
            "timeout": limit.as_secs(),
            "patience": self.cell.timeouts.answer.as_secs(),
            "pace": node.slowdown,
        });
        let script = script.as_ref().expect("planning refuses a way to apply that the definition lacks");
        let command = agent::command(script, &node.plan.id).stdin(request.to_string()).timeout(limit + GRACE);
        let output = {
            let _core = self.core().await;
            host.run(&command).await?
        };
        let mut report = match output.exit {
            Exit::TimedOut => Report::timed_out(limit),
            _ => Report::parse(&output)
                .map_err(|cause| host.broken(&format!("apply the tree to {}", node.plan.name), cause))?,
        };
        if report.errors.iter().any(|error| error.message.contains("timed out")) {
            node.rule_out_starvation(&step.name).await?;
        }
        let files = report
            .states
            .iter_mut()
            .map(|state| &mut state.file)
            .chain(report.errors.iter_mut().chain(&mut report.warnings).map(|error| &mut error.file));
        self.name_as_the_user_does(application, files.flatten());
        Ok(report)
    }

    /// Turns paths on the node into those of the user's own files.
    fn name_as_the_user_does<'a>(&self, application: &Application, paths: impl Iterator<Item = &'a mut String>) {
        let trees: Vec<_> = application
            .deliveries()
            .map(|delivery| (format!("{}/", delivery.to), self.runner.trees.merged(&delivery.roots)))
            .collect();
        for path in paths {
            if let Some(file) =
                trees.iter().find_map(|(folder, files)| files.get(std::ffi::OsStr::new(path.strip_prefix(folder)?)))
            {
                path.clone_from(&file.origin);
            }
        }
    }

    /// A tree may manage the agent and its controller, and restart them once its run is over. Returns
    /// what is wrong if they do not come back.
    async fn await_aftermath(
        &self,
        node: &Node,
        application: &Application,
        report: &Report,
    ) -> Result<Option<Verdict>, Abort> {
        let reached_controller =
            !application.masterless && report.catalog.is_none_or(|catalog| catalog == Catalog::Fresh);
        if !reached_controller || report.states.iter().all(|state| !state.changed) {
            return Ok(None);
        }
        if node.plan.twin.is_some() {
            try_join_all([node, self.channel().0].map(|node| self.settle(node))).await?;
            if let Some(observed) = self.why_not_serving().await? {
                let journal = self.channel().0.survey(Scope::All).await?.journal.unwrap_or_default();
                let verdict = Verdict::failed("the controller serves after its tree is applied", observed);
                return Ok(Some(verdict.evidence(tail(&journal, 8))));
            }
        }
        Ok(match self.ask_version(node).await? {
            Answer::Silent(why) => Some(Verdict::failed("the agent answers after the tree is applied", why)),
            _ => None,
        })
    }
}
