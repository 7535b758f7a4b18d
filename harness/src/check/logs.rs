//! Crashes and lasting errors in what the agent and systemd have logged since the baseline.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::machine::Changes;
use super::{Observation, shorten};
use crate::platform::facts::Probe;
use crate::results::{Problem, Verdict};

/// How systemd reports a main process that ended on its own account.
static CRASHED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"systemd\[1\]: .*(code=dumped|Failed with result '(core-dump|signal|exit-code|oom-kill|watchdog)')")
        .expect("a valid pattern")
});

pub(super) fn judge(seen: &Observation, crashes: Option<&Regex>) -> Probe<Verdict> {
    let is_crash = |line: &str| {
        CRASHED.is_match(line) || crashes.is_some_and(|own| own.is_match(line) || own.is_match(message(line)))
    };
    let (mut findings, mut count) = (IndexMap::new(), 0);
    for (source, log) in [("agent-log", &seen.facts.agent_log), ("journal", &seen.facts.journal)] {
        let lines: Vec<&str> = log.as_ref()?.lines().collect();
        count += lines.len();
        for start in (0..lines.len()).filter(|at| is_crash(lines[*at])) {
            // A traceback names its error on the first line that is not indented.
            let indented = lines[start + 1..].iter().take_while(|line| message(line).starts_with(' ')).count();
            let end = if indented == 0 { start } else { (start + indented + 1).min(lines.len() - 1) };
            findings
                .entry(shorten(message(lines[end])))
                .or_insert_with(|| (source, lines[start.max(end.saturating_sub(6))..=end].to_vec()));
        }
    }
    let (gaps, mut changes) = (seen.facts.log_gaps.as_ref()?, Changes::default());
    findings.iter().for_each(|(text, (source, _))| changes.push(Problem::new("crash", *source, text)));
    if let Some([old, new]) = seen.surveys()?.filter(|_| !seen.is_down()) {
        let is_lasting = new.rest.samples.len() > 2 && new.rest.logs_new_errors_steadily(&old.rest);
        for (form, error) in new.rest.new_errors(&old.rest).filter(|(_, error)| !is_crash(&error.example)) {
            let (line, earlier) = (shorten(&error.example), new.rest.samples.get(1).and_then(|it| it.errors.get(form)));
            if is_lasting && earlier.is_none_or(|earlier| earlier.count < error.count) {
                changes.push(Problem::new("errors", "", format!("it keeps logging a new error: {line}")));
            } else if findings.is_empty() {
                changes.notice("new errors that it logged and did not keep logging", &line, "");
            }
        }
    }
    if !changes.has_problems() && !gaps.is_empty() {
        return Err(gaps.join("; "));
    }
    // Beside a crash a gap is a problem too, so that a known crash does not excuse what could not be read.
    gaps.iter().for_each(|gap| changes.push(Problem::new("unread", "", gap)));
    let expected = "no new traceback, crash or lasting error in the agent's log or the journal";
    let evidence = findings.values().flat_map(|(_, lines)| lines).map(ToString::to_string);
    Ok(changes.verdict(expected, format!("none in {count} new lines"), evidence.collect()))
}

/// A line without the time and process that the journal puts before it.
pub(super) fn message(line: &str) -> &str {
    static PREFIX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\w{3} \d\d [\d:]{8} \S+\[\d+\]: ").expect("a valid pattern"));
    &line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..]
}
