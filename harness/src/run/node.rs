//! A running node: its transport, with every command recorded, and what the steps have done to it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::Abort;
use super::polled::Marks;
use super::snapshot::Progress;
use super::transcript::Transcript;
use crate::agent::{self, Role, RoleName};
use crate::backend::relay::Relay;
use crate::backend::{Ability, Backend, Kind};
use crate::check::Baseline;
use crate::command::{self, Command, Os, Output};
use crate::host;
use crate::packages::{Offer, Release};
use crate::plan::NodePlan;
use crate::platform::facts::{Facts, Scope, Subject};
use crate::platform::{Manager, Survey, linux};
use crate::scenario::Fault;
use crate::transport::{Transport, Upload};
use crate::version::Version;

/// Runnable processes per core above which a missed deadline says nothing about the agent.
const STARVED: f64 = 8.0;

pub(super) struct Node {
    pub(super) index: usize,
    pub(super) plan: NodePlan,
    pub(super) role: Role,
    pub(super) manager: Manager,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) handle: String,
    /// Those that end at it: its own, or on a controller, its agents'.
    pub(super) relays: Vec<Relay>,
    pub(super) slowdown: u32,
    pub(super) transport: Arc<dyn Transport>,
    pub(super) transcript: Arc<Transcript>,
    pub(super) history: Mutex<History>,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) installed: Option<Installed>,
    pub(super) snapshots: Progress,
    pub(super) is_enrolled: bool,
    pub(super) baseline: Option<Baseline>,
    pub(super) upgraded_since_baseline: bool,
    /// Faults that wait for the next upgrade.
    pub(super) armed: Vec<Fault>,
    /// On Windows and macOS. A Linux node keeps its own.
    pub(super) marks: Marks,
    /// What an installer's exit code has said since the last boot.
    pub(super) asked_for_reboot: Option<String>,
    /// The system's own signs of a due reboot, when it was last looked at.
    pub(super) reboot_signs: Vec<String>,
}

impl History {
    pub(super) fn why_reboot(&self) -> Vec<String> {
        self.asked_for_reboot.iter().chain(&self.reboot_signs).cloned().collect()
    }
}

/// What the node should have, by the steps so far.
#[derive(Clone)]
pub(super) struct Installed {
    /// As the scenario calls it. Only for `dev` is that not `version`.
    pub(super) name: Version,
    pub(super) version: Version,
    pub(super) pins: Vec<(String, String)>,
}

impl Installed {
    pub(super) fn new(release: &Release, offer: &Offer) -> Self {
        Self { name: release.version.clone(), version: offer.version.clone(), pins: offer.pins.clone() }
    }
}

impl Node {
    pub(super) fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn installed(&self) -> Result<Installed, Abort> {
        self.history().installed.clone().ok_or_else(|| self.broken("look at the agent", "it is not installed yet"))
    }

    pub(super) fn is_agent(&self) -> bool {
        self.plan.role == RoleName::Agent
    }

    /// An agent under Wine takes 10 s and more for an answer, and each repeated question slows it further.
    pub(super) fn answer_slowdown(&self) -> u32 {
        self.slowdown * if self.plan.platform.is_wine() { 10 } else { 1 }
    }

    pub(super) fn os(&self) -> Os {
        self.manager.os()
    }

    /// One of the definition's scripts, about this node and for its shell.
    pub(super) fn own_command(&self, script: &str) -> Command {
        agent::command_on(self.os(), script, &self.plan.id)
    }

    pub(super) fn subject(&self) -> Subject {
        self.role.subject(self.manager.format())
    }

    pub(super) fn broken(&self, operation: &str, cause: impl std::fmt::Display) -> Abort {
        Abort::Testbed(format!("{}: cannot {operation}: {cause}", self.plan.name))
    }

    pub(super) async fn run(&self, command: &Command) -> Result<Output, Abort> {
        let since = Instant::now();
        tracing::debug!(node = self.handle, "a command starts");
        let output = self.transport.run(command).await?;
        self.transcript.command(&self.plan.name, command, &output, since)?;
        Ok(output)
    }

