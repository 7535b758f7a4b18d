//! One controller for all the cells of a run that would each start the same one and leave it unchanged.
//!
//! It has a group of its own and joins the network of each such cell, so their agents still cannot reach
//! one another. The run's closing sweep removes those that are left.

use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use tokio::sync::{OnceCell, SetOnce};

use super::testbed::{Testbed, excuse};
use super::transcript::Transcript;
use super::{Abort, Keep};
use crate::backend::{Backend, Kind};
use crate::plan::Cell;
use crate::results::{CellResult, Status};

/// By a key of all that they are made of, with the one leased last at the end.
#[derive(Default)]
pub(crate) struct Controllers(Mutex<IndexMap<String, Arc<Shared>>>);

pub(super) struct Shared {
    /// Of the controller alone.
    cell: Cell,
    group: String,
    pub(super) handle: String,
    started: OnceCell<()>,
    /// Its container is there to join a cell's network. Agents may boot from then on, and be enrolled once it serves.
    pub(super) exists: SetOnce<Result<(), Abort>>,
    pub(super) serves: SetOnce<Result<(), Abort>>,
}

impl<'a> Testbed<'a> {
    /// `None` if this cell needs its own.
    pub(super) async fn lease_controller(&self) -> Result<Option<Arc<Shared>>, Abort> {
        let (runner, options) = (self.runner, &self.runner.options);
        // Whoever gets a shell may change anything.
        let may_be_entered = options.keep != Keep::Never || options.shell_on_failure;
        let Some(cell) = crate::plan::sharing::shareable_controller(self.cell).filter(|_| !may_be_entered) else {
            return Ok(None);
        };
        let (plan, release) = (&cell.nodes[0], cell.releases_of(0).next().expect("a controller is installed"));
        let image = self.supplies.images[0].as_ref().map(|image| &image.id);
        let key =
            format!("{:?}", (&plan.name, &plan.config, plan.memory, image, &self.supplies.offer(0, release).checksums));
        let (shared, surplus) = {
            let mut all = runner.controllers.0.lock().unwrap_or_else(PoisonError::into_inner);
            let shared = all.shift_remove(&key).unwrap_or_else(|| {
                let group = runner.store.builds.new_group();
                let handle = runner.backends.docker.handle(&group, &cell.nodes[0].name);
                Arc::new(Shared {
                    cell,
                    group,
                    handle,
                    started: OnceCell::new(),
                    exists: SetOnce::new(),
                    serves: SetOnce::new(),
                })
            });
            all.insert(key, shared.clone());
            // No more are kept than cells can run, so memory stays bounded however many kinds a matrix has.
            let idle = all
                .values()
                .position(|other| Arc::strong_count(other) == 1)
                .filter(|_| all.len() > options.jobs.max(2));
            (shared, idle.and_then(|oldest| all.shift_remove_index(oldest)))
        };
        if let Some((_, idle)) = surplus {
            runner.backends.destroy_group(&idle.group).await?;
        }
        Ok(Some(shared))
    }

    /// Starts the shared controller unless another cell has. Run it beside this cell's own steps.
    pub(super) fn start_controller(&self) -> impl Future<Output = ()> + use<'a> {
        let (runner, supplies, position, shared) = (self.runner, self.supplies, self.position, self.shared.clone());
        async move {
            let Some(shared) = shared else { return };
            let start = async {
                runner.store.builds.announce(format!("start the shared controller {}", shared.handle));
                let mut testbed = Testbed::new(runner, &shared.cell, supplies, None, position, shared.group.clone());
                let logs = runner.options.output.join(format!("logs/shared+{}", shared.handle));
                testbed.boot(&Arc::new(Transcript::create(logs)?), true).await?;
                for step in &shared.cell.steps {
                    // One that is stopped for its restart could join no network.
                    if !testbed.will_restart(&testbed.nodes[0]) {
                        shared.exists.set(Ok(())).ok();
                    }
                    if let (_, Err(stop)) = testbed.step(step).await {
                        return testbed.nodes[0].save_logs(true).await.and(Err(stop));
                    }
                }
                Ok(())
            };
            let once = || async {
                let outcome = Box::pin(start).await;
                shared.exists.set(outcome.clone()).ok();
                shared.serves.set(outcome).ok();
            };
            shared.started.get_or_init(once).await;
        }
    }

    /// Call before an agent starts that knows its controller's name. The controller need not serve yet.
    pub(super) async fn join_controller(&self) -> Result<(), Abort> {
        let Some(shared) = &self.shared else { return Ok(()) };
        let join = || async {
            shared.exists.wait().await.clone()?;
            if self.own_machines().any(|(_, node)| node.backend == Kind::Docker) {
                self.runner.backends.docker.add_guest(&self.group, &self.nodes[0].plan.name, &shared.handle).await?;
            }
            Ok(())
        };
        self.has_joined.get_or_try_init(join).await.copied()
    }

    /// Nothing in this cell could have stopped a shared controller, so without one its failures are not the agent's.
    pub(super) async fn rule_out_lost_controller(&self, result: &mut CellResult) -> Result<(), Abort> {
        let has_failed = result.with_status(Status::Failed).next().is_some();
        let Some(shared) = self.shared.as_ref().filter(|_| has_failed) else { return Ok(()) };
        let why_not_serving = async {
            // A cell may fail while its controller is still starting.
            shared.serves.wait().await.clone()?;
            self.why_not_serving().await
        };
        let lost = match why_not_serving.await {
            Ok(None) => return Ok(()),
            Ok(Some(why)) => Abort::Testbed(format!("the shared controller no longer serves: {why}")),
            Err(stop) => stop,
        };
        excuse(&mut result.checks, "the shared controller was lost");
        Err(lost)
    }
}
