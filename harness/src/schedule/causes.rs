//! Tells a failure of the agent from one that the testbed caused.

use futures_util::future::join_all;

use crate::backend::Kind;
use crate::outcome::Abort;
use crate::results::CheckResult;
use crate::step::Findings;
use crate::testbed::Testbed;

/// With less, nothing on a node can be relied on.
const FULL: u64 = 16 << 20;
/// A package manager that ran out of room removes what it had unpacked, and may so free this much again.
const WAS_FULL: u64 = 1 << 30;

fn is_to_blame(free: u64, failures: &[CheckResult]) -> bool {
    let mut said = failures.iter().flat_map(|check| [check.verdict.text(), check.verdict.evidence.concat()]);
    free < FULL || free < WAS_FULL && said.any(|text| text.contains("No space left on device"))
}

/// A container's root is on the engine's disk, which the fault `fill` never touches.
pub(super) async fn rule_out_full_disk(testbed: &Testbed<'_>, findings: &Findings) -> Result<(), Abort> {
    let failures = findings.failures();
    let containers = testbed.nodes.iter().filter(|node| !failures.is_empty() && node.plan.backend == Kind::Docker);
    // A node that cannot tell has broken in some other way, which saving its logs will show.
    let least = join_all(containers.map(|node| node.guest.free_space())).await.into_iter().flatten().min();
    let Some(free) = least.filter(|free| is_to_blame(*free, &failures)) else { return Ok(()) };
    findings.blame_testbed(0..testbed.cell.steps.len(), "the engine's disk was full");
    Err(Abort::testbed(format!(
        "the engine's disk is full, with {} MiB left; free some space, as with `harness clean --cache`",
        free >> 20
    )))
}

/// Nothing in this cell could have stopped a shared controller, so without one its failures are not the agent's.
pub(super) async fn rule_out_lost_controller(testbed: &Testbed<'_>, findings: &Findings) -> Result<(), Abort> {
    let Some(shared) = testbed.given.shared.as_ref().filter(|_| !findings.failures().is_empty()) else { return Ok(()) };
    let why_not_serving = async {
        // A cell may fail while its controller is still starting.
        shared.serves.wait().await.clone()?;
        testbed.channel().why_not_serving().await
    };
    let lost = match why_not_serving.await {
        Ok(None) => return Ok(()),
        Ok(Some(why)) => Abort::testbed(format!("the shared controller no longer serves: {why}")),
        Err(abort) => abort,
    };
    findings.blame_testbed(0..testbed.cell.steps.len(), "the shared controller was lost");
    Err(lost)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Verdict;

    #[test]
    fn a_disk_is_blamed_when_it_is_full_or_nearly_so_and_a_failure_names_it() {
        let blames = |mebibytes: u64, said: &str| {
            let verdict = Verdict::failed("exit", "exit 0", "exit 100").evidence(vec![said.to_owned()]);
            let checks = [CheckResult::new("exit-code".into(), "minion", "upgrade", verdict)];
            is_to_blame(mebibytes << 20, &checks)
        };
        let no_room = "failed to write (No space left on device)";
        assert!(blames(1, "Broken pipe") && blames(200, no_room));
        assert!(!blames(200, "Broken pipe") && !blames(5000, no_room));
    }
}
