//! Looks at a node before and after a change, and hands what it sees to the checks.

use std::collections::BTreeMap;

use super::Abort;
use super::node::{Installed, Node};
use super::testbed::{Findings, Testbed};
use crate::agent::{Loader, Timeouts};
use crate::check::loader::{self, Audit, Explanations, Inventory, Loaded};
use crate::check::{self, Answer, Baseline, Observation, Trigger, diagnosis, differences};
use crate::plan::Step;
use crate::platform::facts::{Probe, Scope};
use crate::platform::linux::{self, Settled, Settling};
use crate::results::{CheckResult, Diagnosis, Difference, Hop, Verdict};
use crate::scenario::CheckId;
use crate::template::as_text;

impl Testbed<'_> {
    /// Confirms that the node is where the steps so far should have left it, and records it.
    pub(super) async fn take_baseline(&self, node: &Node) -> Result<(), Abort> {
        let Installed { version, pins, .. } = node.installed()?;
        let not_ready = |observed: String| {
            Abort::from(Verdict::failed(format!("to begin with, {version} is installed, runs and answers"), observed))
        };
        let unusable = |cause: &str| node.broken("take the baseline", cause);
        match self.ask_version(node).await? {
            Answer::Silent(why) => return Err(not_ready(why)),
            Answer::Given(reply) if as_text(&reply.value) != version.as_str() => {
                return Err(not_ready(format!("it runs {}", as_text(&reply.value))));
            }
            _ => {}
        }
        let loaded = match self.loaded(node).await? {
            Loaded::Listed(loaded) => loaded,
            Loaded::NotAsked(_) => Inventory::new(),
            Loaded::Refused(cause) | Loaded::Unknown(cause) => return Err(unusable(&cause)),
        };
        let may_be_empty =
            |kind: &str| node.plan.agent.loader.as_ref().is_some_and(|loader| loader.lists[kind].may_be_empty);
        if let Some((kind, _)) = loaded.iter().find(|(kind, names)| names.is_empty() && !may_be_empty(kind)) {
            return Err(unusable(&format!("the agent lists no {kind} at all")));
        }
        let trusted_key = self.trusted_key(node).await?.transpose().map_err(|cause| unusable(&cause))?;
        if trusted_key.as_deref() == Some("") {
            return Err(unusable("the controller shows no key for it"));
        }

        let facts = node.survey(Scope::Baseline).await?;
        let mut wrong = check::wrong_versions(facts.packages.as_ref().map_err(|cause| unusable(cause))?, &pins);
        let service = facts.service.as_ref().map_err(|cause| unusable(cause))?;
        wrong.extend((!service.is_active()).then(|| format!("its service is {}", service.active)));
        if !wrong.is_empty() {
            return Err(not_ready(wrong.join("; ")));
        }
        self.mark_logs(node).await?;
        let mut history = node.history();
        history.baseline = Some(Baseline { version, facts, trusted_key: trusted_key.unwrap_or_default(), loaded });
        history.upgraded_since_baseline = false;
        Ok(())
    }

    async fn loaded(&self, node: &Node) -> Result<Loaded, Abort> {
        let Some(loader) = self.loader(node) else { return Ok(Loaded::NotAsked("nothing is to be listed")) };
        match self.why_not_asked(node).filter(|_| !node.is_agent() || loader.needs_channel()) {
            Some(why) => Ok(Loaded::NotAsked(why)),
            None => self.list_loaded(node, loader).await,
        }
    }

    fn loader<'a>(&self, node: &'a Node) -> Option<&'a Loader> {
        node.plan.agent.loader.as_ref().filter(|_| !self.cell.checks.off.contains(&CheckId::Loader))
    }

    /// `None` where there is nothing to audit with.
    pub(super) async fn audit_loader(&self, node: &Node) -> Result<Option<Probe<Audit>>, Abort> {
        let Some(script) = self.loader(node).and_then(|loader| loader.audit.as_ref()).filter(|_| node.is_agent())
        else {
            return Ok(None);
        };
        let _core = self.core().await;
        let output = node.run(&node.own_command(script)).await?;
        let audit = serde_json::from_str(&output.stdout).ok().filter(|_| output.succeeded());
        Ok(Some(audit.ok_or_else(|| format!("cannot audit the loader: {}", output.describe_failure()))))
    }

    pub(super) async fn settle(&self, node: &Node) -> Result<Probe<Settled>, Abort> {
        let Timeouts { settle, answer, .. } = self.cell.timeouts;
        let settled = match node.os().is_linux() {
            true => {
                let output = node.run(&node.as_probe(&linux::settle(&node.role.service, settle, answer))).await?;
                linux::parse_settled(&output.stdout)
                    .ok_or_else(|| format!("cannot watch the service: {}", output.describe_failure()))
            }
            false => node.poll_service(settle, answer).await?,
        };
        if settled.as_ref().is_ok_and(|settled| settled.outcome == Settling::Unsettled) {
            node.rule_out_starvation("the service to settle").await?;
        }
        Ok(settled)
    }

    /// Runs the checks `ids`. `trigger` is how this step's upgrade of this node went.
    pub(super) async fn examine(
        &self,
        step: &Step,
        node: &Node,
        ids: &[CheckId],
        trigger: Option<Trigger>,
        hop: Option<&Hop>,
    ) -> Result<Findings, Abort> {
        let seen = self.observe(node, trigger, ids.contains(&CheckId::Loader)).await?;
        Ok(self.judge(step, node, ids, &seen, hop))
    }

    pub(super) async fn observe(
        &self,
        node: &Node,
        trigger: Option<Trigger>,
        with_loader: bool,
    ) -> Result<Observation, Abort> {
        let settled = self.settle(node).await?;
        let answer = self.ask_version(node).await?;
        let (loaded, audit) = match with_loader && !answer.is_failure() {
            true => (self.loaded(node).await?, self.audit_loader(node).await?),
            false => (Loaded::Unknown("the agent was not asked".into()), None),
        };
        let trusted_key = self.trusted_key(node).await?;
        // Last, so that it also shows what the questions above did to the agent.
        let facts = node.survey(Scope::All).await?;

        let codes = node.role.codes(node.manager);
        node.note_reboot(&facts, trigger.as_ref().map(|_| &codes));
        let Installed { version, pins, .. } = node.installed()?;
        let (before, upgraded) = {
            let history = node.history();
            (history.baseline.clone(), history.upgraded_since_baseline)
        };
        let mut seen = Observation {
            role: node.plan.role,
            os: node.os(),
            is_wine: node.plan.platform.is_wine(),
            codes,
            before,
            trigger,
            upgraded,
            version,
            pins,
            settled,
            answer,
            trusted_key,
            loaded,
            explanations: Ok(BTreeMap::new()),
            audit,
            facts,
        };
        seen.explanations = self.explain_losses(node, &seen).await?;
        Ok(seen)
    }

    async fn explain_losses(&self, node: &Node, seen: &Observation) -> Result<Explanations, Abort> {
        let question = node.plan.agent.loader.as_ref().and_then(|loader| {
            let lost = loader::losses(seen, loader, &self.cell.checks.loader).unexplained;
            let script = loader.explain.as_ref().filter(|_| !lost.is_empty())?;
            Some(node.own_command(script).stdin(serde_json::json!(lost).to_string()))
        });
        let Some(question) = question else { return Ok(Ok(BTreeMap::new())) };
        let _core = self.core().await;
        let output = node.run(&question).await?;
        Ok(serde_json::from_str(&output.stdout).map_err(|_| output.describe_failure()))
    }

    pub(super) fn judge(
        &self,
        step: &Step,
        node: &Node,
        ids: &[CheckId],
        seen: &Observation,
        hop: Option<&Hop>,
    ) -> Findings {
        let verdicts = check::judge(ids, seen, &node.plan.agent, &self.cell.checks);
        let diagnoses = diagnosis::diagnose(&node.plan.agent.diagnoses, seen, &verdicts).into_iter();
        let (node, step) = (&node.plan.name, &step.name);
        let result = |(id, verdict): (CheckId, _)| CheckResult {
            hop: hop.cloned(),
            ..CheckResult::new(id.to_string(), node, step, verdict)
        };
        Findings {
            diagnoses: diagnoses
                .map(|(says, evidence)| Diagnosis { node: node.clone(), step: step.clone(), says, evidence })
                .collect(),
            checks: verdicts.into_iter().map(result).collect(),
            differences: differences::between(seen)
                .into_iter()
                .map(|[what, before, after]| Difference { node: node.clone(), step: step.clone(), what, before, after })
                .collect(),
            ends_cell: hop.is_some() && seen.is_beyond_testing(),
            ..Findings::default()
        }
    }
}
