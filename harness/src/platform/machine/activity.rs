//! What runs on a node at one moment: its processes, what they use and listen on, and what the service has logged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::sockets;
use crate::platform::facts::{Probe, Time, number, unreadable};
use crate::platform::listener::Listener;
use crate::platform::sections::Sections;

/// For awk, to pick the lines that [`reports_error`] then looks at.
pub(super) const ERROR_WORDS: &str =
    "err|fatal|crit|emerg|alert|panic|exception|fail|denied|refused|not permitted|cannot|unable|could not|e! |^e[0-9]";

#[derive(Debug, Clone, Default)]
pub(crate) struct Activity {
    pub(crate) sampled: Time,
    /// By pid.
    pub(crate) tasks: BTreeMap<u32, Task>,
    /// Since the logs were marked, as is the next.
    pub(crate) logged_bytes: u64,
    /// By the form that their lines share.
    pub(crate) errors: BTreeMap<String, LoggedError>,
}

/// A process.
#[derive(Debug, Clone, Default)]
pub(crate) struct Task {
    /// The service that it belongs to, or nothing.
    pub(crate) unit: String,
    pub(crate) program: String,
    pub(crate) started: Time,
    pub(crate) uid: u32,
    pub(crate) groups: BTreeSet<u32>,
    /// A bit for each that it is permitted.
    pub(crate) capabilities: u64,
    /// The bytes that no file backs.
    pub(crate) memory: u64,
    /// With that of the children that have ended.
    pub(crate) processor_seconds: f64,
    pub(crate) descriptors: u64,
    pub(crate) open_files: Vec<String>,
    pub(crate) listeners: Vec<Listener>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct LoggedError {
    pub(crate) count: u64,
    pub(crate) example: String,
}

impl Activity {
    pub(crate) fn of_units<'a>(&'a self, units: &'a [String]) -> impl Iterator<Item = (u32, &'a Task)> {
        self.tasks.iter().filter(|(_, task)| units.contains(&task.unit)).map(|(pid, task)| (*pid, task))
    }
}

/// Each line's pid, file and text, from `grep` over files in /proc.
fn by_process(text: &str) -> impl Iterator<Item = (u32, &str, &str)> {
    text.lines().filter_map(|line| {
        let (pid, rest) = line.strip_prefix("/proc/")?.split_once('/')?;
        let (file, text) = rest.split_once(':')?;
        Some((pid.parse().ok()?, file, text))
    })
}

pub(super) fn read(sections: &Sections<'_>) -> Probe<Activity> {
    let clock = sections.text("clock")?;
    let [sampled, uptime, _, ticks] = clock.split_whitespace().map(number).collect::<Probe<Vec<f64>>>()?[..] else {
        return Err(unreadable(clock));
    };
    let mut tasks = parse_processes(sections.text("processes")?, sampled - uptime, ticks)?;
    add_credentials(&mut tasks, sections.text("credentials")?)?;
    let listeners = sockets::parse(sections.text("sockets")?)?;
    for record in sections.text("descriptors")?.split_terminator('\0') {
        let fields = record.strip_prefix("/proc/").and_then(|rest| rest.split_once('/'));
        let (pid, (link, target)) =
            fields.and_then(|(pid, rest)| Some((pid, rest.split_once(' ')?))).ok_or_else(|| unreadable(record))?;
        let Some(task) = tasks.get_mut(&number(pid)?) else { continue };
        if link == "exe" {
            task.program = target.into();
            continue;
        }
        task.descriptors += 1;
        task.open_files.extend(target.starts_with('/').then(|| target.into()));
        let inode = target.strip_prefix("socket:[").and_then(|rest| rest.trim_end_matches(']').parse().ok());
        task.listeners.extend(inode.and_then(|inode: u64| listeners.get(&inode)).cloned());
    }
    if tasks.values().all(|task| task.descriptors == 0) {
        return Err("the probe saw no process with an open file".into());
    }
    let (logged_bytes, errors) = parse_logged(sections.text("logged")?)?;
    Ok(Activity { sampled, tasks, logged_bytes, errors })
}

