//! The user's cache folder. An entry is a folder that appears whole, by one rename, or not at all.

mod eviction;
mod seal;

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

pub(crate) use seal::{Condition, MAX_AGE, SEAL, is_old};

const FOLDERS: [&str; 3] = ["entries", "partial", "locks"];

#[derive(Debug, thiserror::Error)]
#[error("cannot use the cache at {path}: {cause}; free some space, or set HARNESS_CACHE_DIR")]
pub(crate) struct CacheError {
    path: PathBuf,
    cause: io::Error,
}

#[derive(Debug, Clone)]
pub(crate) struct Cache {
    root: PathBuf,
}

/// The sole right, among all processes, to make one entry.
pub(crate) struct Claim {
    cache: Cache,
    name: String,
    lock: File,
}

/// Closing the file is not enough: a child that another thread is just starting holds a copy, and so the lock.
impl Drop for Claim {
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

impl Cache {
    pub(crate) fn open() -> Result<Self, CacheError> {
        let root = match std::env::var_os("HARNESS_CACHE_DIR") {
            Some(folder) => Ok(folder.into()),
            None => {
                etcetera::choose_base_strategy().map(|base| base.cache_dir().join("harness")).map_err(io::Error::other)
            }
        };
        Self::at(
            root.and_then(std::path::absolute).map_err(|cause| CacheError { path: "the home folder".into(), cause })?,
        )
    }

    pub(crate) fn at(root: PathBuf) -> Result<Self, CacheError> {
        let cache = Self { root };
        for folder in FOLDERS {
            fs::create_dir_all(cache.root.join(folder)).map_err(|cause| cache.error(cause))?;
        }
        Ok(cache)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn error(&self, cause: io::Error) -> CacheError {
        CacheError { path: self.root.clone(), cause }
    }

    pub(crate) fn entry(&self, name: &str) -> PathBuf {
        self.root.join("entries").join(name)
    }

    /// A small entry that is replaced from time to time, with its age.
    pub(crate) fn read_text(&self, name: &str) -> Option<(String, Duration)> {
        let path = self.entry(name);
        Some((fs::read_to_string(&path).ok()?, path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default()))
    }

    fn lock_file(&self, name: &str) -> Result<File, CacheError> {
        File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(self.root.join("locks").join(name))
            .map_err(|cause| self.error(cause))
    }

    /// Records a use of the entry, in the time of its lock file.
    pub(crate) fn touch(&self, name: &str) -> Result<(), CacheError> {
        self.lock_file(name)?.set_modified(SystemTime::now()).map_err(|cause| self.error(cause))
    }

    /// `None` while another has it.
    pub(crate) fn try_claim(&self, name: &str) -> Result<Option<Claim>, CacheError> {
        let lock = self.lock_file(name)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Claim { cache: self.clone(), name: name.into(), lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(self.error(cause)),
        }
    }

    /// Counts as a use.
    pub(crate) async fn claim(&self, name: &str) -> Result<Claim, CacheError> {
        self.touch(name)?;
        loop {
            match self.try_claim(name)? {
                Some(claim) => return Ok(claim),
                None => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }

    /// Removes the harness's own folders only: the root may be one that the user also uses.
    pub(crate) fn clear(&self) -> Result<(), CacheError> {
        FOLDERS
            .iter()
            .try_for_each(|folder| fs::remove_dir_all(self.root.join(folder)))
            .map_err(|cause| self.error(cause))
    }
}

impl Claim {
    /// An empty folder to fill. What a killed attempt left there is dropped.
    pub(crate) fn scratch(&self) -> Result<PathBuf, CacheError> {
        let folder = self.partial();
        let emptied = if folder.exists() { fs::remove_dir_all(&folder) } else { Ok(()) };
        emptied.and_then(|()| fs::create_dir(&folder)).map_err(|cause| self.cache.error(cause))?;
        Ok(folder)
    }

    /// Seals what is in the scratch folder, and puts it in place of any entry of that name.
    pub(crate) fn publish(self) -> Result<(), CacheError> {
        let entry = self.cache.entry(&self.name);
        let publish = || {
            seal::write(&self.partial())?;
            if entry.exists() {
                fs::remove_dir_all(&entry)?;
            }
            fs::rename(self.partial(), &entry)
        };
        publish().map_err(|cause| self.cache.error(cause))
    }

    /// It reads the whole entry.
    pub(crate) async fn condition(&self) -> Condition {
        let entry = self.cache.entry(&self.name);
        tokio::task::spawn_blocking(move || seal::condition(&entry)).await.unwrap_or(Condition::Damaged)
    }

    fn partial(&self) -> PathBuf {
        self.cache.root.join("partial").join(&self.name)
    }
}

/// A short name for a list of inputs.
pub(crate) fn key<B: AsRef<[u8]>>(inputs: impl IntoIterator<Item = B>) -> String {
    let mut hash = Sha256::new();
    for input in inputs {
        hash.update((input.as_ref().len() as u64).to_le_bytes());
        hash.update(input);
    }
    hex::encode(&hash.finalize()[..8])
}

pub(crate) fn digest_of(path: &Path) -> io::Result<String> {
    digest(&mut File::open(path)?)
}

/// The SHA-256 of all that is left to read.
pub(crate) fn digest(reader: &mut impl io::Read) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            count => hash.update(&buffer[..count]),
        }
    }
}

/// Does each piece of work once in a process, and gives its result, good or bad, to all who ask.
pub(crate) struct Once<T>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Once<T> {
    /// `work` is boxed at once: builds nest, and inline their futures would outgrow the stack.
    pub(crate) fn get<W: Future<Output = T>>(&self, key: &str, work: W) -> impl Future<Output = T> + use<T, W> {
        let work = Box::pin(work);
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_default().clone();
        async move { cell.get_or_init(|| work).await.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_ends_when_it_is_dropped_though_a_copy_of_its_file_is_open() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into()).unwrap();
        let claim = cache.try_claim("a").unwrap().unwrap();
        let _inherited = claim.lock.try_clone().unwrap();
        assert!(cache.try_claim("a").unwrap().is_none());
        drop(claim);
        assert!(cache.try_claim("a").unwrap().is_some());
    }
}
