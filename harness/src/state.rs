//! What this user's runs own, recorded on disk so that cleanup does not depend on a process living.
//!
//! A run writes its record before it makes anything and holds the record's lock while it lives.
//! Whatever carries the label of a record that can be locked belongs to a dead run.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {path}: {cause}; set HARNESS_STATE_DIR to a folder that you can write")]
pub(crate) struct StateError {
    path: PathBuf,
    cause: io::Error,
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StateError {
    move |cause| StateError { path: path.into(), cause }
}

#[derive(Debug, Clone)]
pub(crate) struct State {
    root: PathBuf,
    /// The engine's address. Records made for another engine are left alone.
    engine: String,
}

#[derive(Serialize, Deserialize)]
struct RunRecord {
    format: u32,
    engine: String,
}

/// A run's record, locked for as long as this value lives.
#[derive(Debug)]
pub(crate) struct RunLock {
    pub(crate) id: String,
    path: PathBuf,
    _lock: File,
}

/// A cell whose nodes outlive its run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub(crate) format: u32,
    pub(crate) engine: String,
    pub(crate) group: String,
    pub(crate) cell: String,
    /// The working folder of the run, which keeps two projects on one host apart.
    pub(crate) project: PathBuf,
    pub(crate) since: String,
    pub(crate) nodes: Vec<KeptNode>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KeptNode {
    pub(crate) name: String,
    pub(crate) platform: String,
    pub(crate) is_agent: bool,
    /// What the backend calls it.
    pub(crate) handle: String,
}

impl State {
    pub(crate) fn open(engine: &str) -> Result<Self, StateError> {
        let root = match std::env::var_os("HARNESS_STATE_DIR") {
            Some(folder) => folder.into(),
            None => {
                let base = etcetera::choose_base_strategy()
                    .map_err(io::Error::other)
                    .map_err(at(Path::new("the home folder")))?;
                base.state_dir().unwrap_or_else(|| base.data_dir()).join("harness")
            }
        };
        for folder in ["runs", "kept"] {
            fs::create_dir_all(root.join(folder)).map_err(at(&root))?;
        }
        Ok(Self { root, engine: engine.into() })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn begin_run(&self) -> Result<RunLock, StateError> {
        let runs = self.root.join("runs");
        let begin = || {
            // Locked before it gets its final name, so that nobody ever sees it unlocked.
            let mut file = tempfile::Builder::new().prefix("").rand_bytes(8).tempfile_in(&runs)?;
            file.as_file().lock()?;
            serde_json::to_writer(&mut file, &RunRecord { format: FORMAT, engine: self.engine.clone() })?;
            let id = file.path().file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let path = runs.join(format!("{id}.json"));
            Ok(RunLock { _lock: file.persist_noclobber(&path)?, id, path })
        };
        begin().map_err(at(&runs))
    }

    /// Takes over the records of dead runs, and counts the runs that live.
    pub(crate) fn dead_runs(&self) -> Result<(Vec<RunLock>, usize), StateError> {
        let (mut dead, mut live) = (Vec::new(), 0);
        for (path, record) in self.records::<RunRecord>("runs")? {
            let Ok(file) = File::open(&path) else { continue };
            match file.try_lock() {
                Ok(()) if record.engine == self.engine => {
                    dead.push(RunLock {
                        id: path.file_stem().unwrap_or_default().to_string_lossy().into(),
                        path,
                        _lock: file,
                    });
                }
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => live += 1,
                Err(TryLockError::Error(cause)) => return Err(at(&path)(cause)),
            }
        }
        Ok((dead, live))
    }

    pub(crate) fn keep(&self, group: &str, cell: &str, nodes: Vec<KeptNode>) -> Result<(), StateError> {
        let path = self.kept_path(group);
        let keep = || {
            let (engine, project, since) =
                (self.engine.clone(), std::env::current_dir()?, format!("{:.0}", jiff::Timestamp::now()));
            let kept = Kept { format: FORMAT, engine, group: group.into(), cell: cell.into(), project, since, nodes };
            write_atomically(&path, &serde_json::to_vec_pretty(&kept)?)
        };
        keep().map_err(at(&path))
    }

    /// Oldest first.
    pub(crate) fn kept(&self) -> Result<Vec<Kept>, StateError> {
        let mut kept: Vec<Kept> = self.records("kept")?.into_iter().map(|(_, kept)| kept).collect();
        kept.retain(|kept| kept.engine == self.engine);
        kept.sort_by(|a, b| (&a.since, &a.group).cmp(&(&b.since, &b.group)));
        Ok(kept)
    }

    pub(crate) fn forget(&self, group: &str) -> Result<(), StateError> {
        let path = self.kept_path(group);
        fs::remove_file(&path).map_err(at(&path))
    }

    fn kept_path(&self, group: &str) -> PathBuf {
        self.root.join("kept").join(format!("{group}.json"))
    }

    fn records<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<(PathBuf, T)>, StateError> {
        let folder = self.root.join(folder);
        let mut records = Vec::new();
        for entry in fs::read_dir(&folder).map_err(at(&folder))? {
            let path = entry.map_err(at(&folder))?.path();
            if path.extension().is_none_or(|extension| extension != "json") {
                continue;
            }
            match fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
                Ok(record) => records.push((path, record)),
                // Its run has just ended.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(at(&path)(cause)),
            }
        }
        Ok(records)
    }
}

impl RunLock {
    /// Call once the run owns nothing more.
    pub(crate) fn release(self) -> Result<(), StateError> {
        match fs::remove_file(&self.path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(at(&self.path)(cause)),
            _ => Ok(()),
        }
    }
}

/// A reader sees the old content or the new, never a part.
pub(crate) fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}
