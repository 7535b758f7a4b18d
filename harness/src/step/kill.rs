//! A `run` step with `kill`: the script is killed at one point after another, and an invariant is checked each time.

use std::time::Duration;

use super::context::Context;
use crate::node::Node;
use crate::outcome::Abort;
use crate::platform::linux::{self, Killing};
use crate::results::Verdict;
use crate::scenario::Kill;
use crate::words::counted;

/// Without `at`, a script that makes more changes than this is refused.
const MAX_POINTS: u32 = 200;

pub(super) async fn kill_at_each_point(cx: Context<'_>, script: &str, kill: &Kill) -> Result<(), Abort> {
    let Context { step, node, .. } = cx;
    let (limit, mut has_held, mut landed) = (step.timeout.unwrap_or(node.script_timeout()), true, 0);
    let points = if kill.at.is_empty() { (1..=MAX_POINTS + 1).collect() } else { kill.at.clone() };
    for point in points {
        let _core = cx.testbed.core().await;
        if let Some(failure) = failure_of(node, &kill.reset, limit).await? {
            return Err(Verdict::failed("reset", "`reset` succeeds", failure).into());
        }
        let command = linux::kill_at(&kill.r#in.0, point, script).env("NODE_ID", &node.plan.id).timeout(limit);
        let said = node.must(&format!("land a kill at change {point}"), &command).await?;
        let call = match linux::parse_killing(&said) {
            Some(Killing::After(call)) if point <= MAX_POINTS || !kill.at.is_empty() => call,
            Some(Killing::After(_)) => {
                return Err(node
                    .broken("kill at every change", format!("there are more than {MAX_POINTS}; pick some with `at`")));
            }
            Some(Killing::Ended(0)) if kill.at.is_empty() && landed > 0 => break,
            Some(Killing::Ended(0)) => {
                let cause = format!("the script ended before change {point} in {}", kill.r#in.0);
                return Err(node.broken("land a kill", cause));
            }
            Some(Killing::Ended(code)) => {
                cx.record([Verdict::failed(
                    "exit",
                    "the script exits 0 when it is not killed",
                    format!("exit {code}"),
                )]);
                return Ok(());
            }
            None => return Err(node.broken("land a kill", said)),
        };
        landed += 1;
        let next_start = kill.then.iter().map(|script| ("the next start", script));
        for (what, script) in next_start.chain([("the invariant", &kill.invariant)]) {
            if let Some(failure) = failure_of(node, script, limit).await? {
                let observed =
                    format!("after a kill at change {point}, {what} failed: {}", failure.replace('\n', "; "));
                cx.record([Verdict::failed(
                    "invariant",
                    "the invariant holds after a kill and the next start",
                    observed,
                )
                .evidence([call])]);
                has_held = false;
                break;
            }
        }
    }
    cx.record(has_held.then(|| Verdict::passed(format!("the invariant held after {}", counted(landed, "kill")))));
    Ok(())
}

async fn failure_of(node: &Node, script: &str, limit: Duration) -> Result<Option<String>, Abort> {
    let output = node.run(&node.user_script(script).timeout(limit)).await?;
    Ok((!output.succeeded()).then(|| output.describe_failure()))
}
