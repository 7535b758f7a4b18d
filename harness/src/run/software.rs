//! The step that installs other software than the agent, and what any installer's run has in common.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Abort;
use super::node::Node;
use super::testbed::{Findings, Testbed};
use crate::agent::upgrade_variables;
use crate::check::{self, exit_code};
use crate::command::{Exit, Output};
use crate::packages::Offer;
use crate::plan::{Software, Step};
use crate::platform::facts::{Facts, Scope, Subject, Transaction};
use crate::platform::{Codes, Meaning, linux};
use crate::platform::{Installation, system};
use crate::results::{CheckResult, Status, Verdict};
use crate::scenario::CheckId;

const WHILE_BUSY: Duration = Duration::from_secs(5);

impl Node {
    pub(super) fn installation(&self, offer: &Offer, arguments: Vec<String>) -> Installation {
        let file = system::path(self.os(), &format!("repository/{}", offer.files[0].0));
        Installation { installer: self.manager.installer(), pins: offer.pins.clone(), file, arguments }
    }

    /// For set-up alone: an installer that finds another one at work is tried again until `limit`.
    pub(super) async fn install_patiently(
        &self,
        installation: &Installation,
        codes: &Codes,
        limit: Duration,
    ) -> Result<Output, Abort> {
        let started = Instant::now();
        loop {
            let output = self.run(&installation.command().timeout(limit)).await?;
            let is_busy = matches!(output.exit, Exit::Code(code) if codes.meaning(code) == Meaning::Busy);
            if !is_busy || started.elapsed() + WHILE_BUSY >= limit {
                return Ok(output);
            }
            tokio::time::sleep(WHILE_BUSY).await;
        }
    }

    pub(super) fn note_exit(&self, code: u32, codes: &Codes) {
        if codes.meaning(code) == Meaning::RebootDue {
            self.history().asked_for_reboot = Some(format!("an installer ended with {}", codes.describe(code)));
        }
    }

    /// Call with a look at all of the node.
    pub(super) fn note_reboot(&self, facts: &Facts, installer: Option<&Codes>) {
        if let (Ok(Transaction::Exited { code, .. }), Some(codes)) = (&facts.transaction, installer) {
            self.note_exit(*code, codes);
        }
        if let Ok(signs) = &facts.reboot {
            self.history().reboot_signs.clone_from(signs);
        }
    }

    /// Empty if none is due.
    pub(super) async fn why_reboot(&self) -> Result<Vec<String>, Abort> {
        let operation = "ask whether a reboot is due";
        let signs = match self.os().is_linux() {
            true => self.must(operation, &linux::why_reboot()).await?.lines().map(Into::into).collect(),
            false => self
                .survey_of(&Subject::default(), Scope::Reboot)
                .await?
                .reboot
                .map_err(|cause| self.broken(operation, cause))?,
        };
        let mut history = self.history();
        history.reboot_signs = signs;
        Ok(history.why_reboot())
    }
}

impl Testbed<'_> {
    pub(super) async fn install_software(
        &self,
        step: &Step,
        node: &Arc<Node>,
        software: &Software,
    ) -> Result<Findings, Abort> {
        let Software { package, release, via, codes, .. } = software;
        let offer = self.supplies.software(node.index, software);
        self.serve(node, offer).await?;
        let subject = Subject {
            packages: vec![package.clone()],
            config: Vec::new(),
            identity: Vec::new(),
            renumbering: None,
            ..node.subject()
        };
        self.mark_logs_for(node, &subject).await?;
        let installation = node.installation(offer, software.arguments.clone());
        let route = node
            .plan
            .agent
            .route(via, &upgrade_variables(&node.plan.id, "", release.version.as_str(), &installation))?;
        let trigger = self
            .trigger(node, &route, &installation, Some(codes), step.timeout.unwrap_or(self.cell.timeouts.upgrade))
            .await?;
        let facts = node.survey_of(&subject, Scope::All).await?;
        node.note_reboot(&facts, Some(codes));
        let verdicts = [
            (CheckId::ExitCode, exit_code::of_software(&trigger, &facts, codes)),
            (CheckId::PackageDb, check::database(&facts)),
        ];
        let ends_cell = verdicts[1].1.as_ref().is_ok_and(|verdict| verdict.status == Status::Failed);
        let checks = verdicts.map(|(id, verdict)| {
            let verdict = if self.cell.checks.off.contains(&id) {
                check::switched_off()
            } else {
                verdict.unwrap_or_else(Verdict::error)
            };
            CheckResult::new(id.to_string(), &node.plan.name, &step.name, verdict)
        });
        Ok(Findings { checks: checks.into(), ends_cell, ..Findings::default() })
    }
}
