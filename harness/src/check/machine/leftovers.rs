//! What a removal has left behind, or taken with it, against the machine as it was before the install.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::own_files::{Purpose, purpose};
use super::{Changes, Whole};
use crate::platform::machine::{Entry, Kind, Machine};
use crate::results::Verdict;
use crate::scenario::Allowed;

pub(crate) struct Removal<'a> {
    pub(crate) pristine: &'a Machine,
    /// Just before the removal.
    pub(crate) installed: &'a Whole,
    pub(crate) now: &'a Whole,
    pub(crate) packages: &'a [String],
    /// The files that the harness or the scenario wrote, which no package has to remove.
    pub(crate) foreign: BTreeSet<String>,
}

/// What the package manager's manual says will go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thoroughness {
    Programs,
    AllButData,
    Everything,
}

pub(crate) fn judge(removal: &Removal<'_>, thoroughness: Thoroughness, allowed: &Allowed) -> Verdict {
    let Removal { pristine, installed, now, packages, .. } = removal;
    let (mut changes, files) = (Changes::default(), &now.machine.files);
    if thoroughness != Thoroughness::Programs {
        let remaining = packages.iter().filter(|name| files.shipped.contains_key(*name));
        remaining.for_each(|name| changes.problem("installed", name, "is still installed"));
        note_leftovers(&mut changes, removal, thoroughness);
    }
    let running: BTreeSet<_> = now.rest.last().of_units(&installed.rest.units).map(|(_, task)| &task.unit).collect();
    running.into_iter().for_each(|unit| changes.problem("running", unit, "still has processes"));
    // A package that nothing needs any more may have gone with the agent.
    let others = pristine.files.shipped.iter().filter(|(name, _)| !files.shipped.contains_key(*name));
    let of_removed: HashSet<_> = others.flat_map(|(_, paths)| paths).collect();
    for (path, entry) in &pristine.files.entries {
        let matters = entry.kind != Kind::Special && purpose(path) != Purpose::Passing && !of_removed.contains(path);
        // dpkg removes an empty folder, such as /opt, with the last package that has it.
        let was_to_stay = |it: &Entry| !(it.kind == Kind::Folder && it.is_packaged);
        if matters && files.find(path).is_none() && installed.machine.files.find(path).is_some_and(was_to_stay) {
            changes.problem("gone", path, "was there before the install, and is gone");
        }
    }
    let expected = "nothing of the agent runs or is left behind, and nothing else is gone";
    changes.without(allowed).verdict(expected, format!("{} files were compared", files.entries.len()), Vec::new())
}

fn note_leftovers(changes: &mut Changes, removal: &Removal<'_>, thoroughness: Thoroughness) {
    let Removal { pristine, installed, now, packages, foreign } = removal;
    let (files, was_there) = (&now.machine.files, |path: &str| pristine.files.find(path).is_some());
    let shipped: HashSet<_> = installed.machine.files.of_packages(packages).filter(|path| !was_there(path)).collect();
    let units = installed.rest.units.iter().filter_map(|unit| unit.split(['.', '@']).next());
    let names: Vec<_> =
        packages.iter().map(String::as_str).chain(units).chain(packages[0].split('-').take(1)).collect();
    let is_named = |part: &str| {
        let ends_word = |rest: &str| !rest.starts_with(char::is_alphabetic);
        names.iter().any(|name| part.trim_start_matches('.').strip_prefix(name).is_some_and(ends_word))
    };
    // Each leftover is counted under the highest folder that the machine did not have.
    let mut roots = BTreeMap::<&str, Vec<(&str, &Entry)>>::new();
    for (path, entry) in files.entries.iter().filter(|(path, entry)| !entry.is_packaged && !was_there(path)) {
        let is_leaf = entry.kind != Kind::Folder || files.below(path).next().is_none();
        // systemd's and its helpers' own records of a unit are theirs to keep.
        if is_leaf && !foreign.contains(path) && !path.starts_with("/var/lib/systemd/") {
            let is_root = |folder: &&str| !was_there(folder) && files.find(folder).is_some_and(|it| !it.is_packaged);
            let root = path.match_indices('/').skip(1).map(|(end, _)| &path[..end]).find(is_root);
            roots.entry(root.unwrap_or(path)).or_default().push((path, entry));
        }
    }
    for (root, leaves) in roots {
        let is_own = |(path, entry): &(&str, &Entry)| {
            path.split('/').any(is_named)
                || entry.kind == Kind::Link && shipped.contains(&*installed.machine.files.resolve(path))
        };
        let what = match leaves[..] {
            [(_, entry)] if entry.is_dangling => {
                format!("is left behind, and points to {}, which is gone", entry.target)
            }
            [(only, _)] if only == root => "is left behind".into(),
            [(only, _)] => format!("is left behind, with {only}"),
            _ => format!("is left behind, with {} entries such as {}", leaves.len(), leaves[0].0),
        };
        let is_due = thoroughness == Thoroughness::Everything || leaves.iter().all(|(_, entry)| entry.is_dangling);
        match shipped.contains(root) || leaves.iter().any(is_own) {
            true if is_due => changes.problem("left", root, what),
            true => changes.notice("files that a removal leaves, since rpm knows no purge", root, ""),
            false if purpose(root) == Purpose::Data => {
                changes.notice("other files that are new since the install", root, "")
            }
            false => {}
        }
    }
}
