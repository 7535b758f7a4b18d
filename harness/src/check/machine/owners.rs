//! The changes of a file's owner or group that take nothing from anyone, and so are notices.

use super::{Changes, Whole};
use crate::platform::machine::Entry;

/// Accounts below this number are the system's own, and people join groups such as adm to read logs.
const FIRST_ALLOCATED: u32 = 100;

/// `surveys` is `None` where there are none. `change` says from whom to whom.
pub(in crate::check) fn note_change(changes: &mut Changes, surveys: Option<[&Whole; 2]>, path: &str, change: &str) {
    match surveys.and_then(|surveys| why_harmless(surveys, path)) {
        Some(heading) => changes.notice(heading, path, change),
        None => changes.problem("owner", path, format!("changed its owner {change}")),
    }
}

fn why_harmless([before, after]: [&Whole; 2], path: &str) -> Option<&'static str> {
    let (old, new) = (before.machine.files.find(path)?, after.machine.files.find(path)?);
    let folder = before.machine.files.find(path.rsplit_once('/')?.0);
    // The owner of a folder could always replace its files. One that only root could read is another matter.
    let went_to = |folder: &Entry| folder.uid != 0 && (new.uid, new.gid) == (folder.uid, folder.gid);
    let group_has_own_rights = old.mode >> 3 & 0o7 & !old.mode != 0 || old.mode & 0o2000 != 0;
    match () {
        () if old.uid == 0 && old.mode & 0o004 != 0 && folder.is_some_and(went_to) => {
            Some("files that the package gave to the owner of their folder")
        }
        () if old.uid == new.uid && (!group_has_own_rights || is_idle(before, old.gid) && is_idle(after, old.gid)) => {
            Some("files with a new group, by which nothing that runs loses access")
        }
        () if new.uid == 0 && [before, after].iter().all(|whole| runs_as_root_and_not(whole, old.uid)) => {
            Some("files that went from an idle account to root, as which the service runs")
        }
        () => None,
    }
}

/// Whether the service runs as root alone, and `uid` is a service account under which nothing runs.
fn runs_as_root_and_not(whole: &Whole, uid: u32) -> bool {
    let user = whole.machine.accounts.users.values().find(|user| user.uid == uid);
    whole.rest.uids().into_iter().eq([0])
        && user.is_some_and(|user| is_idle(whole, user.gid))
        && whole.rest.last().tasks.values().all(|task| task.uid != uid)
}

/// Whether the group is that of one service account alone, under which nothing runs.
fn is_idle(whole: &Whole, gid: u32) -> bool {
    let (accounts, name) = (&whole.machine.accounts, whole.machine.accounts.group_name(gid));
    let users: Vec<_> = accounts.users.iter().filter(|(_, user)| user.gid == gid).collect();
    let cannot_log_in = |shell: &str| shell.ends_with("/nologin") || shell.ends_with("/false");
    matches!(users[..], [(own, user)] if *own == name && user.uid >= FIRST_ALLOCATED && cannot_log_in(&user.shell))
        && accounts.groups.get(&name).is_some_and(|group| group.members.iter().all(|member| *member == name))
        && whole.rest.last().tasks.values().all(|task| !task.groups.contains(&gid))
}
