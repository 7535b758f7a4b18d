//! The files that no package owns: what each is for, who wrote it, and which are worth a checksum.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::Whole;
use crate::platform::machine::{Digests, Entry, Extent, Files, Kind, Machine};

const MOST_HASHED: usize = 2000;
const MOST_BYTES: u64 = 64 << 20;
const LARGEST_HASHED: u64 = 1 << 20;
/// Each of these costs a few processes on the node.
const MOST_STARTS: usize = 20;
const START: u64 = 1024;

/// What a file is for, by the conventions of the system and not of any package.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It may vanish or change at any time, or another check compares what it stands for.
    Passing,
    Log,
    Key,
    Data,
}

pub(super) fn purpose(path: &str) -> Purpose {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let passing = r"(?x) ^/var/(cache|lib/systemd)/ | /\.cache/ | [./_-](pid|lock|lck|sock|socket|tmp|swp)$
            | ^/etc/((passwd|group|g?shadow|sub[ug]id)-?|ld\.so\.cache|hosts|resolv\.conf|rc.\.d/.*)$
            | ^/etc/systemd/system/[^/]+\.(wants|requires)/[^/@]+$ | \.(dpkg|ucf)-[a-z]+$ | \.rpm(new|save)$";
        let key = r"(?i-u)[/._-](keys?|secrets?|token|id|[ug]uid|identity|passw(or)?d|credentials?|cert|crt|pem)([._-][\w.-]*)?$";
        [passing, key].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    match () {
        () if PATTERNS[0].is_match(path) => Purpose::Passing,
        () if path.starts_with("/var/log/") || path.ends_with(".log") => Purpose::Log,
        () if PATTERNS[1].is_match(path) => Purpose::Key,
        () => Purpose::Data,
    }
}

pub(super) fn unowned(files: &Files) -> impl Iterator<Item = (&String, &Entry)> {
    files.entries.iter().filter(|(path, entry)| {
        !entry.is_packaged && !entry.is_moved_cache && entry.kind != Kind::Special && purpose(path) != Purpose::Passing
    })
}

/// Those whose content is meant to last.
pub(super) fn with_content(files: &Files) -> impl Iterator<Item = (&String, &Entry)> {
    unowned(files).filter(|(path, entry)| entry.kind == Kind::File && entry.size > 0 && purpose(path) != Purpose::Log)
}

pub(super) fn start_of(entry: &Entry) -> Extent {
    Extent::Start(entry.size.min(START))
}

/// Checksums to ask for, and how many files a bound left out.
pub(crate) struct Wanted {
    pub(crate) whole: Vec<(String, Extent)>,
    pub(crate) starts: Vec<(String, Extent)>,
    pub(crate) left_out: usize,
}

/// Keys come first, and then the files that were written last, which are the likeliest to be state or an edit.
pub(crate) fn to_hash_before(machine: &Machine) -> Wanted {
    let mut files: Vec<_> = with_content(&machine.files).collect();
    files.sort_by(|(_, a), (_, b)| b.modified.total_cmp(&a.modified));
    let recent = files.iter().take(MOST_STARTS).filter(|(_, entry)| entry.modified > machine.packages_changed - 60.0);
    let starts = recent.map(|(path, entry)| (path.to_string(), start_of(entry))).collect();
    files.sort_by_key(|(path, _)| purpose(path) != Purpose::Key);
    let mut total = 0;
    let small = files.iter().filter(|(_, entry)| entry.size <= LARGEST_HASHED).take(MOST_HASHED);
    let within_bounds = small.take_while(|(_, entry)| {
        total += entry.size;
        total <= MOST_BYTES
    });
    let whole: Vec<_> = within_bounds.map(|(path, _)| (path.to_string(), Extent::Whole)).collect();
    Wanted { left_out: files.len() - whole.len(), whole, starts }
}

/// The same checksums again, of the files that have changed, and those by which a successor is held to its forerunner.
pub(crate) fn to_hash_after(before: &Whole, machine: &Machine) -> Vec<(String, Extent)> {
    let (old, now) = (&before.machine.files, &machine.files);
    let has_changed = |path: &str| {
        let pair = old.entries.get(path).zip(now.find(path));
        pair.is_some_and(|(old, new)| (old.size, old.modified) != (new.size, new.modified) && new.kind == Kind::File)
    };
    let mut wanted: Vec<_> = before.digests.keys().filter(|(path, _)| has_changed(path)).cloned().collect();
    let edits = before.edits.iter().filter(|path| has_changed(path) && before.digest(path, Extent::Whole).is_some());
    wanted.extend(edits.map(|path| (path.clone(), Extent::Start(old.entries[path].size))));
    for (old_path, new_path) in successors(before, now).into_iter().take(MOST_STARTS) {
        wanted.extend([old_path, new_path].map(|path| (path.into(), start_of(&old.entries[old_path]))));
    }
    wanted
}

/// Pairs each file with a new one that may have taken its place: one of the same name in another folder, or for a
/// file that was in use, one whose path differs only in its numbers.
pub(super) fn successors<'a>(before: &'a Whole, now: &'a Files) -> Vec<(&'a str, &'a str)> {
    let old = &before.machine.files;
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let without_numbers = |path: &str| path.replace(|c: char| c.is_ascii_digit(), "");
    let mut forerunners = HashMap::<String, Vec<&str>>::new();
    for (path, _) in with_content(old) {
        let is_in_use = before.busy.contains(path) || before.holds_open(path);
        for key in [name(path)].into_iter().chain(is_in_use.then(|| without_numbers(path))) {
            forerunners.entry(key).or_default().push(path);
        }
    }
    let new = unowned(now).filter(|(path, entry)| entry.kind == Kind::File && !old.entries.contains_key(*path));
    // A name that several files share, as those of jobs do, tells nothing.
    let only = |key: String| forerunners.get(&key).filter(|paths| paths.len() == 1).map(|paths| paths[0]);
    new.filter_map(|(path, _)| Some((only(without_numbers(path)).or(only(name(path)))?, path.as_str()))).collect()
}

/// Says who wrote what. `later` has the checksums of the files' starts at the end of the watch, and `earlier` is the
/// survey before the hop before.
pub(crate) fn attribute(whole: &mut Whole, later: &Digests, earlier: Option<&Whole>) {
    const ADMINISTRATORS: [&str; 5] = ["/etc/", "/usr/local/", "/root/", "/home/", "/var/spool/cron/"];
    for (key, first) in whole.digests.iter().filter(|((_, extent), _)| *extent != Extent::Whole) {
        let second = later.get(key);
        whole.busy.extend((second != Some(first)).then(|| key.0.clone()));
        let grew = second.is_some_and(|second| second.sum == first.sum && second.size > first.size);
        whole.appended.extend(grew.then(|| key.0.clone()));
    }
    let others = whole.rest.last().tasks.values().map(|task| task.uid).filter(|uid| *uid != 0);
    let services: BTreeSet<_> = others.chain(whole.rest.uids()).collect();
    let is_edit = |(path, entry): &(&String, &Entry)| {
        let is_by_hand = !services.contains(&entry.uid) || ADMINISTRATORS.iter().any(|start| path.starts_with(start));
        entry.modified > whole.machine.packages_changed && is_by_hand && purpose(path) != Purpose::Log
            || earlier.is_some_and(|earlier| earlier.edits.contains(*path))
    };
    let files =
        unowned(&whole.machine.files).filter(|(path, entry)| entry.kind != Kind::Folder && !whole.busy.contains(*path));
    whole.edits = files.filter(is_edit).map(|(path, _)| path.clone()).collect();
}
