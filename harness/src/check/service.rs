//! The agent's service and its processes.

use std::sync::LazyLock;

use regex::Regex;

use super::{NO_BASELINE, Observation, shorten, with_service_events};
use crate::observe::Settling;
use crate::platform::facts::{Probe, Process};
use crate::results::{Problem, Verdict};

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
        None => ("active", "enabled"),
    };
    let mut problems = Vec::new();
    let mut found = |kind, text: &str| problems.push(Problem::new(kind, "", text));
    if now.active != active {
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
    let expected = format!("the service is {active} and {enabled}, stops in time, and stays so");
    Ok(with_service_events(Verdict::unless_any(problems, &expected, format!("{active} and {enabled}")), seen))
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
