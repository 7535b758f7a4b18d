//! What the controller hears from the agent.

use super::{Answer, Job, Observation, shorten, with_service_events, with_tail};
use crate::command::tail;
use crate::results::Verdict;
use crate::scenario::CheckId;
use crate::template::as_text;

pub(super) fn job_returned(seen: &Observation) -> Verdict {
    let expected = "the controller receives the job's return, and it reports success";
    let silence = |observed| with_service_events(Verdict::failed("no-return", expected, observed), seen);
    match seen.trigger.as_ref().map(|trigger| &trigger.job) {
        None => Verdict::not_applicable("this step sent no upgrade to this node"),
        Some(Job::Local(_) | Job::Elsewhere { .. }) => {
            Verdict::not_applicable("the upgrade did not travel over the agent's channel")
        }
        Some(Job::Returned(reply)) if reply.success => Verdict::passed(shorten(&as_text(&reply.value))),
        Some(Job::Returned(reply)) => {
            let value = as_text(&reply.value);
            Verdict::failed("job-failed", expected, format!("it reported a failure: {}", shorten(&value)))
                .evidence(tail(&value, 12))
        }
        Some(Job::Lost(why)) => silence(format!("no return: {why}")),
        Some(Job::TimedOut(after)) => silence(format!("no return: timed out after {} s", after.as_secs())),
    }
}

pub(super) fn agent_answers(seen: &Observation) -> Verdict {
    let expected = "the agent answers, unaided";
    match &seen.answer {
        Answer::NotAsked(why) => Verdict::not_applicable(*why),
        Answer::Unknown(cause) => Verdict::error(cause),
        Answer::Given(reply) if reply.success => Verdict::passed("it answers"),
        Answer::Given(reply) => Verdict::failed(
            "error-answer",
            expected,
            format!("it answers with an error: {}", shorten(&as_text(&reply.value))),
        ),
        Answer::Silent(why) => {
            with_tail(with_service_events(Verdict::failed("no-answer", expected, why), seen), &seen.facts.agent_log)
        }
    }
}

pub(super) fn running_version(seen: &Observation) -> Verdict {
    match &seen.answer {
        Answer::NotAsked(why) => Verdict::not_applicable(*why),
        Answer::Unknown(cause) => Verdict::error(cause),
        Answer::Given(reply) if reply.success => match as_text(&reply.value) {
            running if seen.expected.version.is_called(&running) => Verdict::passed(running),
            running => Verdict::failed(
                "version",
                format!("the process that answers runs {}", seen.expected.version),
                format!("it runs {}", shorten(&running)),
            ),
        },
        _ => Verdict::blocked(CheckId::AgentAnswers.name()),
    }
}
