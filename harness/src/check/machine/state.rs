//! Tells what an upgrade did to a file from what a running service does to its own files, by who could have written
//! it, when, and what changed at rest.

use super::Whole;
use super::own_files::{Purpose, purpose, start_of, unowned};
use crate::platform::facts::Time;
use crate::platform::machine::{Entry, Extent, Kind};

pub(super) struct Evidence<'a> {
    before: &'a Whole,
    after: &'a Whole,
    /// What changed from then on may be the work of the service that runs now.
    service_since: Time,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(before: &'a Whole, after: &'a Whole) -> Self {
        // A file's time lags the clock by a tick, and a process's start is known to a tick.
        const TICKS: Time = 0.02;
        let service_since = match after.rest.started() {
            Some(started) if started > before.machine.surveyed => started - TICKS,
            Some(_) => before.machine.surveyed.max(after.machine.packages_changed),
            None => Time::INFINITY,
        };
        Self { before, after, service_since }
    }

    fn service_may_write(&self, entry: &Entry) -> bool {
        self.after.rest.uids().iter().any(|uid| [0, entry.uid].contains(uid)) || entry.mode & 0o022 != 0
    }

    fn differs(&self, old: &str, new: &str, extent: Extent) -> bool {
        let sums =
            self.before.digest(old, extent).or(self.after.digest(old, extent)).zip(self.after.digest(new, extent));
        sums.is_some_and(|(old, new)| old.sum != new.sum)
    }

    /// Whether a service made the file that is gone, and a service seems to have removed it.
    pub(super) fn was_tidied_away(&self, path: &str, old: &Entry) -> bool {
        let (folder, now) = (path.rsplit_once('/').unwrap_or_default().0, &self.after.machine.files);
        let was_made_by_service = match self.before.rest.started() {
            Some(started) => old.modified >= started - 0.02 && !self.before.edits.contains(path),
            // A stopped service has left files for its next start, and only their owner tells them from edits.
            None => {
                let is_its_own = old.uid != 0 && self.after.rest.uids().contains(&old.uid);
                is_its_own && path.starts_with("/var/") && old.modified > self.before.machine.packages_changed
            }
        };
        if self.before.appended.contains(path) || purpose(path) == Purpose::Key {
            return false;
        }
        let is_recent = |entry: &Entry| entry.modified >= self.service_since;
        // A folder's time is that of the last file made or removed in it. If none is new, that was a removal.
        let was_last_touched_by_service = now.find(folder).is_some_and(is_recent);
        let has_new_files = || now.below(folder).any(|(_, entry)| is_recent(entry));
        let is_mostly_kept = || {
            let earlier: Vec<_> = self.before.machine.files.below(folder).take(200).collect();
            let is_untouched =
                |(path, old): &&(&String, &Entry)| now.find(path).is_some_and(|new| new.modified == old.modified);
            earlier.iter().filter(is_untouched).count() * 4 > earlier.len() * 3
        };
        self.before.busy.contains(path)
            || was_made_by_service && was_last_touched_by_service && (!has_new_files() || is_mostly_kept())
    }

    /// The kind of harm that was done to the content of a file that is still there, and the words for it.
    pub(super) fn harm(&self, path: &str, old: &Entry, new: &Entry) -> Option<(&'static str, String)> {
        let (sizes, purpose) = (format!("it had {} bytes and has {}", old.size, new.size), purpose(path));
        if self.before.appended.contains(path) {
            let is_reset = new.size < old.size || self.differs(path, path, start_of(old));
            return is_reset.then(|| ("reset", "was reset: it no longer has the records that it began with".into()));
        }
        if purpose == Purpose::Log || self.before.busy.contains(path) || old.size == 0 {
            return None;
        }
        let is_rewritten = self.differs(path, path, Extent::Whole);
        let is_by_service = self.service_may_write(new) && new.modified >= self.service_since;
        let is_private = old.mode & 0o004 == 0 && (!self.service_may_write(old) || path.starts_with("/etc/"));
        let is_only_longer = || {
            let sums = self.before.digest(path, Extent::Whole).zip(self.after.digest(path, Extent::Start(old.size)));
            sums.is_some_and(|(old, new)| old.sum == new.sum)
        };
        match () {
            () if new.size == 0 => Some(("emptied", format!("was emptied: {sizes}"))),
            () if self.before.edits.contains(path) && is_rewritten && is_only_longer() => None,
            () if self.before.edits.contains(path) && is_rewritten && !is_by_service => {
                Some(("reset", "was rewritten, and an edit of it is lost".into()))
            }
            () if is_rewritten && (purpose == Purpose::Key || is_private && !is_by_service) => {
                Some(("reset", "was replaced, and it looks like a key or a secret".into()))
            }
            () if new.size * 2 < old.size
                && old.size >= 64
                && self.service_may_write(old)
                && !path.starts_with("/usr/") =>
            {
                Some(("reset", format!("was reset: {sizes}")))
            }
            () => None,
        }
    }

    /// Whether the file at `new_path` began anew, without what the one at `old_path` held.
    pub(super) fn starts_afresh(&self, old_path: &str, new_path: &str) -> bool {
        let (old, new) = (&self.before.machine.files.entries[old_path], &self.after.machine.files.entries[new_path]);
        let must_carry_over = self.before.appended.contains(old_path) || purpose(old_path) == Purpose::Key;
        let is_other = self.differs(old_path, new_path, start_of(old));
        if must_carry_over { is_other || new.size < old.size.min(1024) } else { new.size * 2 <= old.size }
    }

    /// Whether the service has left the file at `old_path` for one at `new_path` that lacks its content.
    pub(super) fn is_abandoned(&self, old_path: &str, new_path: &str) -> bool {
        let (old, now) = (&self.before.machine.files.entries[old_path], &self.after.machine.files);
        let was_state = self.before.rest.started().is_some_and(|started| old.modified >= started - 0.02)
            || self.before.holds_open(old_path)
            || purpose(old_path) == Purpose::Key
            || old.uid != 0 && self.before.rest.uids().contains(&old.uid);
        let is_in_use =
            |path| now.find(path).is_some_and(|it| it.modified >= self.service_since) || self.after.holds_open(path);
        was_state && !is_in_use(old_path) && is_in_use(new_path) && self.starts_afresh(old_path, new_path)
    }

    /// A service that makes a key beside an older one may have taken a new identity, or may use both.
    pub(super) fn new_keys(&self) -> impl Iterator<Item = &'a String> {
        let is_new_key = |(path, entry): &(&String, &Entry)| {
            entry.kind == Kind::File && purpose(path) == Purpose::Key && self.before.machine.files.find(path).is_none()
        };
        unowned(&self.after.machine.files).filter(is_new_key).map(|(path, _)| path)
    }

    /// Those that the service did not make as it ran, without keys.
    pub(super) fn new_files(&self) -> impl Iterator<Item = &'a String> {
        let is_new = |(path, entry): &(&String, &Entry)| {
            entry.kind != Kind::Folder
                && purpose(path) == Purpose::Data
                && self.before.machine.files.find(path).is_none()
                && entry.modified < self.service_since.max(self.after.machine.packages_changed)
                && (entry.uid == 0 || !self.after.rest.uids().contains(&entry.uid))
        };
        unowned(&self.after.machine.files).filter(is_new).map(|(path, _)| path)
    }
}
