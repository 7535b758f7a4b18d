//! One controller for all the cells of a run that would each start the same one and leave it unchanged.
//!
//! It has a group of its own and joins the network of each such cell, so their agents still cannot reach
//! one another. The run's closing sweep removes it.

use std::sync::{Arc, Mutex};

use super::testbed::{Testbed, excuse};
use super::transcript::Transcript;
use super::{Keep, Stop};
use crate::results::{CellResult, Status};

impl Testbed<'_> {
    /// The handle of a controller that serves, or `None` if this cell needs its own.
    pub(super) async fn lease_controller(&self) -> Result<Option<String>, Stop> {
        let (runner, options) = (self.runner, &self.runner.options);
        // Whoever gets a shell may change anything.
        let may_be_entered = options.keep != Keep::Never || options.shell_on_failure;
        let Some(cell) = self.cell.shareable_controller().filter(|_| !may_be_entered) else { return Ok(None) };
        let (plan, release) = (&cell.nodes[0], cell.releases_of(0).next().expect("a controller is installed"));
        let inputs = (
            &plan.name,
            &plan.config,
            plan.memory,
            self.supplies.images[0].as_ref().map(|image| &image.id),
            &self.supplies.offer(0, release).files,
        );

        self.announce("wait for the shared controller");
        let start = async {
            let group = runner.store.workshop.new_group();
            let logs = options.output.join(format!(
                "logs/shared+{}+{}",
                plan.name,
                &crate::cache::key([format!("{inputs:?}")])[..6]
            ));
            let mut testbed = Testbed {
                cell: &cell,
                title: self.title.clone(),
                group,
                nodes: Vec::new(),
                shared: None,
                lifts: Mutex::default(),
                ..*self
            };
            testbed.boot(&Arc::new(Transcript::create(logs, runner.secrets)?), true).await?;
            for step in &cell.steps {
                if let (_, Err(stop)) = testbed.step(step).await {
                    return testbed.nodes[0].save_logs().await.and(Err(stop));
                }
            }
            Ok(testbed.nodes[0].handle.clone())
        };
        runner.controllers.get(&format!("{inputs:?}"), start).await.map(Some)
    }

    /// Nothing in this cell could have stopped a shared controller, so without one its failures are not the agent's.
    pub(super) async fn rule_out_lost_controller(&self, result: &mut CellResult) -> Result<(), Stop> {
        if self.shared.is_none() || result.with_status(Status::Failed).next().is_none() {
            return Ok(());
        }
        let lost = match self.why_not_serving().await {
            Ok(None) => return Ok(()),
            Ok(Some(why)) => Stop::Testbed(format!("the shared controller no longer serves: {why}")),
            Err(stop) => stop,
        };
        excuse(&mut result.checks, "the shared controller was lost");
        Err(lost)
    }
}
