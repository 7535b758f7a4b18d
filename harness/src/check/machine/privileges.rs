//! `privileges`: who the service runs as and what it may do, who may use each file, and the accounts themselves.

use std::collections::{BTreeMap, BTreeSet};

use super::{Changes, Whole};
use crate::platform::machine::{Accounts, Entry, Kind, Machine};
use crate::results::Verdict;
use crate::scenario::Allowed;
use crate::words::counted;

/// By their numbers in the kernel.
const CAPABILITIES: &str = "chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable \
    net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot sys_ptrace \
    sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write audit_control \
    setfcap mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore";

pub(in crate::check) fn judge(before: &Whole, after: &Whole, allowed: &Allowed) -> Verdict {
    let mut changes = Changes::default();
    before.rest.units.iter().for_each(|unit| compare_service(&mut changes, before, after, unit));
    for (path, old) in &before.machine.files.entries {
        let new = after.machine.files.entries.get(path).filter(|new| new.kind == old.kind && new.kind != Kind::Link);
        new.into_iter().for_each(|new| compare_file(&mut changes, &after.machine, path, [old, new]));
    }
    let is_risky = |it: &Entry| it.kind == Kind::File && (it.mode & 0o6002 != 0 || !it.capabilities.is_empty());
    for (path, new) in after.machine.files.entries.iter().filter(|(_, new)| is_risky(new)) {
        if before.machine.files.find(path).is_none() {
            let heading = "new files that grant privileges or that anyone may write";
            changes.notice(heading, path, format!("{:o} {}", new.mode, new.capabilities));
        }
    }
    compare_accounts(&mut changes, &before.machine.accounts, &after.machine.accounts);
    let observed = format!(
        "{} of the service, {} files and {} users are as before",
        counted(after.rest.tasks().count(), "process"),
        before.machine.files.entries.len(),
        before.machine.accounts.users.len()
    );
    let expected =
        "the service keeps its user, groups and capabilities, no file is open to more people, and accounts stay";
    changes.without(allowed).verdict(expected, observed, Vec::new())
}

/// For each user that the unit's processes run as, all their groups and capabilities.
fn credentials(whole: &Whole, unit: &str) -> BTreeMap<u32, (BTreeSet<u32>, u64)> {
    let mut by_user = BTreeMap::<_, (BTreeSet<_>, _)>::new();
    for (_, task) in whole.rest.tasks().filter(|(_, task)| task.unit == unit) {
        let (groups, capabilities) = by_user.entry(task.uid).or_default();
        groups.extend(&task.groups);
        *capabilities |= task.capabilities;
    }
    by_user
}

fn compare_service(changes: &mut Changes, before: &Whole, after: &Whole, unit: &str) {
    let (old, new) = (credentials(before, unit), credentials(after, unit));
    // `service-state` reports a unit that no longer runs.
    if old.is_empty() || new.is_empty() {
        return;
    }
    let users = |whole: &Whole, all: &BTreeMap<u32, _>| {
        all.keys().map(|uid| whole.machine.accounts.user_name(*uid)).collect::<Vec<_>>().join(" and ")
    };
    let change = format!("runs as {}, and it ran as {}", users(after, &new), users(before, &old));
    if old.keys().any(|uid| !new.contains_key(uid)) || new.contains_key(&0) && !old.contains_key(&0) {
        changes.problem("user", unit, change);
    } else if old.len() != new.len() {
        changes.notice("services with processes of a further user", unit, change);
    }
    for ((old_groups, had), (groups, has)) in old.iter().filter_map(|(uid, old)| Some((old, new.get(uid)?))) {
        for gid in old_groups.difference(groups) {
            changes.problem("group", unit, format!("lost the group {}", before.machine.accounts.group_name(*gid)));
        }
        for gid in groups.difference(old_groups) {
            changes.notice("groups that a service gained", unit, after.machine.accounts.group_name(*gid));
        }
        if had & !has != 0 {
            changes.problem("capability", unit, format!("lost {}", capability_names(had & !has)));
        }
        if has & !had != 0 {
            changes.notice("capabilities that were gained", unit, capability_names(has & !had));
        }
    }
    let Some((old, new)) = before.machine.units.get(unit).zip(after.machine.units.get(unit)) else { return };
    for (key, was, is) in old.confinement.iter().filter_map(|(key, was)| Some((key, was, new.confinement.get(key)?))) {
        if was != is {
            changes.notice("changes to a sandbox or a limit", unit, format!("{key}={is}, which was `{was}`"));
        }
    }
}

