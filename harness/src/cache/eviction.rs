//! Which entries go when the cache is over its limit: those used longest ago, and none that a live run may need.
//!
//! A run records each entry that it takes up, and holds a lock from its start. So whatever has been used since
//! the oldest live run began is spared, without a lock for each entry.

use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use walkdir::WalkDir;

use super::{Cache, CacheError, Claim};

const RUN: &str = "run-";

/// A file stands for something outside the cache's folder, and holds the size of that.
fn size(entry: &Path) -> io::Result<Option<u64>> {
    fn of_folder(folder: &Path) -> io::Result<u64> {
        let files =
            WalkDir::new(folder).into_iter().filter(|entry| !entry.as_ref().is_ok_and(|it| it.file_type().is_dir()));
        files.map(|file| Ok(crate::host::size_on_disk(&file?.path().symlink_metadata()?))).sum()
    }
    match entry.is_dir() {
        true => of_folder(entry).map(Some),
        false => Ok(fs::read_to_string(entry)?.strip_prefix(Cache::OUTSIDE).and_then(|size| size.parse().ok())),
    }
}

impl Cache {
    /// How a file starts that stands for something elsewhere. Its size in bytes follows.
    pub(crate) const OUTSIDE: &str = "outside: ";

    /// Hold it while the run lives.
    pub(crate) fn begin_use(&self, run: &str) -> Result<fs::File, CacheError> {
        let lock = self.lock_file(&format!("{RUN}{run}"))?;
        lock.lock().map_err(|cause| self.error(cause))?;
        Ok(lock)
    }

    fn names(&self, folder: &str) -> Vec<String> {
        fs::read_dir(self.root.join(folder))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().display().to_string())
            .collect()
    }

    pub(crate) fn last_use(&self, name: &str) -> SystemTime {
        self.root.join("locks").join(name).metadata().and_then(|lock| lock.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// When each live run began. It also removes what dead ones left.
    pub(crate) fn live_runs(&self) -> Result<Vec<SystemTime>, CacheError> {
        let mut starts = Vec::new();
        for name in self.names("locks").iter().filter(|name| name.starts_with(RUN)) {
            let is_new = self.last_use(name).elapsed().unwrap_or_default().as_secs() < 10;
            match self.try_claim(name)? {
                None => starts.push(self.last_use(name)),
                // Its run may be about to lock it.
                Some(_) if is_new => {}
                Some(_) => drop(fs::remove_file(self.root.join("locks").join(name))),
            }
        }
        for name in self.names("partial") {
            if let Some(claim) = self.try_claim(&name)? {
                fs::remove_dir_all(claim.partial()).ok();
            }
        }
        Ok(starts)
    }

    /// Claims as many entries as must go for the rest to fit in `limit` bytes, or as may.
    pub(crate) fn surplus(&self, limit: u64, may_go: impl Fn(&str) -> bool) -> Result<Vec<Claim>, CacheError> {
        let in_use_since = self.live_runs()?.into_iter().min().unwrap_or_else(SystemTime::now);
        let sized = |name: String| Some((self.last_use(&name), size(&self.entry(&name)).ok()??, name));
        let mut entries: Vec<_> = self.names("entries").into_iter().filter_map(sized).collect();
        entries.sort();
        let (mut total, mut claims) = (entries.iter().map(|(_, size, _)| size).sum::<u64>(), Vec::new());
        for (used, size, name) in entries.iter().filter(|(.., name)| may_go(name)) {
            // A CI system restores entries without their lock files, and making one must not count as a use.
            if let Ok(lock) = fs::File::create_new(self.root.join("locks").join(name)) {
                lock.set_modified(*used).map_err(|cause| self.error(cause))?;
            }

            if total > limit
                && let Some(claim) = self.try_claim(name)?.filter(|_| self.last_use(name) < in_use_since)
            {
                total -= size;
                claims.push(claim);
            }
        }
        Ok(claims)
    }
}

impl Claim {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// It is moved out of sight first, so that a kill leaves no part of it looking whole.
    pub(crate) fn evict(self) -> Result<(), CacheError> {
        let folder = self.scratch()?;
        fs::rename(self.cache.entry(&self.name), folder.join("gone"))
            .and_then(|()| fs::remove_dir_all(folder))
            .map_err(|cause| self.cache.error(cause))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_oldest_go_first_and_what_a_live_run_has_used_stays_whatever_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into()).unwrap();
        let age = |name: &str, hours: u64| {
            cache.lock_file(name).unwrap().set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap()
        };
        for (name, hours) in [("old", 9), ("older", 10), ("used", 1)] {
            fs::write(cache.entry(name), format!("{}100", Cache::OUTSIDE)).unwrap();
            age(name, hours);
        }
        let surplus = |limit| {
            cache
                .surplus(limit, |_| true)
                .unwrap()
                .iter()
                .map(|claim| claim.name().to_owned())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let run = cache.begin_use("a").unwrap();
        age("run-a", 2);
        assert_eq!([300, 250, 0].map(surplus), ["", "older", "older old"]);
        run.unlock().unwrap();
        cache.surplus(0, |name| name != "old").unwrap().into_iter().for_each(|claim| claim.evict().unwrap());
        assert_eq!((cache.names("entries"), cache.names("partial")), (vec!["old".into()], vec![]));
    }
}
