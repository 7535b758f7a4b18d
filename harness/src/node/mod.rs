//! A running node: one machine in one role.

mod history;

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::agent::{self, Role, RoleName};
use crate::backend::relay::Relay;
use crate::backend::{Ability, Backend, Kind};
use crate::command::{Command, Os, Output};
use crate::guest::{self, Connection, Guest, Loan, Transcript};
use crate::host;
use crate::outcome::Abort;
use crate::packages::Offer;
use crate::plan::NodePlan;
use crate::platform::facts::{Facts, Scope, Subject};
use crate::platform::{Codes, Installation, system};
use crate::transport::{Transport, Upload};

pub(crate) use history::{History, Installed, Stages};

/// Runnable processes per core above which a missed deadline says nothing about the agent.
const STARVED: f64 = 8.0;
/// Leaves room for a service that holds up the shutdown.
const BOOT: Duration = Duration::from_secs(300);
/// A connection that was made just before the machine went down is never closed.
const ONE_TRY: Duration = Duration::from_secs(10);
/// How long a user's script may take, unless its step says otherwise.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) struct Node {
    pub(crate) index: usize,
    pub(crate) plan: NodePlan,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) handle: String,
    /// Those that end at it: its own, or on a controller, its agents'.
    pub(crate) relays: Vec<Relay>,
    pub(crate) connection: Connection,
    pub(crate) guest: Box<dyn Guest>,
    /// Set on a borrowed machine.
    pub(crate) loan: Option<Loan>,
    /// It is held while the link changes.
    pub(crate) link_is_cut: tokio::sync::Mutex<bool>,
    history: Mutex<History>,
}

impl Node {
    pub(crate) fn new(
        index: usize,
        plan: NodePlan,
        backend: Arc<dyn Backend>,
        handle: String,
        transcript: Arc<Transcript>,
        slowdown: u32,
    ) -> Self {
        let transport = backend.transport(&handle, plan.os());
        let connection = Connection { name: plan.name.clone(), transport, transcript, slowdown };
        let guest = guest::of(&plan.platform, connection.clone(), |os| backend.transport(&handle, os));
        let loan = plan.backend.is_borrowed().then(|| Loan::new(plan.os()));
        Self {
            index,
            plan,
            backend,
            handle,
            relays: Vec::new(),
            connection,
            guest,
            loan,
            link_is_cut: false.into(),
            history: Mutex::default(),
        }
    }

    /// It must not be taken twice in one statement.
    pub(crate) fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn installed(&self) -> Result<Installed, Abort> {
        let installed = self.history().installed.clone();
        let mut installed = installed.ok_or_else(|| self.broken("look at the agent", "it is not installed yet"))?;
        let is_meant_to_be_stopped = self.history().is_meant_to_be_stopped;
        installed.expected.is_running &= !is_meant_to_be_stopped && !self.subject().service.is_empty();
        Ok(installed)
    }

    pub(crate) fn role(&self) -> &Role {
        self.plan.agent.role(self.plan.role)
    }

    pub(crate) fn is_agent(&self) -> bool {
        self.plan.role == RoleName::Agent
    }

    pub(crate) fn os(&self) -> Os {
        self.plan.os()
    }

    pub(crate) fn slowdown(&self) -> u32 {
        self.connection.slowdown
    }

    pub(crate) fn answer_slowdown(&self) -> u32 {
        self.slowdown() * self.plan.platform.abilities().answer_slowdown
    }

    pub(crate) fn transport(&self) -> &dyn Transport {
        self.connection.transport.as_ref()
    }

    /// By which its controller reaches it. A shared one is in several networks, where only a handle is unique.
    pub(crate) fn address(&self) -> &str {
        if self.plan.backend == Kind::Docker { &self.handle } else { &self.plan.name }
    }

    /// What the definition names, and for a package, its siblings.
    pub(crate) fn named_subject(&self) -> Subject {
        let mut subject = self.role().subject(self.plan.platform.format);
        let has_siblings =
            self.plan.is_read_from_package() || !self.plan.packages.is_empty() && self.plan.twin.is_none();
        if let Some(installed) = self.history().installed.as_ref().filter(|_| has_siblings) {
            subject.packages = installed.expected.pins.iter().map(|(name, _)| name.clone()).collect();
        }
        subject
    }

    /// The same, with what its installed packages have shown.
    pub(crate) fn subject(&self) -> Subject {
        let named = self.named_subject();
        match &self.history().layout {
            Some(layout) => layout.apply_to(named),
            None => named,
        }
    }

