//! The one stream through which a run tells its reporters what happens.

use std::sync::Arc;

use crate::results::CellResult;

#[derive(Debug)]
pub(crate) enum Event {
    /// Work that cells share, such as a build.
    Preparing(String),
    /// The cell with this title has started something new.
    Phase {
        cell: String,
        phase: String,
    },
    /// `index` is the cell's position in the plan.
    Finished {
        index: usize,
        result: Box<CellResult>,
    },
    /// The terminal is about to be handed to a shell on this node.
    ShellOpens {
        node: String,
        so_far: Box<CellResult>,
    },
    ShellClosed,
}

#[derive(Clone)]
pub(crate) struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub(crate) fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub(crate) fn send(&self, event: Event) {
        (self.0)(event);
    }
}
