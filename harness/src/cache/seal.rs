//! An entry's checksums and its age. They are written as it is published, and compared before it is used.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::digest_of;
use crate::location::Location;

/// The file in an entry that holds its seal.
pub(crate) const SEAL: &str = ".seal.json";
/// What comes from a distribution's archive or a registry is fetched again after this long.
pub(crate) const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// The time is in here because a CI system that restores a cache gives its files new times.
#[derive(Serialize, Deserialize)]
struct Seal {
    made: Timestamp,
    files: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Missing,
    Damaged,
    /// Whole, and older than [`MAX_AGE`].
    Old,
    Fresh,
}

pub(crate) fn is_old(made: Timestamp) -> bool {
    Timestamp::now().duration_since(made).unsigned_abs() > MAX_AGE
}

fn checksums(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let names = Location::Disk(folder.into()).files()?.into_iter().filter(|name| name != SEAL);
    names.map(|name| Ok((name.display().to_string(), digest_of(&folder.join(name))?))).collect()
}

pub(super) fn write(folder: &Path) -> io::Result<()> {
    fs::write(folder.join(SEAL), serde_json::to_vec(&Seal { made: Timestamp::now(), files: checksums(folder)? })?)
}

/// An entry without a seal cannot be told from a damaged one.
pub(super) fn condition(folder: &Path) -> Condition {
    let seal = fs::read(folder.join(SEAL)).ok().and_then(|bytes| serde_json::from_slice::<Seal>(&bytes).ok());
    match seal.filter(|seal| checksums(folder).is_ok_and(|files| files == seal.files)) {
        Some(seal) if is_old(seal.made) => Condition::Old,
        Some(_) => Condition::Fresh,
        None if folder.exists() => Condition::Damaged,
        None => Condition::Missing,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_damaged_by_any_change_to_its_files_and_old_after_a_week() {
        let after = |change: fn(&Path) -> io::Result<()>| {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("a.deb"), "whole")
                .and_then(|()| write(folder.path()))
                .and_then(|()| change(folder.path()))
                .unwrap();
            condition(folder.path())
        };
        assert_eq!(after(|_| Ok(())), Condition::Fresh);
        assert_eq!(after(|folder| fs::write(folder.join("a.deb"), "whale")), Condition::Damaged);
        assert_eq!(after(|folder| fs::remove_file(folder.join("a.deb"))), Condition::Damaged);
        assert_eq!(after(|folder| fs::remove_file(folder.join(SEAL))), Condition::Damaged);
        assert_eq!(after(|folder| fs::remove_dir_all(folder)), Condition::Missing);
        let age = |folder: &Path| {
            let made = Timestamp::now() - MAX_AGE - Duration::from_secs(60);
            fs::write(folder.join(SEAL), serde_json::to_vec(&Seal { made, files: checksums(folder)? })?)
        };
        assert_eq!(after(age), Condition::Old);
    }
}
