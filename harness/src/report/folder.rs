//! The output folder. It belongs to one run at a time, and only files that the harness wrote are ever replaced.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use regex::Regex;

pub(crate) const RESULTS_FILE: &str = "results.json";
/// Holds the last run's reports from the start of a new run until that has written its own.
const PREVIOUS: &str = "previous";
const LOCK: &str = ".harness.lock";
/// Each report, with a pattern for the start of one that any release of the harness wrote.
const REPORTS: [(&str, &str); 4] = [
    (RESULTS_FILE, r#"(?s)^\W*"format":\s*\d+,\s*"harness":"#),
    ("junit.xml", r#"<testsuites name="harness""#),
    (
        "summary.md",
        r"^## .*: .*\r?\n\r?\n(\d+ (passed|known-failure|failed|unexpected-pass|error|skipped|cancelled)|No cells)",
    ),
    ("report.html", r#"<script[^>]* id="data""#),
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReportError {
    #[error("cannot write reports to {0}: {1}; free some space or choose another --output")]
    Unwritable(PathBuf, io::Error),
    #[error("another run is writing to {0}; wait for it, or choose another --output")]
    Busy(PathBuf),
    #[error("{0} would be replaced, and the harness did not write it; move it, or choose another --output")]
    Foreign(PathBuf),
}

/// The sole right to write to the folder, for as long as this lives.
pub(crate) struct OutputFolder {
    path: PathBuf,
    lock: File,
}

/// Closing the file is not enough: a child that another thread is just starting holds a copy, and so the lock.
impl Drop for OutputFolder {
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

fn is_ours(file: &Path, pattern: &str) -> bool {
    let mut start = Vec::new();
    let is_read = File::open(file).and_then(|file| file.take(64 << 10).read_to_end(&mut start)).is_ok();
    is_read && Regex::new(pattern).expect("a valid pattern").is_match(&crate::command::text(&start))
}

/// The first file in the folder that has a report's name and is not one.
fn foreign_file(folder: &Path) -> Option<PathBuf> {
    REPORTS
        .iter()
        .map(|(name, pattern)| (folder.join(name), pattern))
        .find(|(file, pattern)| file.exists() && !is_ours(file, pattern))
        .map(|(file, _)| file)
}

impl OutputFolder {
    pub(crate) fn claim(path: &Path) -> Result<Self, ReportError> {
        if let Some(file) = foreign_file(path) {
            return Err(ReportError::Foreign(file));
        }
        let unwritable = |cause| ReportError::Unwritable(path.into(), cause);
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join(LOCK))).map_err(unwritable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), lock }),
            Err(TryLockError::WouldBlock) => Err(ReportError::Busy(path.into())),
            Err(TryLockError::Error(cause)) => Err(unwritable(cause)),
        }
    }

    /// Moves an earlier run's reports aside. Call it first, so that a command that ends early leaves no old green.
    pub(crate) fn retire(path: &Path) -> Result<(), ReportError> {
        let present: Vec<_> = REPORTS.iter().map(|(name, _)| name).filter(|name| path.join(name).exists()).collect();
        if present.is_empty() {
            return Ok(());
        }
        let (folder, previous) = (Self::claim(path)?, path.join(PREVIOUS));
        if let Some(file) = foreign_file(&previous) {
            return Err(ReportError::Foreign(file));
        }
        let set_aside = |name: &&&str| {
            fs::create_dir_all(&previous).and_then(|()| fs::rename(path.join(name), previous.join(name)))
        };
        present.iter().try_for_each(set_aside).map_err(|cause| folder.error(cause))
    }

    /// The results of the last run that got as far as having any.
    pub(crate) fn last_results(path: &Path) -> PathBuf {
        let [current, previous] = [path.into(), path.join(PREVIOUS)].map(|folder: PathBuf| folder.join(RESULTS_FILE));
        if !current.exists() && previous.exists() { previous } else { current }
    }

    /// Call once new reports are written.
    pub(super) fn forget_previous(&self) {
        let previous = self.path.join(PREVIOUS);
        for (name, _) in REPORTS.iter().filter(|(name, pattern)| is_ours(&previous.join(name), pattern)) {
            fs::remove_file(previous.join(name)).ok();
        }
        fs::remove_dir(previous).ok();
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn error(&self, cause: io::Error) -> ReportError {
        ReportError::Unwritable(self.path.clone(), cause)
    }
}
