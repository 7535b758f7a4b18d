//! The agent's service, its processes and its logs.

use std::sync::LazyLock;

use regex::Regex;

use super::{Observation, shorten, unless_any, with_service_events};
use crate::platform::facts::{Probe, Process};
use crate::platform::linux::Settling;
use crate::results::Verdict;

static STOP_TIMED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"systemd\[1\]: .*(State '\S+' timed out|[Ss]topping timed out)").expect("a valid pattern")
});

/// How systemd reports a main process that ended on its own account.
static CRASHED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"systemd\[1\]: .*(code=dumped|Failed with result '(core-dump|signal|exit-code|oom-kill|watchdog)')")
        .expect("a valid pattern")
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
    if now.active != active {
        problems.push(format!("it is {}", now.active));
    }
    if now.enabled != enabled {
        problems.push(format!("it is {}", now.enabled));
    }
    if journal.lines().any(|line| STOP_TIMED_OUT.is_match(line)) {
        problems.push("its stop timed out".into());
    }
    match settled.outcome {
        Settling::Crashing => problems.push("it keeps crashing and being restarted".into()),
        Settling::Unsettled => problems.push("timed out: it was still changing state".into()),
        Settling::Settled if now.is_active() && now.main_pid != settled.main_pid => {
            problems.push("it restarted after it had settled".into())
        }
        Settling::Settled => {}
    }
    let expected = format!("the service is {active} and {enabled}, stops in time, and stays so");
    Ok(with_service_events(unless_any(&problems, &expected, format!("{active} and {enabled}")), seen))
}

pub(super) fn stale_processes(seen: &Observation) -> Probe<Verdict> {
    let Some(before) = seen.before.as_ref().filter(|_| seen.upgraded) else {
        return Ok(Verdict::not_applicable("this node was not upgraded since it booted"));
    };
    let (old, now) = (before.facts.processes.as_ref()?, seen.facts.processes.as_ref()?);
    if !old.iter().any(|process| process.in_service) {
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
            _ if process.in_service && earlier.is_some() => {
                Some(format!("{name} from before the upgrade lives on in the service"))
            }
            Some(file) => Some(format!("{name} maps the deleted file {file}")),
            None => None,
        }
    };
    let problems: Vec<_> = now.iter().filter_map(stale).collect();
    Ok(unless_any(&problems, "nothing from before the upgrade lives on in the service or maps deleted files", "none"))
}

pub(super) fn logs(seen: &Observation, crashes: Option<&Regex>) -> Probe<Verdict> {
    let (mut findings, mut evidence, mut count) = (Vec::new(), Vec::new(), 0);
    for log in [seen.facts.agent_log.as_ref()?, seen.facts.journal.as_ref()?] {
        let lines: Vec<&str> = log.lines().collect();
        count += lines.len();
        for start in (0..lines.len())
            .filter(|at| crashes.is_some_and(|own| own.is_match(lines[*at])) || CRASHED.is_match(lines[*at]))
        {
            // A traceback names its error on the first line that is not indented.
            let indented = lines[start + 1..].iter().take_while(|line| message(line).starts_with(' ')).count();
            let end = if indented == 0 { start } else { (start + indented + 1).min(lines.len() - 1) };
            let finding = shorten(message(lines[end]));
            if !findings.contains(&finding) && findings.len() < 50 {
                findings.push(finding);
                evidence.extend(lines[start.max(end.saturating_sub(6))..=end].iter().map(|line| line.to_string()));
            }
        }
    }
    if findings.is_empty() {
        return Ok(Verdict::passed(format!("none in {count} new lines")));
    }
    Ok(Verdict::failed("no new traceback or crash in the agent's log or the journal", findings.join("; "))
        .evidence(evidence))
}

/// A line without the time and process that the journal puts before it.
fn message(line: &str) -> &str {
    static PREFIX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\w{3} \d\d [\d:]{8} \S+\[\d+\]: ").expect("a valid pattern"));
    &line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..]
}
