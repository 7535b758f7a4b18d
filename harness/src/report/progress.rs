//! Progress on standard error: a live line for each cell on a terminal, plain lines anywhere else.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{inert, summary};
use crate::event::{Event, Phase, Stage};
use crate::results::Outcome;
use crate::secrets::mask;

pub(super) struct Progress {
    started: Instant,
    live: Option<MultiProgress>,
    bars: HashMap<String, ProgressBar>,
    finished: usize,
    total: usize,
}

impl Progress {
    pub(super) fn new() -> Self {
        let is_live = std::io::stderr().is_terminal()
            && std::env::var_os("CI").is_none()
            && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        Self {
            started: Instant::now(),
            live: is_live.then(MultiProgress::new),
            bars: HashMap::new(),
            finished: 0,
            total: 0,
        }
    }

    pub(super) fn begin(&mut self, total: usize) {
        (self.finished, self.total) = (0, total);
    }

    pub(super) fn finish(&mut self) {
        self.bars.drain().for_each(|(_, bar)| bar.finish_and_clear());
    }

    pub(super) fn show(&mut self, at: Instant, event: &Event) {
        match event {
            Event::Preparing(work) => self.line(at, &inert(&mask(work))),
            Event::Phase { cell, nodes, phase } => match &self.live {
                Some(live) => self
                    .bars
                    .entry(cell.clone())
                    .or_insert_with(|| live.add(spinner(cell)))
                    .set_message(inert(&mask(&format!("{phase} ({})", nodes.join(", "))))),
                // A log of plain lines leaves out the phases that only pass by.
                None if matches!(phase, Phase::SaveLogs | Phase::Step(_, Some(Stage::Baseline | Stage::Installer))) => {
                }
                None => self.line(at, &format!("{cell}: {}", inert(&mask(&phase.to_string())))),
            },
            Event::Finished { result, .. } => {
                self.finished += 1;
                if let Some((bar, live)) = self.bars.remove(&result.title()).zip(self.live.as_ref()) {
                    bar.finish_and_clear();
                    live.remove(&bar);
                }
                let outcome = summary::paint(result.outcome, &result.outcome.to_string()).for_stderr();
                let time = if result.logs.is_some() { format!(" in {:.0} s", result.seconds) } else { String::new() };
                if result.outcome != Outcome::Cancelled || result.logs.is_some() {
                    self.line(at, &format!("{}/{} {}: {outcome}{time}", self.finished, self.total, result.title()));
                }
            }
            Event::ShellOpens { node, so_far } => {
                if let Some(live) = &self.live {
                    live.clear().ok();
                    live.set_draw_target(ProgressDrawTarget::hidden());
                }
                write_line(&format!(
                    "\n{}\nThis is a shell on {node}, at the moment of failure. Leave it to go on.",
                    summary::findings(so_far)
                ));
            }
            Event::ShellClosed => self.live.iter().for_each(|live| live.set_draw_target(ProgressDrawTarget::stderr())),
        }
    }

    fn line(&self, at: Instant, text: &str) {
        let seconds = (at - self.started).as_secs();
        let line = format!("[{:02}:{:02}] {text}", seconds / 60, seconds % 60);
        match &self.live {
            Some(live) => live.suspend(|| write_line(&line)),
            None => write_line(&line),
        }
    }
}

/// A closed pipe must not end a run that still has nodes to remove.
fn write_line(line: &str) {
    writeln!(std::io::stderr(), "{line}").ok();
}

fn spinner(cell: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {prefix}: {wide_msg}").expect("a valid template");
    let bar = ProgressBar::hidden().with_style(style).with_prefix(cell.to_owned());
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}
