//! The step `soak`: watches the service for longer than any check does. It holds no core.

use std::time::{Duration, Instant};

use super::context::Context;
use super::{examine, survey};
use crate::check::machine::{Rest, growth};
use crate::outcome::Abort;
use crate::results::{Problem, Verdict};
use crate::scenario::CheckId;

/// Growth counts only if it shows in each of these but the first.
const STRETCHES: u32 = 6;
/// systemd counts restarts, so a look need not catch one in the act.
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const CHECKS: [CheckId; 4] = [CheckId::ServiceState, CheckId::AgentAnswers, CheckId::Logs, CheckId::Listening];

pub(super) async fn soak(cx: Context<'_>, time: Duration) -> Result<(), Abort> {
    survey::recall_layout(cx).await?;
    let (node, subject, checks) = (cx.node, cx.node.subject(), &cx.cell.checks);
    if subject.service.is_empty() {
        return Err(cx.does_not_apply("its packages have no service"));
    }
    let (surveyor, unread) =
        (node.guest.surveyor().expect("the node is a Linux one"), |cause| node.broken("watch the service", cause));
    let (first, started) = (node.guest.sample_service(&subject).await?.map_err(unread)?, Instant::now());
    let (mut rest, mut problems) = (Rest { samples: Vec::new(), units: subject.units() }, Vec::new());
    'watch: for end in (1..=STRETCHES).map(|stretch| time * stretch / STRETCHES) {
        while let Some(left) = end.checked_sub(started.elapsed()) {
            tokio::time::sleep(left.min(BETWEEN_LOOKS)).await;
            let now = node.guest.sample_service(&subject).await?.map_err(unread)?;
            if !now.is_active && !now.is_changing || now.restarts > first.restarts {
                let text = format!("its service ended after {} s of the watch", started.elapsed().as_secs());
                problems.push(Problem::new("ended", "", text));
                break 'watch;
            }
        }
        rest.samples.push(surveyor.activity(&subject).await?.map_err(unread)?);
    }
    // In a shorter watch, a start that is still going on would look like a leak.
    if problems.is_empty() && time >= growth::SHORTEST && !checks.off.contains(&CheckId::Resources) {
        problems = growth::find(&rest, &checks.allowed(CheckId::Resources));
    }
    let expected = "the service keeps running, and what it uses does not keep growing";
    cx.record([Verdict::unless_any(problems, expected, format!("it ran for {} s", time.as_secs()))]);
    examine::after_change(cx, &CHECKS, None, None).await.map(drop)
}
