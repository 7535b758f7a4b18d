//! `other-services`: the units, cron jobs and packages that are not the agent's. Units are compared the same way for
//! `service-state`.

use super::Changes;
use crate::platform::facts::Package;
use crate::platform::linux::LOCK_HOLDER;
use crate::platform::machine::{Entry, Kind, Machine, Unit};

/// What became of a unit, as a kind of problem and the words for it.
pub(in crate::check) fn harm(
    old: Option<&Unit>,
    new: Option<&Unit>,
    has_booted: bool,
) -> Option<(&'static str, String)> {
    let was_meant_to_run =
        old.is_some_and(|old| old.is_active() && !old.is_on_demand && (!has_booted || old.is_enabled()));
    let Some(new) = new else {
        // An instance of a template has no file, so it is not listed once it has stopped.
        return (was_meant_to_run || old.is_some_and(Unit::is_enabled)).then(|| ("gone", "is stopped or gone".into()));
    };
    match old {
        _ if new.active == "failed" && old.is_none_or(|old| old.active != "failed") => {
            Some(("failed", "has failed".into()))
        }
        Some(_) if was_meant_to_run && !new.is_active() => Some(("state", format!("was active and is {}", new.active))),
        Some(old) if old.is_enabled() && ["disabled", "masked"].contains(&&*new.enabled) || was_unmasked(old, new) => {
            Some(("enablement", format!("was {} and is {}", old.enabled, new.enabled)))
        }
        _ => None,
    }
}

fn was_unmasked(old: &Unit, new: &Unit) -> bool {
    old.enabled == "masked" && !["masked", ""].contains(&&*new.enabled)
}

/// `own` has the agent's units.
pub(in crate::check) fn compare_units(
    changes: &mut Changes,
    [before, after]: [&Machine; 2],
    own: &[String],
    has_booted: bool,
) {
    let added = after.units.keys().filter(|name| !before.units.contains_key(*name));
    for name in before.units.keys().chain(added).filter(|name| !own.contains(name) && *name != LOCK_HOLDER) {
        let (old, new) = (before.units.get(name), after.units.get(name));
        if let Some((kind, what)) = harm(old, new, has_booted) {
            changes.problem(kind, name, what);
        } else if new.is_some_and(Unit::is_enabled) && !old.is_some_and(Unit::is_enabled) {
            changes.notice("other units that were enabled", name, "");
        } else if let Some((old, new)) = old.zip(new)
            && (old.is_daemon && new.is_daemon && old.invocation != new.invocation && !old.is_on_demand && !has_booted)
        {
            changes.notice("other services that were restarted", name, "");
        }
    }
}

/// A job of the agent's own packages may be replaced, as by a timer.
pub(in crate::check) fn compare_cron_jobs(changes: &mut Changes, [before, after]: [&Machine; 2], packages: &[String]) {
    let folders = ["d", "hourly", "daily", "weekly", "monthly"].map(|name| format!("/etc/cron.{name}"));
    let folders = folders.iter().map(String::as_str).chain(["/var/spool/cron"]);
    let can_run = |job: &Entry| job.mode & 0o100 != 0;
    for (path, old) in folders.flat_map(|folder| before.files.below(folder)).filter(|(_, it)| it.kind != Kind::Folder) {
        match after.files.find(path) {
            None if before.files.of_packages(packages).any(|own| own == path) => {
                changes.notice("cron jobs that the package no longer has", path, "");
            }
            None => changes.problem("gone", path, "is gone, and its cron job with it"),
            Some(new) if can_run(old) && !can_run(new) => {
                changes.problem("disabled", path, "can no longer be run by cron")
            }
            Some(_) => {}
        }
    }
}

/// `own` has the agent's packages, of both versions.
pub(in crate::check) fn compare_packages(changes: &mut Changes, [before, after]: [&[Package]; 2], own: &[String]) {
    for old in before.iter().filter(|old| !own.contains(&old.name) && after.iter().all(|new| new.name != old.name)) {
        changes.problem("removed", &old.name, format!("{} was removed", old.version));
    }
}