fn parse_processes(text: &str, booted: Time, ticks: f64) -> Probe<BTreeMap<u32, Task>> {
    let mut tasks = BTreeMap::new();
    for (pid, _, line) in by_process(text).filter(|(_, file, _)| *file == "stat") {
        // The fields after the program's name, of which the first is the third of proc(5).
        let fields: Vec<_> = line.rsplit_once(") ").map_or("", |(_, rest)| rest).split(' ').collect();
        if fields.len() > 19 && fields[0] != "Z" {
            let used = fields[11..15].iter().map(|field| number::<f64>(field)).sum::<Probe<f64>>()?;
            let started = booted + number::<f64>(fields[19])? / ticks;
            tasks.insert(pid, Task { started, processor_seconds: used / ticks, ..Task::default() });
        }
    }
    for (pid, _, line) in by_process(text).filter(|(_, file, _)| *file == "cgroup") {
        // On cgroup v1, only the hierarchy with systemd's name is sure to follow its units.
        let path = line.split_once(":name=systemd:").or(line.split_once("::")).map_or("", |(_, path)| path);
        if let Some((task, unit)) = tasks.get_mut(&pid).zip(path.rsplit('/').find(|name| name.ends_with(".service"))) {
            task.unit = unit.into();
        }
    }
    Ok(tasks)
}

fn add_credentials(tasks: &mut BTreeMap<u32, Task>, text: &str) -> Probe<()> {
    for (pid, _, line) in by_process(text) {
        let Some(task) = tasks.get_mut(&pid) else { continue };
        match &line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Uid:", _, effective, ..] => task.uid = number(effective)?,
            ["Gid:", _, effective, ..] => drop(task.groups.insert(number(effective)?)),
            ["Groups:", groups @ ..] => task.groups.extend(groups.iter().filter_map(|group| group.parse::<u32>().ok())),
            ["CapPrm:", bits] => task.capabilities = u64::from_str_radix(bits, 16).map_err(|_| unreadable(line))?,
            [_, kibibytes, "kB"] => task.memory += number::<u64>(kibibytes)? << 10,
            _ => return Err(unreadable(line)),
        }
    }
    Ok(())
}

fn parse_logged(text: &str) -> Probe<(u64, BTreeMap<String, LoggedError>)> {
    let (mut lines, mut errors) = (text.lines(), BTreeMap::<String, LoggedError>::new());
    // Some awks print a large number with an exponent.
    let size = number::<f64>(lines.next().unwrap_or_default())? as u64;
    for line in lines {
        let [count, has_error_priority, form, example] = line.splitn(4, '\t').collect::<Vec<_>>()[..] else {
            return Err(unreadable(line));
        };
        if has_error_priority == "1" || reports_error(example) {
            let error = errors.entry(form.into()).or_default();
            *error = LoggedError { count: error.count.max(number(count)?), example: example.into() };
        }
    }
    Ok((size, errors))
}

/// A line's level decides, where it names one before any word for a failure.
fn reports_error(line: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let none = r#"(?i-u)\b(?:err(?:or)?|fail(?:ed|ure))s?"?[=: ]+(?:0|nil|null|none|false)\b|\b(?:0|no) (?:error|fail)\w*"#;
        let first_word = r"(?ix-u) \b(?<lesser>trace|debug|info|notice|warn|warning)\b | \bE!\x20 | ^E\d{4}\x20
            | \b(?:err|error|fatal|crit|critical|emerg|alert|panic|exception|failed|failure|denied|refused|cannot|unable
            | not\x20permitted | could\x20not)\b";
        [none, first_word].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [none, first_word] = &*PATTERNS;
    first_word.captures(&none.replace_all(line, "")).is_some_and(|found| found.name("lesser").is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reports_an_error_unless_its_level_is_lower_or_it_counts_none() {
        let errors = ["ERROR collector: no", "12:00 E! [inputs.disk] no", "level=error msg=info", "bind failed"];
        let others = ["[INFO] retrying a failed job", "sent=4 errors=0", "0 failed", "stderr is a terminal"];
        assert_eq!((errors.map(reports_error), others.map(reports_error)), ([true; 4], [false; 4]));
    }

    #[test]
    fn a_process_has_its_unit_on_both_kinds_of_cgroup_and_a_name_may_hold_brackets() {
        let stat = |pid| format!("/proc/{pid}/stat:{pid} (a) b) S 1 1 1 0 -1 0 0 0 0 0 10 20 30 40 20 0 1 0 500 0\n");
        let groups = "/proc/7/cgroup:0::/system.slice/a.service/worker\n\
            /proc/8/cgroup:2:cpu:/x.service\n/proc/8/cgroup:1:name=systemd:/system.slice/b@1.service";
        let tasks = parse_processes(&(stat(7) + &stat(8) + groups), 1000.0, 100.0).unwrap();
        let found: Vec<_> = tasks.values().map(|it| (&*it.unit, it.started, it.processor_seconds)).collect();
        assert_eq!(found, [("a.service", 1005.0, 1.0), ("b@1.service", 1005.0, 1.0)]);
    }
}
