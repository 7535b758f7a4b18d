//! Says why checks failed, where a rule of the agent's definition fits the evidence.

use super::{Job, Observation};
use crate::agent::{Clue, Rule};
use crate::results::{Status, Verdict};
use crate::scenario::CheckId;
use crate::template::as_text;

/// Each fitting rule's sentence, with the lines that it rests on.
pub(crate) fn diagnose(
    rules: &[Rule],
    seen: &Observation,
    verdicts: &[(CheckId, Verdict)],
) -> Vec<(String, Vec<String>)> {
    let failure = |name: &str| {
        verdicts
            .iter()
            .find(|(id, verdict)| id.name() == name && verdict.status == Status::Failed)
            .map(|(_, verdict)| verdict)
    };
    // `None` where the text could not be read, which proves nothing either way.
    let text = |source: &str| match source {
        "journal" => seen.facts.journal.clone().ok(),
        "agent-log" => seen.facts.agent_log.clone().ok(),
        "installer-output" => seen.facts.installer_output.clone().ok(),
        "package-log" => seen.facts.package_log.clone().ok(),
        // The unit that was in force when the upgrade began.
        "unit" => seen.before.as_ref().map_or(&seen.facts, |before| &before.facts).unit.clone().ok(),
        "job" => Some(match seen.trigger.as_ref().map(|trigger| &trigger.job) {
            Some(Job::Returned(reply)) => as_text(&reply.value),
            Some(Job::Local(Some(output))) => [&*output.stdout, &*output.stderr].join("\n"),
            _ => String::new(),
        }),
        check => Some(
            failure(check)
                .map_or(String::new(), |verdict| [vec![verdict.text()], verdict.evidence.clone()].concat().join("\n")),
        ),
    };
    let find = |clue: &Clue| {
        text(&clue.r#in).map(|text| text.lines().rfind(|line| clue.matches.is_match(line)).map(super::shorten))
    };
    let apply = |rule: &Rule| {
        let present = rule.evidence.iter().map(|clue| Some(format!("{}: {}", clue.r#in.value, find(clue)??)));
        let absent = rule.unless.iter().map(|clue| {
            find(clue)?.is_none().then(|| format!("{}: no line matches {}", clue.r#in.value, clue.matches))
        });
        Some((rule.says.clone(), present.chain(absent).collect::<Option<_>>()?))
    };
    let any_failed = verdicts.iter().any(|(_, verdict)| verdict.status == Status::Failed);
    rules
        .iter()
        .filter(|rule| any_failed && rule.failed.iter().all(|id| failure(id).is_some()))
        .filter_map(apply)
        .collect()
}
