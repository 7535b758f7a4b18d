//! Progress on standard error: a live line for each cell on a terminal, plain lines anywhere else.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::activity::Activity;
use super::layout::paint;
use super::{failure, inert};
use crate::event::{Event, Phase, Stage};
use crate::results::Outcome;
use crate::secrets::mask;

/// After this much silence, a status is printed.
const SILENCE: Duration = Duration::from_secs(25);

pub(super) struct Progress {
    started: Instant,
    /// `None` while a shell has the terminal.
    last_line: Option<Instant>,
    live: Option<MultiProgress>,
    bars: HashMap<String, ProgressBar>,
    activity: Activity,
}

impl Progress {
    pub(super) fn new() -> Self {
        let is_live = std::io::stderr().is_terminal()
            && std::env::var_os("CI").is_none()
            && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        Self {
            started: Instant::now(),
            last_line: Some(Instant::now()),
            live: is_live.then(MultiProgress::new),
            bars: HashMap::new(),
            activity: Activity::default(),
        }
    }

    pub(super) fn begin(&mut self, total: usize) {
        (self.activity.finished, self.activity.total) = (0, total);
    }

    pub(super) fn finish(&mut self) {
        self.bars.drain().for_each(|(_, bar)| bar.finish_and_clear());
    }

    /// Call every second or so. The live lines of a terminal move by themselves.
    pub(super) fn break_silence(&mut self, now: Instant) {
        if self.bars.is_empty() && self.last_line.is_some_and(|last| now.saturating_duration_since(last) >= SILENCE) {
            self.activity.status(now).iter().for_each(|line| self.line(now, &inert(&mask(line))));
        }
    }

    pub(super) fn show(&mut self, at: Instant, event: &Event) {
        self.activity.follow(at, event);
        let doing = |cell: &str| self.activity.of_cell(cell).map(|text| inert(&mask(&text)));
        match (event, &self.live) {
            (Event::Note(work) | Event::Waiting { cell: None, what: work, is_over: false }, _) => {
                self.line(at, &inert(&mask(work)));
            }
            (Event::Phase { cell, .. } | Event::Waiting { cell: Some(cell), .. }, Some(live)) => {
                if let Some(text) = doing(cell) {
                    self.bars.entry(cell.clone()).or_insert_with(|| live.add(spinner(cell))).set_message(text);
                }
            }
            // A log of plain lines leaves out what only passes by.
            (Event::Waiting { .. } | Event::Phase { phase: Phase::SaveLogs, .. }, _)
            | (Event::Phase { phase: Phase::Step(_, Some(Stage::Baseline)), .. }, _) => {}
            (Event::Phase { cell, .. }, None) => self.line(at, &format!("{cell}: {}", doing(cell).unwrap_or_default())),
            (Event::Finished { result, .. }, live) => {
                if let Some((bar, live)) = self.bars.remove(&result.title()).zip(live.as_ref()) {
                    bar.finish_and_clear();
                    live.remove(&bar);
                }
                let outcome = paint(result.outcome, &result.outcome.to_string()).for_stderr();
                let time = if result.logs.is_some() { format!(" in {:.0} s", result.seconds) } else { String::new() };
                if result.outcome != Outcome::Cancelled || result.logs.is_some() {
                    let Activity { finished, total, .. } = self.activity;
                    self.line(at, &format!("{finished}/{total} {}: {outcome}{time}", result.title()));
                }
            }
            (Event::ShellOpens { node, so_far }, live) => {
                if let Some(live) = live {
                    live.clear().ok();
                    live.set_draw_target(ProgressDrawTarget::hidden());
                }
                self.last_line = None;
                write_line(&format!(
                    "\n{}\nThis is a shell on {node}, at the moment of failure. Leave it to go on.",
                    failure::describe(so_far)
                ));
            }
            (Event::ShellClosed, live) => {
                live.iter().for_each(|live| live.set_draw_target(ProgressDrawTarget::stderr()));
                self.last_line = Some(at);
            }
        }
    }

    fn line(&mut self, at: Instant, text: &str) {
        self.last_line = self.last_line.map(|_| at);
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
