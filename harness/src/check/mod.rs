//! Facts to verdicts. Pure, and with no knowledge of any agent, version or bug.
//!
//! A check never passes on a probe that failed: `?` on a [`Probe`] makes its verdict an error.

pub(crate) mod apply;
pub(crate) mod baseline;
pub(crate) mod causes;
mod channel;
pub(crate) mod diagnosis;
mod diff;
pub(crate) mod differences;
pub(crate) mod exit_code;
pub(crate) mod expect;
mod files;
pub(crate) mod loader;
mod logs;
pub(crate) mod machine;
mod packages;
mod service;
pub(crate) mod system;
#[cfg(test)]
mod tests;
pub(crate) mod tree;
mod whole_machine;

use std::sync::Arc;
use std::time::Duration;

use crate::agent::channel::Reply;
use crate::agent::{Definition, RoleName};
use crate::command::Output;
use crate::observe::{Settled, Settling};
use crate::platform::facts::{Facts, Probe, Subject};
use crate::platform::{Abilities, Codes};
use crate::results::{Problem, Status, Verdict};
use crate::scenario::{CheckId, Checks};
use crate::version::Version;

pub(crate) use packages::{database, wrong_versions};

use loader::{Audit, Explanations, Inventory, Loaded};
use machine::Whole;
use tree::TreeView;

/// What the steps so far should have made of a node.
#[derive(Debug, Clone)]
pub(crate) struct Expected {
    pub(crate) version: Version,
    /// Each of the agent's packages, with the package version that it should have.
    pub(crate) pins: Vec<(String, String)>,
    /// Whether its service should be active, and so answer.
    pub(crate) is_running: bool,
}

/// A node before a change.
#[derive(Debug, Clone)]
pub(crate) struct Baseline {
    pub(crate) expected: Expected,
    pub(crate) facts: Facts,
    pub(crate) trusted_key: String,
    pub(crate) loaded: Inventory,
    /// `None` on a system that has no such survey.
    pub(crate) whole: Option<Probe<Arc<Whole>>>,
    /// `None` unless a tree has been applied to it.
    pub(crate) tree: Option<Probe<Arc<TreeView>>>,
}

