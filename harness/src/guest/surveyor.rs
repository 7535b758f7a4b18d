//! Looks at the whole of a Linux node.

use std::time::Instant;

use super::connection::Connection;
use crate::outcome::Abort;
use crate::platform::facts::{Probe, Subject};
use crate::platform::machine::{self, Activity, Digests, Extent, Machine, Question};
use crate::platform::service_events::{self, ServiceEvent};

#[derive(Clone, Copy)]
pub(crate) struct Surveyor<'a>(pub(super) &'a Connection);

impl Surveyor<'_> {
    pub(crate) async fn machine(self, subject: &Subject) -> Result<Probe<Machine>, Abort> {
        self.ask(machine::survey(subject)).await
    }

    pub(crate) async fn activity(self, subject: &Subject) -> Result<Probe<Activity>, Abort> {
        self.ask(machine::sample(subject)).await
    }

    pub(crate) async fn digests(self, wanted: &[(String, Extent)]) -> Result<Probe<Digests>, Abort> {
        if wanted.is_empty() { Ok(Ok(Digests::new())) } else { self.ask(machine::digests(wanted)).await }
    }

    /// Since the logs were marked. `None` if the journal cannot say.
    pub(crate) async fn service_events(self, unit: &str) -> Option<Vec<ServiceEvent>> {
        let output = self.0.probe(&service_events::ask(unit)).await.ok().filter(|output| output.succeeded())?;
        service_events::parse(&output.stdout)
    }

    /// The transcript gets the command alone, since the answer is large and holds the text of configuration files.
    async fn ask<T: Send + 'static>(self, question: Question<T>) -> Result<Probe<T>, Abort> {
        let (Self(connection), since) = (self, Instant::now());
        let output = connection.transport.run(&connection.as_probe(&question.command)).await?;
        let (name, seconds) = (&connection.name, since.elapsed().as_secs_f64());
        connection
            .transcript
            .note(&format!("{name}$ {}\n  ({} after {seconds:.2} s)", question.command, output.exit))?;
        let read = tokio::task::spawn_blocking(move || question.read(&output)).await;
        read.map_err(|cause| connection.broken("read a survey", cause))
    }
}
