//! An upgraded node against a fresh install of the same version: what the upgrade forgot to do.

use std::collections::{BTreeSet, HashSet};

use super::listening::{self, Listeners};
use super::own_files::{Purpose, purpose};
use super::{Changes, Whole};
use crate::platform::machine::{Entry, Kind, Machine, Unit};
use crate::results::Verdict;
use crate::scenario::{CheckId, Checks};

pub(crate) fn judge(upgraded: &Whole, fresh: &Whole, packages: &[String], checks: &Checks) -> Verdict {
    let mut changes = Changes::default();
    compare_files(&mut changes, &upgraded.machine, &fresh.machine, packages);
    compare_accounts(&mut changes, &upgraded.machine, &fresh.machine);
    for name in &fresh.rest.units {
        let (own, model) = (upgraded.machine.units.get(name), fresh.machine.units.get(name));
        if model.is_some_and(Unit::is_enabled) && !own.is_some_and(Unit::is_enabled) {
            changes.problem("enablement", name, "is enabled by a fresh install, and not by the upgrade");
        } else if model.is_some_and(|it| it.is_daemon && !it.is_on_demand) && !own.is_some_and(Unit::is_active) {
            changes.problem("state", name, "runs after a fresh install, and not after the upgrade");
        }
    }
    let users = |whole: &Whole| {
        let names: BTreeSet<_> = whole.rest.uids().iter().map(|uid| whole.machine.accounts.user_name(*uid)).collect();
        Vec::from_iter(names).join(" and ")
    };
    if users(upgraded) != users(fresh) {
        let what = format!("runs as {}, and after a fresh install as {}", users(upgraded), users(fresh));
        changes.notice("differences from a fresh install", "the service", what);
    }
    let [wanted, found] = [fresh, upgraded].map(|whole| Listeners::at_rest(&whole.rest).on_any_node());
    for port in BTreeSet::from_iter(listening::compare(&wanted, &found).subjects("gone")) {
        // A socket's name may hold a node's id.
        if !port.starts_with(['/', '@']) {
            changes.problem("port", &port, "listens after a fresh install, and not in that way after the upgrade");
        }
    }
    let changes = CheckId::all().fold(changes, |changes, id| changes.without(&checks.allowed(id)));
    let observed =
        format!("{} files and {} units were compared", fresh.machine.files.entries.len(), fresh.rest.units.len());
    changes.verdict("the upgraded node has all that a fresh install has", observed, Vec::new())
}

fn compare_files(changes: &mut Changes, upgraded: &Machine, fresh: &Machine, packages: &[String]) {
    let shipped: HashSet<_> = fresh.files.of_packages(packages).collect();
    let access = |machine: &Machine, it: &Entry| {
        let owner = format!("{}:{}", machine.accounts.user_name(it.uid), machine.accounts.group_name(it.gid));
        format!("{owner} {:o} {}", it.mode, it.capabilities).trim_end().to_owned()
    };
    // What a service makes as it runs differs from node to node. What a package's script makes does not.
    let is_by_install = |path: &str, entry: &Entry| {
        let is_state = path.starts_with("/var/") && (entry.kind != Kind::Folder || path.matches('/').count() > 3);
        let is_in_time = entry.kind == Kind::Folder || entry.modified <= fresh.packages_changed;
        !entry.is_packaged && !is_state && is_in_time && entry.kind != Kind::Special && purpose(path) == Purpose::Data
    };
    let mut missing = Vec::<&str>::new();
    for (path, model) in &fresh.files.entries {
        let is_compared = shipped.contains(path.as_str()) || is_by_install(path, model);
        if !is_compared || missing.iter().any(|folder| path.strip_prefix(folder).is_some_and(|it| it.starts_with('/')))
        {
            continue;
        }
        // A link may be named after something that each node has of its own, such as the hash of its certificate.
        let has_other_name = || {
            let (folder, _) = path.rsplit_once('/').unwrap_or_default();
            let is_in_its_place = |(other, it): (&String, &Entry)| {
                it.kind == Kind::Link && it.target == model.target && fresh.files.find(other).is_none()
            };
            let is_of_node = || fresh.files.find(&fresh.files.resolve(path)).is_some_and(|it| !it.is_packaged);
            model.kind == Kind::Link && is_of_node() && upgraded.files.below(folder).any(is_in_its_place)
        };
        let Some(own) = upgraded.files.find(path) else {
            if has_other_name() {
                continue;
            }

            missing.push(path);
            changes.problem("missing", path, "is made by a fresh install, and not by the upgrade");
            continue;
        };
        let (has, wanted) = (access(upgraded, own), access(fresh, model));
        if own.kind != model.kind && shipped.contains(path.as_str()) {
            changes.problem("kind", path, format!("is a {}, and after a fresh install a {}", own.kind, model.kind));
        } else if has != wanted && own.kind == model.kind && own.kind != Kind::Link {
            // A package rightly leaves the owner of a file alone that an administrator may have chosen.
            let what = format!("has {has}, and after a fresh install {wanted}");
            match own.mode & !model.mode & 0o6007 != 0 || own.capabilities != model.capabilities {
                true => changes.problem("access", path, what),
                false => changes.notice("files with another owner or mode than after a fresh install", path, what),
            }
        }
    }
    for path in upgraded.files.of_packages(packages).filter(|path| fresh.files.find(path).is_none()) {
        changes.notice("files of the old version that its package still has", path, "");
    }
}

fn compare_accounts(changes: &mut Changes, upgraded: &Machine, fresh: &Machine) {
    for name in fresh.accounts.users.keys().filter(|name| !upgraded.accounts.users.contains_key(*name)) {
        changes.problem("user", name, "is a user after a fresh install, and not after the upgrade");
    }
    for (name, group) in &fresh.accounts.groups {
        let Some(own) = upgraded.accounts.groups.get(name) else {
            changes.problem("group", name, "is a group after a fresh install, and not after the upgrade");
            continue;
        };
        for member in group.members.difference(&own.members) {
            changes.problem(
                "group",
                member,
                format!("is in the group {name} after a fresh install, and not after the upgrade"),
            );
        }
    }
}