/// A node after a change, and how the change went.
#[derive(Debug, Clone)]
pub(crate) struct Observation {
    pub(crate) role: RoleName,
    pub(crate) subject: Subject,
    pub(crate) abilities: Abilities,
    pub(crate) codes: Codes,
    pub(crate) before: Option<Baseline>,
    /// Set when this very step upgraded the node.
    pub(crate) trigger: Option<Trigger>,
    /// Whether the node has been upgraded since `before`, and since its last reboot.
    pub(crate) upgraded: bool,
    /// Whether it has booted since `before`.
    pub(crate) has_booted: bool,
    /// Set if its system has been upgraded to a new release since `before`.
    pub(crate) new_system: Option<system::NewSystem>,
    pub(crate) expected: Expected,
    pub(crate) settled: Probe<Settled>,
    pub(crate) answer: Answer,
    /// `None` for a controller, and in a cell without one.
    pub(crate) trusted_key: Option<Probe<String>>,
    pub(crate) loaded: Loaded,
    pub(crate) explanations: Explanations,
    pub(crate) audit: Option<Probe<Audit>>,
    pub(crate) facts: Facts,
    /// `None` where there is none from before to compare it with, or no check of the step needs it.
    pub(crate) whole: Option<Probe<Arc<Whole>>>,
    /// `None` where it was not looked at.
    pub(crate) tree: Option<Probe<Arc<TreeView>>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Trigger {
    pub(crate) job: Job,
    /// The deadline, if the installer was still running when it passed.
    pub(crate) overran: Option<Duration>,
    /// The installer's own logs may then lack even its start.
    pub(crate) lost_power: bool,
    /// The installer was seen to start.
    pub(crate) has_begun: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Job {
    Returned(Reply),
    /// No return can come any more, for this reason.
    Lost(String),
    TimedOut(Duration),
    /// It ran over the harness's channel, with this result if it ended.
    Local(Option<Output>),
    /// It ran on another node, once for several.
    Elsewhere {
        succeeded: bool,
    },
}

impl Job {
    /// By its own report, which the checks do not take on trust.
    pub(crate) fn has_succeeded(&self) -> bool {
        match self {
            Self::Returned(reply) => reply.success,
            Self::Local(output) => output.as_ref().is_some_and(|output| output.succeeded()),
            Self::Elsewhere { succeeded } => *succeeded,
            _ => false,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Answer {
    /// The reply to the question for its version.
    Given(Reply),
    Silent(String),
    /// The question could not be put, which is not the agent's fault.
    Unknown(String),
    /// For this reason.
    NotAsked(&'static str),
}

impl Answer {
    pub(crate) fn is_failure(&self) -> bool {
        matches!(self, Self::Silent(_) | Self::Given(Reply { success: false, .. }))
    }
}

impl Observation {
    /// The surveys of the whole machine before and after, where there are any.
    fn surveys(&self) -> Probe<Option<[&Whole; 2]>> {
        let Some((old, new)) = self.before.as_ref().and_then(|before| before.whole.as_ref()).zip(self.whole.as_ref())
        else {
            return Ok(None);
        };
        Ok(Some([old.as_ref()?, new.as_ref()?]))
    }

    /// Whether the service should run, and is stopped or does not stay up.
    fn is_down(&self) -> bool {
        self.expected.is_running
            && (self.facts.service.as_ref().is_ok_and(|service| !service.is_active())
                || self.settled.as_ref().is_ok_and(|settled| settled.outcome != Settling::Settled))
    }

    /// After a hop that leaves the agent dead or the package database unsound, later steps mean nothing.
    pub(crate) fn is_beyond_testing(&self) -> bool {
        let is_dead = matches!(self.answer, Answer::Silent(_))
            || self.facts.service.as_ref().is_ok_and(|service| !service.is_active());
        is_dead && self.expected.is_running
            || database(&self.facts).is_ok_and(|verdict| verdict.status == Status::Failed)
    }
}

const NO_BASELINE: &str = "there is no earlier state to compare with";

pub(crate) fn switched_off() -> Verdict {
    Verdict::not_applicable("switched off in the scenario")
}

pub(crate) fn judge(
    ids: &[CheckId],
    seen: &Observation,
    agent: &Definition,
    options: &Checks,
) -> Vec<(CheckId, Verdict)> {
    let verdict = |id: CheckId| match id {
        _ if options.off.contains(&id) => Ok(switched_off()),
        CheckId::PackageDb | CheckId::PackageFiles | CheckId::InstalledVersion if seen.expected.pins.is_empty() => {
            Ok(Verdict::not_applicable("the agent installs itself, and is in no package database"))
        }
        CheckId::JobReturned => Ok(channel::job_returned(seen)),
        CheckId::ExitCode => exit_code::of_agent(seen),
        CheckId::PackageDb => database(&seen.facts),
        CheckId::PackageFiles => packages::files(seen),
        CheckId::InstalledVersion => packages::installed_version(seen),
        CheckId::ServiceState => service::state(seen),
        CheckId::AgentAnswers => Ok(channel::agent_answers(seen)),
        CheckId::RunningVersion => Ok(channel::running_version(seen)),
        CheckId::StaleProcesses => service::stale_processes(seen),
        CheckId::Identity => files::identity(seen, agent),
        CheckId::ConfigKept => files::config_kept(seen),
        CheckId::Loader => loader::judge(seen, agent, &options.loader),
        CheckId::Logs => logs::judge(seen, agent.crashes.as_ref()),
        CheckId::Tree => tree::judge(seen, agent, &options.allowed(id)),
        CheckId::FilesKept | CheckId::Privileges | CheckId::Listening | CheckId::OtherServices | CheckId::Resources => {
            whole_machine::judge(id, seen, &options.allowed(id))
        }
    };
    let mut verdicts: Vec<_> = ids.iter().map(|&id| (id, verdict(id).unwrap_or_else(Verdict::error))).collect();

    if let Some(system) = &seen.new_system {
        verdicts.iter_mut().for_each(|(id, verdict)| system.weigh(*id, verdict, seen));
    }
    if options.is_strict {
        verdicts.iter_mut().for_each(|(_, verdict)| fail_on_notices(verdict));
    }

    // A blocked check is harmless only while the failure that hides it is itself reported.
    let failed: Vec<_> =
        verdicts.iter().filter(|(_, verdict)| verdict.status == Status::Failed).map(|(id, _)| id.name()).collect();
    for (_, verdict) in verdicts.iter_mut().filter(|(_, verdict)| verdict.status == Status::Blocked) {
        if let Some(by) = verdict.reason.as_ref().filter(|by| !failed.contains(&by.as_str())) {
            *verdict = Verdict::error(format!(
                "it cannot run while `{by}` does not hold, and that check is not part of this step"
            ));
        }
    }
    verdicts
}

fn fail_on_notices(verdict: &mut Verdict) {
    verdict.problems.extend(verdict.notices.iter().map(|line| Problem::new("notice", "", line)));
    if verdict.status == Status::Passed && !verdict.problems.is_empty() {
        (verdict.status, verdict.observed) = (Status::Failed, None);
        verdict.expected = Some("no notice, since the run is strict".into());
    }
}

/// The end of a log, as evidence for a verdict that failed.
fn with_tail(verdict: Verdict, log: &Probe<String>) -> Verdict {
    match log {
        Ok(text) if verdict.status == Status::Failed => verdict.evidence(crate::command::tail(text, 8)),
        _ => verdict,
    }
}

/// What systemd itself said of the service, without the agent's own output.
fn with_service_events(verdict: Verdict, seen: &Observation) -> Verdict {
    let by_systemd =
        |journal: &String| journal.lines().filter(|line| line.contains(" systemd[1]: ")).collect::<Vec<_>>().join("\n");
    with_tail(verdict, &seen.facts.journal.as_ref().map(by_systemd).map_err(Clone::clone))
}

/// One line. Of a long text both ends are kept, since an error may stand at either.
fn shorten(text: &str) -> String {
    const EACH_END: usize = 150;
    // First, since a secret that is cut in two would no longer be found.
    let line: Vec<char> = crate::secrets::mask(text).split_whitespace().collect::<Vec<_>>().join(" ").chars().collect();
    if line.len() <= 2 * EACH_END {
        return String::from_iter(line);
    }
    format!("{} … {}", String::from_iter(&line[..EACH_END]), String::from_iter(&line[line.len() - EACH_END..]))
}
