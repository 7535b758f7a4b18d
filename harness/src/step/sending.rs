//! How the nodes of a step and the node that sends their upgrade wait for one another.

use tokio::sync::{SetOnce, watch};

use crate::check::Job;

/// What the step's nodes share.
#[derive(Default)]
pub(super) struct Sending {
    roll: watch::Sender<Roll>,
    /// Whether the command ran and succeeded.
    succeeded: SetOnce<bool>,
}

#[derive(Default)]
struct Roll {
    ready: usize,
    /// A node's part of the step has ended. Before the command has run, that calls it off.
    has_dropped_out: bool,
}

impl Sending {
    /// Call from each node once it is ready.
    pub(super) async fn await_end(&self) -> Job {
        self.roll.send_modify(|roll| roll.ready += 1);
        Job::Elsewhere { succeeded: *self.succeeded.wait().await }
    }

    /// Call from each node when its part is over, however it ended.
    pub(super) fn leave(&self) {
        self.roll.send_modify(|roll| roll.has_dropped_out = true);
    }

    /// Waits until `count` nodes are ready. False if one of them drops out first.
    pub(super) async fn await_ready(&self, count: usize) -> bool {
        let mut roll = self.roll.subscribe();
        roll.wait_for(|it| it.ready == count || it.has_dropped_out).await.is_ok_and(|it| it.ready == count)
    }

    pub(super) fn end(&self, succeeded: bool) {
        self.succeeded.set(succeeded).ok();
    }
}
