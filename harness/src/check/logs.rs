//! Crashes in what the agent and systemd have logged since the baseline.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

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
    let gaps = seen.facts.log_gaps.as_ref()?;
    if findings.is_empty() && !gaps.is_empty() {
        return Err(gaps.join("; "));
    }
    let crashes = findings.iter().map(|(text, (source, _))| Problem::new("crash", *source, text));
    // Beside a crash a gap is a problem too, so that a known crash does not excuse what could not be read.
    let problems = crashes.chain(gaps.iter().map(|gap| Problem::new("unread", "", gap))).collect();
    let expected = "no new traceback or crash in the agent's log or the journal";
    let evidence = findings.values().flat_map(|(_, lines)| lines).map(ToString::to_string);
    Ok(Verdict::unless_any(problems, expected, format!("none in {count} new lines")).evidence(evidence))
}

/// A line without the time and process that the journal puts before it.
fn message(line: &str) -> &str {
    static PREFIX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\w{3} \d\d [\d:]{8} \S+\[\d+\]: ").expect("a valid pattern"));
    &line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..]
}