fn capability_names(bits: u64) -> String {
    let name = |bit| CAPABILITIES.split(' ').nth(bit).map_or(format!("cap_{bit}"), |name| format!("cap_{name}"));
    (0..64).filter(|bit| bits >> bit & 1 == 1).map(name).collect::<Vec<_>>().join(", ")
}

fn compare_file(changes: &mut Changes, machine: &Machine, path: &str, [old, new]: [&Entry; 2]) {
    if (old.mode, old.uid, old.gid, &old.capabilities) == (new.mode, new.uid, new.gid, &new.capabilities) {
        return;
    }
    // To run a file that one may read anyway is no new right. To enter a folder is.
    let rights = if old.kind == Kind::Folder { 0o7 } else { 0o6 };
    let (all, group) = (|it: &Entry| it.mode & rights, |it: &Entry| it.mode >> 3 & rights);
    let group_had = all(old) | if old.gid == new.gid { group(old) } else { 0 };
    let set_id = |it: &Entry| if it.kind == Kind::File { it.mode & 0o6000 } else { 0 };
    let modes = format!("its mode was {:o} and is {:o}", old.mode, new.mode);
    if all(new) & !all(old) != 0 || set_id(new) & !set_id(old) != 0 {
        changes.problem("opened", path, format!("is open to more people: {modes}"));
    } else if new.gid != 0 && group(new) & !group_had != 0 {
        changes.problem(
            "opened",
            path,
            format!("is open to the group {}: {modes}", machine.accounts.group_name(new.gid)),
        );
    } else if old.is_packaged && (old.uid != new.uid || set_id(old) != set_id(new)) {
        let access = |it: &Entry| format!("{} {:o}", machine.accounts.user_name(it.uid), it.mode);
        changes.notice(
            "files of a package with a new owner or mode",
            path,
            format!("from {} to {}", access(old), access(new)),
        );
    }
    let names = |it: &'_ Entry| {
        it.capabilities
            .split([',', ' ', '=', '+'])
            .filter(|word| word.starts_with("cap_"))
            .map(String::from)
            .collect::<BTreeSet<_>>()
    };
    if !names(old).is_subset(&names(new)) || !old.capabilities.is_empty() && new.capabilities.is_empty() {
        changes.problem("capability", path, format!("lost its capability {}", old.capabilities));
    } else if old.capabilities != new.capabilities {
        changes.notice("capabilities that were gained", path, &new.capabilities);
    }
}

fn compare_accounts(changes: &mut Changes, before: &Accounts, after: &Accounts) {
    for (name, old) in &before.users {
        let Some(new) = after.users.get(name) else {
            changes.problem("gone", name, "is gone as a user");
            continue;
        };
        if old.uid != new.uid {
            changes.problem("renumbered", name, format!("had the uid {} and has {}", old.uid, new.uid));
        }
        let (was, is) = (before.group_name(old.gid), after.group_name(new.gid));
        if was != is && after.groups.contains_key(&was) {
            changes.problem("group", name, format!("had the primary group {was} and has {is}"));
        }
        if (&old.home, &old.shell) != (&new.home, &new.shell) {
            changes.notice("users with a new home or shell", name, format!("{} {}", new.home, new.shell));
        }
    }
    for (name, old) in &before.groups {
        let Some(new) = after.groups.get(name) else {
            changes.problem("gone", name, "is gone as a group");
            continue;
        };
        if old.gid != new.gid {
            changes.problem("renumbered", name, format!("had the gid {} and has {}", old.gid, new.gid));
        }
        for member in old.members.difference(&new.members).filter(|member| after.users.contains_key(*member)) {
            changes.problem("group", member, format!("is no longer in the group {name}"));
        }
        new.members
            .difference(&old.members)
            .for_each(|member| changes.notice("new members of a group", member, format!("in {name}")));
    }
}
