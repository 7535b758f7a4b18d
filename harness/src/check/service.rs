//! The agent's service and its processes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::machine::{Changes, other_services};
use super::{NO_BASELINE, Observation, shorten, with_service_events};
use crate::agent::layout::units_of;
use crate::observe::Settling;
use crate::platform::facts::{Probe, Process};
use crate::platform::machine::Unit;
use crate::results::{Problem, Verdict};
use crate::words::counted;

static STOP_TIMED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"systemd\[1\]: .*(State '\S+' timed out|[Ss]topping timed out)").expect("a valid pattern")
});

/// Programs map scratch files and shared memory and then delete them on purpose.
const SCRATCH: [&str; 8] = ["/var/log/journal/", "/dev/", "/memfd:", "/SYSV", "/[", "/run/", "/tmp/", "/var/tmp/"];

pub(super) fn state(seen: &Observation) -> Probe<Verdict> {
    let (now, settled, journal) = (seen.facts.service.as_ref()?, seen.settled.as_ref()?, seen.facts.journal.as_ref()?);
    let (active, enabled) = match &seen.before {
        Some(before) => {
            before.facts.service.as_ref().map(|service| (service.active.as_str(), service.enabled.as_str()))?
        }
        // Another unit may start it at boot, as with the instances of a template.
        None if ["enabled-runtime", "static", "generated", "indirect"].contains(&&*now.enabled) => {
            ("active", &*now.enabled)
        }
        None => ("active", "enabled"),
    };
    let mut changes = Changes::default();
    let others = compare_other_units(&mut changes, seen)?;
    if seen.subject.service.is_empty() {
        let expected = "the units of its packages stay as they were";
        return Ok(match others {
            0 => Verdict::not_applicable("its packages have no service"),
            count => changes.verdict(expected, format!("{} as before", counted(count, "unit")), Vec::new()),
        });
    }
    let mut problems = Vec::new();
    let mut found = |kind, text: &str| problems.push(Problem::new(kind, "", text));
    // Debian's helpers start an enabled service at each upgrade, as their manual says.
    let was_started = active == "inactive" && enabled.starts_with("enabled") && now.is_active();
    if was_started {
        changes.notice("services of the agent that the change started", &seen.subject.units()[0], "");
    } else if now.active != active {
        found("state", &format!("it is {}", now.active));
    }
    if now.enabled != enabled {
        found("enablement", &format!("it is {}", now.enabled));
    }
    if journal.lines().any(|line| STOP_TIMED_OUT.is_match(line)) {
        found("stop-timed-out", "its stop timed out");
    }
    match settled.outcome {
        Settling::Crashing => found("crashing", "it keeps crashing and being restarted"),
        Settling::Unsettled => found("unsettled", "timed out: it was still changing state"),
        Settling::Settled if now.is_active() && now.main_pid != settled.main_pid => {
            found("restarted", "it restarted after it had settled")
        }
        Settling::Settled => {}
    }
    problems.into_iter().for_each(|problem| changes.push(problem));
    let expected =
        format!("the service is {active} and {enabled}, stops in time and stays so, and its other units are as before");
    Ok(with_service_events(changes.verdict(&expected, format!("{active} and {enabled}"), Vec::new()), seen))
}

/// Returns how many units the agent's packages have beside the main service.
fn compare_other_units(changes: &mut Changes, seen: &Observation) -> Probe<usize> {
    let Some([before, after]) = seen.surveys()? else { return Ok(0) };
    let mut names: BTreeSet<_> =
        before.rest.units.iter().cloned().chain(units_of(&after.machine, &seen.subject.packages)).collect();
    names.remove(&seen.subject.units()[0]);
    for name in &names {
        let (old, new) = (before.machine.units.get(name), after.machine.units.get(name));
        if let Some((kind, what)) = other_services::harm(old, new, seen.has_booted) {
            changes.problem(kind, name, what);
            continue;
        }
        let Some(new) = new else { continue };
        let has_started = new.is_daemon && !new.is_on_demand && !old.is_some_and(Unit::is_active) && !seen.has_booted;
        match old.map(|old| old.enabled.as_str()) {
            Some("disabled") if new.is_enabled() => changes.problem("enablement", name, "was disabled and is enabled"),
            Some("disabled") if has_started => {
                changes.problem("state", name, "was stopped and disabled, and is running")
            }
            _ if has_started => changes.notice("services of the agent that the change started", name, ""),
            _ => {}
        }
    }
    Ok(names.len())
}

pub(super) fn stale_processes(seen: &Observation) -> Probe<Verdict> {
    if let Some(why) = seen.abilities.lists_no_processes {
        return Ok(Verdict::not_applicable(why));
    }
    let Some(before) = &seen.before else { return Ok(Verdict::not_applicable(NO_BASELINE)) };
    let (old, now) = (before.facts.processes.as_ref()?, seen.facts.processes.as_ref()?);
    if seen.upgraded && seen.expected.is_running && !old.iter().any(|process| process.in_service) {
        return Err("no process of the service could be seen before the upgrade".into());
    }
    let stale = |process: &Process| {
        let earlier = old.iter().find(|old| (old.pid, old.started) == (process.pid, process.started));
        let is_new_loss = |file: &&String| {
            !SCRATCH.iter().any(|start| file.starts_with(start))
                && earlier.is_none_or(|old| !old.deleted_files.contains(file))
        };
        let name = format!("pid {} ({})", process.pid, shorten(&process.command));
        match process.deleted_files.iter().find(is_new_loss) {
            _ if seen.upgraded && process.in_service && earlier.is_some() => {
                Some(Problem::new("survivor", &name, format!("{name} from before the upgrade lives on in the service")))
            }
            Some(file) => Some(Problem::new("deleted-file", &name, format!("{name} maps the deleted file {file}"))),
            None => None,
        }
    };
    let problems: Vec<_> = now.iter().filter_map(stale).collect();
    Ok(Verdict::unless_any(
        problems,
        "nothing from before the upgrade lives on in the service or maps deleted files",
        "none",
    ))
}
