//! `files-kept`: the files and links that no package owns, such as state, keys, data and a user's edits.

use std::collections::{HashMap, HashSet};

use super::own_files::{Purpose, purpose, successors, unowned};
use super::state::Evidence;
use super::{Changes, Whole, owners};
use crate::platform::machine::{Entry, Files, Kind, Machine};
use crate::results::Verdict;
use crate::scenario::Allowed;

/// `compared` has the paths that `identity` and `config-kept` answer for.
pub(in crate::check) fn judge(before: &Whole, after: &Whole, compared: &HashSet<&str>, allowed: &Allowed) -> Verdict {
    let (evidence, mut changes) = (Evidence::new(before, after), Changes::default());
    let (old_files, now) = (&before.machine.files, &after.machine.files);
    let successors: HashMap<_, _> = successors(before, now).into_iter().collect();
    let files: Vec<_> = unowned(old_files).filter(|(path, _)| !compared.contains(path.as_str())).collect();
    for &(path, old) in &files {
        let successor = successors.get(path.as_str()).copied();
        let Some(new) = now.find(path) else {
            match successor.filter(|new_path| !evidence.starts_afresh(path, new_path)) {
                Some(new_path) => changes.notice("files that have moved", path, format!("to {new_path}")),
                None => note_loss(&mut changes, &evidence, [before, after], path, old),
            }
            continue;
        };
        match (old.kind, new.kind) {
            (Kind::File, Kind::File) => {
                evidence.harm(path, old, new).into_iter().for_each(|(kind, what)| changes.problem(kind, path, what))
            }
            (_, Kind::Link) if new.is_dangling && !old.is_dangling => {
                changes.problem("dangling", path, format!("points to {}, which does not exist", new.target));
            }
            (Kind::Link, _)
                if new.target != old.target && (before.edits.contains(path) || new.kind == Kind::Folder) =>
            {
                changes.problem("reset", path, format!("no longer points to {}", old.target));
            }
            _ => {}
        }
        if old.kind == new.kind && old.kind != Kind::Link {
            compare_access(&mut changes, [before, after], path, [old, new]);
        }
        if let Some(new_path) = successor.filter(|new_path| evidence.is_abandoned(path, new_path)) {
            changes.problem("abandoned", path, format!("was abandoned: the service has started afresh in {new_path}"));
        }
    }
    for path in lost_programs(old_files, now) {
        changes.notice("programs that a package no longer has", path, "");
    }
    evidence.new_keys().for_each(|path| changes.notice("new files that look like keys or ids", path, ""));
    evidence.new_files().for_each(|path| changes.notice("new files that belong to no package", path, ""));
    let bound = match before.unhashed {
        0 => String::new(),
        count => format!("; {count} were past the bounds for checksums, so only their sizes were compared"),
    };
    let expected = "files and links that no package owns keep their content, owner and mode";
    let quoted = Vec::from_iter(bound.strip_prefix("; ").map(|text| format!("of {} files, {text}", files.len())));
    changes.without(allowed).verdict(
        expected,
        format!("{} files outside packages are kept{bound}", files.len()),
        quoted,
    )
}

fn note_loss(changes: &mut Changes, evidence: &Evidence<'_>, [before, after]: [&Whole; 2], path: &str, old: &Entry) {
    let (old_files, now, is_edit) = (&before.machine.files, &after.machine.files, before.edits.contains(path));
    // ldconfig and update-alternatives remove their links when a package's file goes.
    let follows_its_target = || {
        let target = old_files.resolve(path);
        old.is_dangling
            || old_files.entries.get(&target).is_some_and(|it| it.is_packaged) && now.find(&target).is_none()
    };
    let was_rotated = || now.entries.range(path.to_owned()..).next().is_some_and(|(next, _)| next.starts_with(path));
    match old.kind {
        // What was in it is named file by file.
        Kind::Folder => {}
        Kind::Link if !is_edit && follows_its_target() => {}
        Kind::File if !is_edit && old.size == 0 || purpose(path) == Purpose::Log && was_rotated() => {}
        _ if evidence.was_tidied_away(path, old) => {}
        _ => changes.problem("gone", path, "is gone"),
    }
}

fn compare_access(changes: &mut Changes, surveys: [&Whole; 2], path: &str, [old, new]: [&Entry; 2]) {
    let [before, after] = surveys.map(|whole| &whole.machine);
    let owner = |machine: &Machine, it: &Entry| {
        format!("{}:{}", machine.accounts.user_name(it.uid), machine.accounts.group_name(it.gid))
    };
    if (old.uid, old.gid) != (new.uid, new.gid) {
        let change = format!("from {} to {}", owner(before, old), owner(after, new));
        owners::note_change(changes, Some(surveys), path, &change);
    }
    if old.mode != new.mode {
        changes.problem("mode", path, format!("changed its mode from {:o} to {:o}", old.mode, new.mode));
    }
}

fn lost_programs<'a>(before: &'a Files, now: &'a Files) -> impl Iterator<Item = &'a String> {
    let folders = ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/usr/local/bin"];
    let programs = folders.into_iter().flat_map(|folder| before.below(folder));
    programs.filter(|(path, entry)| entry.is_packaged && now.find(path).is_none()).map(|(path, _)| path)
}