    pub(crate) fn codes(&self) -> Codes {
        self.role().codes(self.plan.platform.manager())
    }

    /// One of the definition's scripts, about this node and for its shell.
    pub(crate) fn own_command(&self, script: &str) -> Command {
        agent::command_on(self.os(), script, &self.plan.id).probe()
    }

    /// One of the scenario's scripts. It may leave processes behind, so it does not share a session.
    pub(crate) fn user_script(&self, script: &str) -> Command {
        system::user_script(self.os(), script).env("NODE_ID", &self.plan.id).timeout(self.script_timeout())
    }

    pub(crate) fn script_timeout(&self) -> Duration {
        SCRIPT_TIMEOUT * self.slowdown()
    }

    pub(crate) fn installation(&self, offer: &Offer, arguments: Vec<String>) -> Installation {
        let file = system::path(self.os(), &format!("repository/{}", offer.files[0].0));
        Installation {
            installer: self.plan.platform.manager().installer(),
            pins: offer.pins.clone(),
            file,
            arguments,
            own: None,
        }
    }

    pub(crate) fn broken(&self, operation: &str, cause: impl Display) -> Abort {
        self.connection.broken(operation, cause)
    }

    pub(crate) fn note(&self, text: &str) -> Result<(), Abort> {
        self.connection.transcript.note(text)
    }

    pub(crate) async fn run(&self, command: &Command) -> Result<Output, Abort> {
        self.connection.run(command).await
    }

    pub(crate) async fn must(&self, operation: &str, command: &Command) -> Result<String, Abort> {
        self.connection.must(operation, command).await
    }

    pub(crate) async fn put(&self, files: &[Upload]) -> Result<(), Abort> {
        if let Some(loan) = &self.loan {
            loan.note(&self.connection, files).await?;
        }
        self.connection.put(files).await
    }

    /// Looks at the agent.
    pub(crate) async fn survey(&self, scope: Scope) -> Result<Facts, Abort> {
        self.guest.survey(&self.subject(), scope).await
    }

    /// Call after what the harness wrote must survive the next boot.
    pub(crate) async fn persist(&self) -> Result<(), Abort> {
        if self.plan.backend.can(Ability::Reboot) { self.guest.persist().await } else { Ok(()) }
    }

    /// Empty if none is due.
    pub(crate) async fn why_reboot(&self) -> Result<Vec<String>, Abort> {
        let signs = self.guest.reboot_signs().await?;
        let mut history = self.history();
        history.reboot_signs = signs;
        Ok(history.why_reboot())
    }

    /// The service's state, if it is stopped and has no process left that could answer.
    pub(crate) async fn stopped_for_good(&self) -> Result<Option<String>, Abort> {
        let facts = self.survey(Scope::Service).await?;
        let processes =
            if self.plan.platform.abilities().lists_no_processes.is_some() { Ok(Vec::new()) } else { facts.processes };
        let (Ok(service), Ok(processes)) = (facts.service, processes) else { return Ok(None) };
        let stopped = ["inactive", "failed"].contains(&service.active.as_str())
            && !processes.iter().any(|process| process.in_service);
        Ok(stopped.then_some(service.active))
    }

    /// Call when a deadline has passed, before the agent is blamed for it.
    pub(crate) async fn rule_out_starvation(&self, deadline_for: &str) -> Result<(), Abort> {
        let load = match self.plan.backend.is_virtual() {
            true => host::Load::read().map(|load| load.last_minute),
            false => self.guest.load().await?,
        };
        match load {
            Some(load) if load > STARVED => Err(self.broken(
                &format!("judge the missed deadline for {deadline_for}"),
                format!("the host's load was {load:.0} per core; lower --jobs or free the host"),
            )),
            _ => Ok(()),
        }
    }

    /// Waits until a boot other than `old_boot` answers. The inner error says why none did.
    pub(crate) async fn await_connection(
        &self,
        old_boot: Option<&str>,
        limit: Option<Duration>,
    ) -> Result<Result<(), String>, Abort> {
        let (limit, started) = (limit.unwrap_or(BOOT * self.slowdown()), Instant::now());
        loop {
            let question = system::read_boot_id(self.os());
            let why = match tokio::time::timeout(ONE_TRY * self.slowdown(), self.transport().run(&question)).await {
                Ok(Ok(output)) if output.succeeded() && Some(output.stdout.as_str()) != old_boot => return Ok(Ok(())),
                Ok(Ok(_)) => "it has not gone down".into(),
                Ok(Err(error)) => error.cause,
                Err(_) => "it does not answer".into(),
            };
            self.transport().hang_up().await;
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
