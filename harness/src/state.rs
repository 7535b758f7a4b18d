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
use sha2::{Digest, Sha256};

use crate::command::Os;

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {path}: {cause}; set HARNESS_STATE_DIR to a folder that you can write and that has room")]
pub(crate) struct StateError {
    path: PathBuf,
    cause: io::Error,
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StateError {
    move |cause| StateError { path: path.into(), cause }
}

/// The engine that a record belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Engine {
    /// The one at Docker's usual socket.
    Default,
    /// The one at this address.
    At(String),
    /// The run makes no container.
    None,
}

impl Engine {
    /// Stored records hold this text, so it is a part of their format and must not be reworded.
    fn key(&self) -> &str {
        match self {
            Self::Default => "the default socket",
            Self::At(address) => address,
            Self::None => "no engine",
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct State {
    root: PathBuf,
    /// The engine's key. Records made for another engine are left alone.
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
    /// Set when `up` made it.
    #[serde(default, rename = "lasting", skip_serializing_if = "Option::is_none")]
    pub(crate) long_lived: Option<LongLived>,
}

/// What a later command needs to plan the cell again, and how far it got.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LongLived {
    /// This and the next three are as the command line had them.
    pub(crate) scenario: String,
    pub(crate) settings: Vec<String>,
    pub(crate) packages: Option<String>,
    pub(crate) sources: Vec<String>,
    /// And so are those that say where nodes run.
    pub(crate) backend: Option<String>,
    pub(crate) hosts: Vec<String>,
    pub(crate) boxes: Vec<String>,
    pub(crate) reset: Option<String>,
    pub(crate) allow_local: bool,
    pub(crate) axes: Vec<(String, String)>,
    /// A digest of what only a new `up` can change.
    pub(crate) shape: String,
    /// A digest of each part of that, by its name, so that a message can say which has changed.
    pub(crate) parts: Vec<(String, String)>,
    /// Every node got its agent and was enrolled.
    pub(crate) is_enrolled: bool,
    /// The last run of its steps was.
    pub(crate) is_green: bool,
    /// Steps that `up` did not get to and that `provision` does not run.
    pub(crate) never_run: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KeptNode {
    pub(crate) name: String,
    pub(crate) platform: String,
    pub(crate) is_agent: bool,
    /// Left out for a container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) backend: Option<String>,
    #[serde(default, skip_serializing_if = "Os::is_linux")]
    pub(crate) os: Os,
    /// What the backend calls it.
    pub(crate) handle: String,
}

impl State {
    pub(crate) fn open(engine: &Engine) -> Result<Self, StateError> {
        let root = match std::env::var_os("HARNESS_STATE_DIR") {
            Some(folder) => PathBuf::from(folder),
            None => {
                let base = etcetera::choose_base_strategy()
                    .map_err(io::Error::other)
                    .map_err(at(Path::new("the home folder")))?;
                base.state_dir().unwrap_or_else(|| base.data_dir()).join("harness")
            }
        };
        Self::in_folder(&root, engine)
    }

    pub(crate) fn in_folder(root: &Path, engine: &Engine) -> Result<Self, StateError> {
        let root = std::path::absolute(root).map_err(at(root))?;
        for folder in ["runs", "kept"] {
            fs::create_dir_all(root.join(folder)).map_err(at(&root))?;
        }
        Ok(Self { root, engine: engine.key().into() })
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
        for path in self.record_files("runs")? {
            let Ok(mut file) = File::open(&path) else { continue };
            match file.try_lock() {
                // Read through the lock's own handle: on Windows no other can.
                Ok(()) => {
                    let record =
                        io::read_to_string(&mut file).and_then(|text| parse_record::<RunRecord>(text.as_bytes()));
                    if record.map_err(at(&path))?.engine == self.engine {
                        dead.push(RunLock {
                            id: path.file_stem().unwrap_or_default().to_string_lossy().into(),
                            path,
                            _lock: file,
                        });
                    }
                }
                Err(TryLockError::WouldBlock) => live += 1,
                Err(TryLockError::Error(cause)) => return Err(at(&path)(cause)),
            }
        }
        Ok((dead, live))
    }

    pub(crate) fn keep(
        &self,
        group: &str,
        cell: &str,
        nodes: Vec<KeptNode>,
        long_lived: Option<LongLived>,
    ) -> Result<(), StateError> {
        let project = std::env::current_dir().map_err(at(Path::new("the working folder")))?;
        let (engine, since) = (self.engine.clone(), format!("{:.0}", jiff::Timestamp::now()));
        self.save(&Kept {
            format: FORMAT,
            engine,
            group: group.into(),
            cell: cell.into(),
            project,
            since,
            nodes,
            long_lived,
        })
    }

    pub(crate) fn save(&self, kept: &Kept) -> Result<(), StateError> {
        let path = self.kept_path(&kept.group);
        let save = || write_atomically(&path, &serde_json::to_vec_pretty(kept)?);
        save().map_err(at(&path))
    }

    /// The sole right to change the long-lived nodes of a scenario in the working folder. `None` while
    /// another process has it.
    pub(crate) fn lock_project(&self, scenario: &str) -> Result<Option<File>, StateError> {
        let project = std::env::current_dir().map_err(at(Path::new("the working folder")))?.join(scenario);
        self.try_lock(project.as_os_str().as_encoded_bytes())
    }

    /// The sole right to use a borrowed machine. `None` while another cell has it.
    pub(crate) fn lock_machine(&self, address: &str) -> Result<Option<File>, StateError> {
        self.try_lock(format!("machine {address}").as_bytes())
    }

    fn try_lock(&self, subject: &[u8]) -> Result<Option<File>, StateError> {
        let lock = || {
            let name = hex::encode(&Sha256::digest(subject)[..8]);
            let file = File::create(self.root.join("kept").join(name + ".lock"))?;
            match file.try_lock() {
                Ok(()) => Ok(Some(file)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(cause)) => Err(cause),
            }
        };
        lock().map_err(at(&self.root))
    }

    /// Oldest first.
    pub(crate) fn kept(&self) -> Result<Vec<Kept>, StateError> {
        let mut kept: Vec<Kept> = Vec::new();
        for path in self.record_files("kept")? {
            match fs::read(&path).and_then(|bytes| parse_record(&bytes)) {
                // It has just been destroyed.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                record => kept.push(record.map_err(at(&path))?),
            }
        }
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

    fn record_files(&self, folder: &str) -> Result<Vec<PathBuf>, StateError> {
        let folder = self.root.join(folder);
        let paths: io::Result<Vec<_>> =
            fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        Ok(paths
            .map_err(at(&folder))?
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
            .collect())
    }
}

/// A record that this release would misread could make it remove nodes that were meant to stay.
fn parse_record<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let record: serde_json::Value = serde_json::from_slice(bytes)?;
    match record["format"].as_u64() {
        Some(format) if format > FORMAT.into() => {
            Err(io::Error::other(format!("a newer harness wrote it, in format {format}")))
        }
        _ => Ok(serde_json::from_value(record)?),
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