    /// For the harness's own commands, whose failure is never the agent's. Returns standard output.
    pub(super) async fn must(&self, operation: &str, command: &Command) -> Result<String, Abort> {
        let output = self.run(&self.as_probe(command)).await?;
        if output.succeeded() { Ok(output.stdout) } else { Err(self.broken(operation, output.describe_failure())) }
    }

    /// On a slow node, a command of the harness's own gets more time, and polls less often.
    pub(super) fn as_probe(&self, command: &Command) -> Command {
        command.clone().probe().timeout(command.timeout * self.slowdown).env("PACE", self.slowdown.to_string())
    }

    /// Call after what the harness wrote must survive the next boot.
    pub(super) async fn persist(&self) -> Result<(), Abort> {
        if self.plan.backend.can(Ability::Reboot) && self.os().is_linux() {
            self.must("write its files to disk", &linux::persist()).await?;
        }
        Ok(())
    }

    /// By which its controller reaches it. A shared one is in several networks, where only a handle is unique.
    pub(super) fn address(&self) -> &str {
        if self.plan.backend == Kind::Docker { &self.handle } else { &self.plan.name }
    }

    pub(super) async fn put(&self, files: &[Upload]) -> Result<(), Abort> {
        if files.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = files.iter().map(Upload::name).collect();
        self.transcript.note(&format!("{} receives {}", self.plan.name, paths.join(" ")))?;
        Ok(self.transport.put(files).await?)
    }

    /// Looks at the agent.
    pub(super) async fn survey(&self, scope: Scope) -> Result<Facts, Abort> {
        self.survey_of(&self.subject(), scope).await
    }

    pub(super) async fn survey_of(&self, subject: &Subject, scope: Scope) -> Result<Facts, Abort> {
        let survey = Survey::new(self.manager, subject, scope);
        let facts = survey.parse(&self.run(&self.as_probe(&survey.command)).await?);
        Ok(if self.os().is_linux() { facts } else { self.complete(facts, subject, scope).await })
    }

    /// Call when a deadline has passed, before the agent is blamed for it.
    pub(super) async fn rule_out_starvation(&self, deadline_for: &str) -> Result<(), Abort> {
        let load = match self.plan.backend.is_virtual() || !self.os().is_linux() {
            true => host::Load::read().map(|load| load.last_minute),
            false => linux::parse_load_per_core(&self.must("read the host's load", &linux::read_load()).await?),
        };
        match load {
            Some(load) if load > STARVED => Err(self.broken(
                &format!("judge the missed deadline for {deadline_for}"),
                format!("the host's load was {load:.0} per core; lower --jobs or free the host"),
            )),
            _ => Ok(()),
        }
    }

    /// One command brings the ends of them all. Only a longer one is then fetched by itself, if it is wanted `whole`.
    pub(super) async fn save_logs(&self, whole: bool) -> Result<(), Abort> {
        const END: usize = 256 << 10;
        if !self.os().is_linux() {
            return self.fetch_and_save_logs().await;
        }
        let (frame, files) = (
            command::random_mark(),
            self.role.logs.iter().map(String::as_str).chain(self.manager.logs().iter().copied()),
        );
        let ends = self.transport.run(&self.as_probe(&linux::read_logs(&frame, END, files))).await?.stdout;
        for (name, end) in ends.split(&format!("{frame} ")).filter_map(|part| part.split_once('\n')) {
            let text = match end.len() {
                ..END => end.into(),
                _ if !whole => format!("[only its end]\n{end}"),
                _ => {
                    let output = self
                        .transport
                        .run(&if name == "journal" { linux::read_journal() } else { linux::read_file(name) })
                        .await?;
                    output.stdout + if output.truncated { "\n[cut at the limit]\n" } else { "" }
                }
            };
            self.transcript.save(&self.plan.name, name, &text)?;
        }
        Ok(())
    }
}
