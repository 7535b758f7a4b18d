//! Turns a run's events into progress, a closing summary, `results.json` and `junit.xml`.

mod junit;
mod progress;
pub(crate) mod summary;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::event::{Event, Events};
use crate::results::{self, CellResult, Results};
use crate::state::write_atomically;

use progress::Progress;

pub(crate) const RESULTS_FILE: &str = "results.json";

#[derive(Debug, thiserror::Error)]
#[error("cannot write reports to {folder}: {cause}; free some space or choose another --output")]
pub(crate) struct ReportError {
    folder: PathBuf,
    cause: io::Error,
}

#[derive(Clone)]
pub(crate) struct Reporter(Arc<Mutex<Inner>>);

struct Inner {
    progress: Progress,
    recording: Option<Recording>,
}

struct Recording {
    results: Results,
    folder: PathBuf,
    started: Instant,
    next_save: Instant,
}

impl Reporter {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Inner { progress: Progress::new(), recording: None })))
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn events(&self) -> Events {
        let reporter = self.clone();
        Events::new(move |event| {
            let Inner { progress, recording } = &mut *reporter.inner();
            progress.show(&event);
            if let (Event::Finished { index, result }, Some(recording)) = (event, recording) {
                recording.results.cells[index] = *result;
                // An error here shows again when `finish` saves. The pause keeps a huge matrix from
                // spending its time on rewriting the files.
                if Instant::now() >= recording.next_save {
                    let started = Instant::now();
                    recording.save().ok();
                    recording.next_save =
                        Instant::now() + (started.elapsed() * 20).saturating_sub(Duration::from_millis(500));
                }
            }
        })
    }

    /// `planned` has a blank result for each cell. The files are written at once, so that those of an
    /// earlier run can never be taken for this one's.
    pub(crate) fn begin(
        &self,
        scenario: &str,
        run: &str,
        planned: Vec<CellResult>,
        folder: &Path,
    ) -> Result<(), ReportError> {
        let results = Results {
            format: results::FORMAT,
            harness: env!("CARGO_PKG_VERSION").into(),
            scenario: scenario.into(),
            run: run.into(),
            started: format!("{:.0}", jiff::Timestamp::now()),
            seconds: 0.0,
            cells: planned,
        };
        let mut inner = self.inner();
        inner.progress.begin(results.cells.len());
        inner
            .recording
            .insert(Recording { results, folder: folder.into(), started: Instant::now(), next_save: Instant::now() })
            .save()
    }

    pub(crate) fn finish(&self) -> Result<Results, ReportError> {
        let mut inner = self.inner();
        inner.progress.finish();
        let mut recording = inner.recording.take().expect("`begin` comes before `finish`");
        recording.save().map(|()| recording.results)
    }
}

impl Recording {
    fn save(&mut self) -> Result<(), ReportError> {
        self.results.seconds = (self.started.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        let save = || {
            std::fs::create_dir_all(&self.folder)?;
            write_atomically(&self.folder.join(RESULTS_FILE), &serde_json::to_vec_pretty(&self.results)?)?;
            write_atomically(
                &self.folder.join("junit.xml"),
                junit::render(&self.results).map_err(io::Error::other)?.as_bytes(),
            )
        };
        save().map_err(|cause| ReportError { folder: self.folder.clone(), cause })
    }
}

/// One line of text from a node or a scenario, with nothing left in it that a terminal would obey.
pub(crate) fn inert(line: &str) -> String {
    line.chars()
        .map(|c| {
            if c == '\t' {
                " ".into()
            } else if c.is_control() {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}
