//! One controller for all the cells of a run that would each start the same one and leave it unchanged.
//!
//! It has a group of its own and joins the network of each such cell, so their agents still cannot reach
//! one another. The run's closing sweep removes those that are left.

use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use tokio::sync::OnceCell;

use super::{Keep, Runner};
use crate::backend::Backend;
use crate::guest::Transcript;
use crate::outcome::Abort;
use crate::plan::Cell;
use crate::plan::sharing::shareable_controller;
use crate::plan::stages::setup_stages;
use crate::step::{self, Findings, Steps};
use crate::testbed::{Allocation, Artifacts, SharedController, Testbed, Timeline, boot, snapshot};

/// By a key of all that they are made of, with the one leased last at the end.
#[derive(Default)]
pub(super) struct Controllers(Mutex<IndexMap<String, Arc<Lease>>>);

pub(super) struct Lease {
    /// Of the controller alone.
    cell: Cell,
    group: String,
    started: OnceCell<()>,
    pub(super) controller: Arc<SharedController>,
}

impl Controllers {
    /// `None` if this cell needs its own.
    pub(super) async fn lease(
        &self,
        runner: &Runner<'_>,
        cell: &Cell,
        artifacts: &Artifacts,
    ) -> Result<Option<Arc<Lease>>, Abort> {
        let (options, backends) = (&runner.options, runner.resources.backends);
        // Whoever gets a shell may change anything.
        let may_be_entered = options.keep != Keep::Never || options.shell_on_failure;
        let Some(cell) = shareable_controller(cell).filter(|_| !may_be_entered) else { return Ok(None) };
        let (plan, release) = (&cell.nodes[0], cell.releases_of(0).next().expect("a controller is installed"));
        let image = artifacts.images[0].as_ref().map(|image| &image.id);
        let key =
            format!("{:?}", (&plan.name, &plan.config, plan.memory, image, &artifacts.offer(0, release).checksums));
        let (lease, surplus) = {
            let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let lease = all.shift_remove(&key).unwrap_or_else(|| {
                let group = runner.resources.store.builds.new_group();
                let controller = SharedController {
                    handle: backends.docker.handle(&group, &cell.nodes[0].name),
                    ..Default::default()
                };
                Arc::new(Lease { cell, group, started: OnceCell::new(), controller: Arc::new(controller) })
            });
            all.insert(key, lease.clone());
            // No more are kept than cells can run, so memory stays bounded however many kinds a matrix has.
            let idle = all
                .values()
                .position(|other| Arc::strong_count(other) == 1)
                .filter(|_| all.len() > options.jobs.max(2));
            (lease, idle.and_then(|oldest| all.shift_remove_index(oldest)))
        };
        if let Some((_, idle)) = surplus {
            backends.destroy_group(&idle.group).await?;
        }
        Ok(Some(lease))
    }
}

/// Starts the shared controller unless another cell has. Run it beside the steps of the cell that leases it.
pub(super) async fn start(runner: &Runner<'_>, lease: Option<&Lease>, lessee: &Testbed<'_>) {
    let Some(lease) = lease else { return };
    let once = || async {
        let outcome = Box::pin(set_up(runner, lease, lessee)).await;
        lease.controller.exists.set(outcome.clone()).ok();
        lease.controller.serves.set(outcome).ok();
    };
    lease.started.get_or_init(once).await;
}

async fn set_up(
    runner: &Runner<'_>,
    Lease { cell, group, controller, .. }: &Lease,
    lessee: &Testbed<'_>,
) -> Result<(), Abort> {
    let _work = runner.events.waiting(None, format!("start the shared controller {}", controller.handle));
    let transcript =
        Arc::new(Transcript::create(runner.options.output.join(format!("logs/shared+{}", controller.handle)))?);
    let given = Allocation { group: group.clone(), shared: None, position: 0, expected: None, ..lessee.given };
    let testbed =
        Testbed::new(runner.resources, cell, given, Timeline::start(None, runner.events.clone()), &transcript);
    let claims = if runner.options.snapshots { snapshot::find(&testbed).await? } else { Default::default() };
    boot::boot(&testbed, true).await?;
    let (node, findings) = (&testbed.nodes[0], Findings::of(cell));
    let steps = Steps::new(&testbed, &findings, claims);
    for index in 0..cell.steps.len() {
        // One that is stopped for its restart could join no network.
        let behind = {
            let stages = &node.history().stages;
            stages.passed.max(stages.in_image)
        };
        if behind >= setup_stages(cell, 0).len() {
            controller.exists.set(Ok(())).ok();
        }
        let abort = match step::run(&steps, index).await {
            Ok(true) => continue,
            Ok(false) => node.broken(
                &cell.steps[index].name,
                findings.failures().iter().map(|check| check.verdict.text()).collect::<String>(),
            ),
            Err(abort) => abort,
        };
        return node.guest.save_logs(&node.subject(), true).await.and(Err(abort));
    }
    Ok(())
}
