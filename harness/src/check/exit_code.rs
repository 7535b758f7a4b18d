//! How the installer ended, against what its caller made of that.

use super::{Job, Observation, Trigger, shorten, with_tail};
use crate::command::{Exit, Output};
use crate::platform::facts::{Facts, Probe, Transaction};
use crate::platform::{Codes, Meaning};
use crate::results::{Status, Verdict};
use crate::template::as_text;

pub(super) fn of_agent(seen: &Observation) -> Probe<Verdict> {
    if seen.trigger.is_none() && seen.before.is_some() {
        return Ok(Verdict::not_applicable("this step ran no installer on this node"));
    }
    if seen.expected.pins.is_empty() {
        return Ok(of_own_installer(seen.trigger.as_ref()));
    }
    judge(seen.trigger.as_ref(), &seen.facts, &seen.codes, seen.abilities.job_reports_installer)
}

/// No package manager keeps a record, so all that is known is how the command ended.
fn of_own_installer(trigger: Option<&Trigger>) -> Verdict {
    let expected = "the command that triggers the update exits with 0";
    match trigger {
        Some(Trigger { overran: Some(deadline), .. }) => {
            Verdict::failed("installer", expected, format!("timed out: still running after {} s", deadline.as_secs()))
        }
        Some(Trigger { job: Job::Local(Some(output)), .. }) if output.succeeded() => {
            Verdict::passed(output.exit.to_string())
        }
        Some(Trigger { job: Job::Local(Some(output)), .. }) => {
            Verdict::failed("installer", expected, output.exit.to_string()).evidence(output.last_lines())
        }
        _ => Verdict::not_applicable("the agent ran its own installer, whose exit code only it knows"),
    }
}

/// For other software. The agent is not being replaced, so it has no excuse for a silence either.
pub(crate) fn of_software(trigger: &Trigger, facts: &Facts, codes: &Codes) -> Probe<Verdict> {
    let verdict = judge(Some(trigger), facts, codes, true)?;
    Ok(match &trigger.job {
        Job::Lost(_) | Job::TimedOut(_) if verdict.status != Status::Failed => {
            Verdict::failed("no-return", "the agent reports how the installer ended", "no return")
        }
        _ => verdict,
    })
}

fn judge(trigger: Option<&Trigger>, facts: &Facts, codes: &Codes, heeds_agent: bool) -> Probe<Verdict> {
    let expected = format!("the installer exits with {} and reports no error", codes.list());
    let failed =
        |observed: String| with_tail(Verdict::failed("installer", &expected, observed), &facts.installer_output);
    // The failure is that of the command that ran the installer, so its own last words are the evidence.
    let by_caller = |installer: &str, output: &Output| {
        Verdict::failed(
            "caller",
            &expected,
            format!("{installer}, and the command that ran it ended with {}", output.exit),
        )
        .evidence(output.last_lines())
    };
    let (caller, reply) = match trigger {
        Some(Trigger { overran: Some(deadline), .. }) => {
            return Ok(failed(format!("timed out: still running after {} s", deadline.as_secs())));
        }
        Some(Trigger { lost_power: true, .. }) => return Ok(failed("the installer was cut off with the power".into())),
        Some(Trigger { job: Job::Local(Some(output)), .. }) if !output.succeeded() => (Some(output), None),
        Some(Trigger { job: Job::Returned(reply), .. }) if heeds_agent => (None, Some(reply)),
        _ => (None, None),
    };
    let (code, errors) = match (facts.transaction.clone()?, caller) {
        (Transaction::Exited { code, errors }, _) => (code, errors),
        (Transaction::NeverBegan, Some(output)) => {
            return Ok(by_caller("the installer never began a transaction", output));
        }
        (Transaction::NeverBegan, None) => {
            let said = reply.map(|reply| format!("the agent said: {}", shorten(&as_text(&reply.value))));
            return Ok(failed("the installer never began a transaction".into()).evidence(said));
        }
        (Transaction::Unfinished, _) => {
            return Ok(failed("the installer was killed: its transaction has no end".into()));
        }
        (Transaction::Unrecorded, Some(output)) => return Ok(by_caller("the installer's code is unknown", output)),
        (Transaction::Unrecorded, None) => {
            return Ok(Verdict::not_applicable(
                "the via ran the installer without `upgrade.installer`, which records its code",
            ));
        }
    };
    let exit = codes.describe(code);
    if !codes.is_success(code) {
        let hidden = if reply.is_some_and(|reply| reply.success) { "; the agent reported success" } else { "" };
        return Ok(failed([vec![exit], errors].concat().join(": ") + hidden));
    }
    if !errors.is_empty() {
        return Ok(failed(format!("{exit}, despite: {}", errors.join("; "))));
    }
    let exit = if codes.meaning(code) == Meaning::RebootDue { format!("{exit}, with a reboot due") } else { exit };
    let succeeded =
        if code == 0 { "the installer succeeded".into() } else { format!("the installer succeeded with {exit}") };
    Ok(match (caller.filter(|output| output.exit != Exit::Code(code)), reply.filter(|reply| !reply.success)) {
        (Some(output), _) => by_caller(&succeeded, output),
        (_, Some(reply)) => Verdict::failed(
            "misreported",
            "the agent reports what the installer's exit code means",
            format!("{succeeded}, and the agent reported a failure"),
        )
        .evidence([shorten(&as_text(&reply.value))]),
        _ => Verdict::passed(exit),
    })
}
