//! Turns a run's events into progress, a closing summary and the files of the output folder.

mod activity;
pub(crate) mod compare;
mod digest;
pub(crate) mod failure;
mod findings;
mod folder;
pub(crate) mod github;
mod grid;
mod html;
mod junit;
mod layout;
pub(crate) mod merge;
mod present;
mod progress;
pub(crate) mod summary;
#[cfg(test)]
mod tests;
mod trees;
mod verdict;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::event::{Event, Events, Timed};
use crate::results::{self, CellResult, Results};
use crate::state::write_atomically;

use present::present;
use progress::Progress;

pub(crate) use folder::{OutputFolder, RESULTS_FILE, ReportError};

#[derive(Clone)]
pub(crate) struct Reporter(Arc<Mutex<Inner>>);

struct Inner {
    progress: Progress,
    recording: Option<Recording>,
}

struct Recording {
    results: Results,
    folder: OutputFolder,
    started: Instant,
    next_save: Instant,
}

impl Reporter {
    pub(crate) fn new() -> Self {
        let reporter = Self(Arc::new(Mutex::new(Inner { progress: Progress::new(), recording: None })));
        let weak = Arc::downgrade(&reporter.0);
        // A thread of its own, so that it speaks whatever holds the run up.
        std::thread::spawn(move || {
            while let Some(reporter) = weak.upgrade().map(Self) {
                reporter.inner().progress.break_silence(Instant::now());
                drop(reporter);
                std::thread::sleep(Duration::from_secs(1));
            }
        });
        reporter
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn events(&self) -> Events {
        let reporter = self.clone();
        Events::new(move |Timed { at, mut event }| {
            if let Event::Finished { result, .. } | Event::ShellOpens { so_far: result, .. } = &mut event {
                present(result);
            }
            let Inner { progress, recording } = &mut *reporter.inner();
            progress.show(at, &event);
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
    pub(crate) fn begin(&self, planned: Results, folder: OutputFolder) -> Result<(), ReportError> {
        let mut results = Results {
            format: results::FORMAT,
            harness: env!("CARGO_PKG_VERSION").into(),
            started: format!("{:.0}", jiff::Timestamp::now()),
            ..planned
        };
        results.cells.iter_mut().for_each(present);
        write(&results, &folder)?;
        let mut inner = self.inner();
        inner.progress.begin(results.cells.len());
        inner.recording = Some(Recording { results, folder, started: Instant::now(), next_save: Instant::now() });
        Ok(())
    }

    pub(crate) fn finish(&self, gaps: impl FnOnce(&Results) -> Vec<String>) -> Result<Results, ReportError> {
        let mut inner = self.inner();
        inner.progress.finish();
        let mut recording = inner.recording.take().expect("`begin` comes before `finish`");
        recording.results.gaps = gaps(&recording.results).iter().map(|gap| crate::secrets::mask(gap)).collect();
        recording.results.seconds = results::tenths(recording.started.elapsed());
        recording.results.findings.iter_mut().for_each(|all| *all = findings::group(&recording.results.cells));
        write(&recording.results, &recording.folder).map(|()| recording.results)
    }
}

impl Recording {
    fn save(&mut self) -> Result<(), ReportError> {
        self.results.seconds = results::tenths(self.started.elapsed());
        write_for_programs(&self.results, self.folder.path()).map_err(|cause| self.folder.error(cause))
    }
}

fn write_for_programs(results: &Results, folder: &Path) -> io::Result<()> {
    write_atomically(&folder.join(RESULTS_FILE), &serde_json::to_vec_pretty(results)?)?;
    write_atomically(&folder.join("junit.xml"), junit::render(results).map_err(io::Error::other)?.as_bytes())
}

/// Every file of the output folder but the logs.
pub(crate) fn write(results: &Results, output: &OutputFolder) -> Result<(), ReportError> {
    let folder = output.path();
    let write = || {
        write_for_programs(results, folder)?;
        write_atomically(&folder.join("summary.md"), github::summary(results).as_bytes())?;
        write_atomically(&folder.join("report.html"), html::render(results, folder).as_bytes())?;
        results.findings.iter().try_for_each(|all| findings::write(results, all, folder))
    };
    write().map(|()| output.forget_previous()).map_err(|cause| output.error(cause))
}

/// A cell's log files. A `results.json` may come from anywhere, so nothing outside `logs` is read, and no link.
fn log_files(cell: &CellResult, folder: &Path) -> Vec<PathBuf> {
    let is_plain = |name: &&str| Path::new(name).file_name() == Some(name.as_ref());
    let own = cell
        .logs
        .as_deref()
        .and_then(|logs| logs.strip_prefix("logs/"))
        .filter(is_plain)
        .map(|name| folder.join("logs").join(name));
    let entries = own
        .filter(|own| !own.is_symlink() && !folder.join("logs").is_symlink())
        .and_then(|own| std::fs::read_dir(own).ok());
    let mut files: Vec<_> = entries
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .map(|entry| entry.path())
        .filter(|file| file.extension().is_some_and(|end| end == "log"))
        .collect();
    files.sort();
    files
}

/// One line of text from a node or a scenario, with nothing left in it that a terminal or a CI system would obey,
/// or that XML cannot hold.
pub(crate) fn inert(line: &str) -> String {
    let harmless = |c: char| match c {
        '\t' => " ".into(),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    let line = line.chars().map(harmless).collect::<String>().replace("##[", "#\\#[").replace("##vso[", "#\\#vso[");
    if line.trim_start().starts_with("::") { line.replacen("::", "\\::", 1) } else { line }
}
