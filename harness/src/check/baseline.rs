//! Whether a node is as expected before a change. If it is not, nothing that follows would mean much.

use super::{Answer, Expected, wrong_versions};
use crate::platform::facts::{Facts, Probe};
use crate::results::{Problem, Verdict};
use crate::template::as_text;

/// `None` if it answers as expected.
pub(crate) fn of_answer(expected: &Expected, answer: &Answer) -> Option<Verdict> {
    let problem = match answer {
        Answer::Silent(why) => Problem::new("no-answer", "", why),
        Answer::Given(reply) if as_text(&reply.value) != expected.version.as_str() => {
            Problem::new("version", "", format!("it runs {}", as_text(&reply.value)))
        }
        _ => return None,
    };
    unless_ready(expected, vec![problem])
}

/// `None` if its packages and its service are as expected.
pub(crate) fn of_facts(expected: &Expected, facts: &Facts) -> Probe<Option<Verdict>> {
    let (mut problems, service) = (wrong_versions(facts.packages.as_ref()?, &expected.pins), facts.service.as_ref()?);
    if service.is_active() != expected.is_running {
        problems.push(Problem::new("state", "", format!("its service is {}", service.active)));
    }
    Ok(unless_ready(expected, problems))
}

fn unless_ready(expected: &Expected, problems: Vec<Problem>) -> Option<Verdict> {
    let state = if expected.is_running { ", runs and answers" } else { " and stopped" };
    Some(Verdict::unless_any(problems, format!("to begin with, {} is installed{state}", expected.version), ""))
        .filter(Verdict::is_red)
}
