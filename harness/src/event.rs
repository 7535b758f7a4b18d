//! The one stream through which a run tells its reporters what happens.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::results::CellResult;

#[derive(Debug)]
pub(crate) enum Event {
    /// A line about work that cells share, such as a download.
    Note(String),
    /// Something that may take long has begun or ended. Without a cell, it is shared work, such as a build.
    Waiting {
        cell: Option<String>,
        what: String,
        is_over: bool,
    },
    /// The cell with this title has started something new.
    Phase {
        cell: String,
        nodes: Vec<String>,
        phase: Phase,
        /// The number of its step, and how many the cell has.
        step: Option<(usize, usize)>,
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

#[derive(Debug)]
pub(crate) struct Timed {
    pub(crate) at: Instant,
    pub(crate) event: Event,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Phase {
    Boot,
    /// The step with this name, or a stage of it.
    Step(String, Option<Stage>),
    SaveLogs,
    RemoveNodes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Stage {
    Baseline,
    Installer,
    Checks,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boot => f.write_str("boot"),
            Self::Step(name, None) => f.write_str(name),
            Self::Step(name, Some(stage)) => write!(f, "{name}: {stage}"),
            Self::SaveLogs => f.write_str("save the logs"),
            Self::RemoveNodes => f.write_str("remove the nodes"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Events(Arc<dyn Fn(Timed) + Send + Sync>);

impl Events {
    pub(crate) fn new(listener: impl Fn(Timed) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub(crate) fn send(&self, event: Event) {
        (self.0)(Timed { at: Instant::now(), event });
    }

    /// For a cell, `what` completes "waiting for …".
    pub(crate) fn waiting(&self, cell: Option<String>, what: impl Into<String>) -> Waiting {
        let waiting = Waiting { events: self.clone(), cell, what: what.into() };
        waiting.announce(false);
        waiting
    }
}

/// The wait is over when this is dropped.
#[must_use]
pub(crate) struct Waiting {
    events: Events,
    cell: Option<String>,
    what: String,
}

impl Waiting {
    fn announce(&self, is_over: bool) {
        self.events.send(Event::Waiting { cell: self.cell.clone(), what: self.what.clone(), is_over });
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.announce(true);
    }
}
