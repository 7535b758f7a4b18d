//! Tells a failure of the agent from one that the engine's full disk caused.

use futures_util::future::join_all;

use super::Abort;
use super::testbed::{Testbed, excuse};
use crate::backend::Kind;
use crate::platform::linux;
use crate::results::{CellResult, Status};

/// With less, nothing on a node can be relied on.
const FULL: u64 = 16 << 20;
/// A package manager that ran out of room removes what it had unpacked, and may so free this much again.
const WAS_FULL: u64 = 1 << 30;

fn is_to_blame(free: u64, result: &CellResult) -> bool {
    let verdicts = result.with_status(Status::Failed).map(|check| &check.verdict);
    let mut said = verdicts.flat_map(|verdict| verdict.observed.iter().chain(&verdict.evidence));
    free < FULL || free < WAS_FULL && said.any(|line| line.contains("No space left on device"))
}

impl Testbed<'_> {
    /// A container's root is on the engine's disk, which the fault `fill` never touches.
    pub(super) async fn rule_out_full_disk(&self, result: &mut CellResult) -> Result<(), Abort> {
        if result.with_status(Status::Failed).next().is_none() {
            return Ok(());
        }
        let containers = self.nodes.iter().filter(|node| node.plan.backend == Kind::Docker && node.os().is_linux());
        let question = linux::free_space();
        // A node that cannot tell has broken in some other way, which saving its logs will show.
        let answers = join_all(containers.map(|node| node.run(&question))).await.into_iter().flatten();
        let least = answers.filter_map(|output| linux::parse_free_space(&output.stdout)).min();
        let Some(free) = least.filter(|free| is_to_blame(*free, result)) else { return Ok(()) };
        excuse(&mut result.checks, "the engine's disk was full");
        Err(Abort::Testbed(format!(
            "the engine's disk is full, with {} MiB left; free some space, as with `harness clean --cache`",
            free >> 20
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{CheckResult, Verdict};

    #[test]
    fn a_disk_is_blamed_when_it_is_full_or_nearly_so_and_a_failure_names_it() {
        let blames = |mebibytes: u64, said: &str| {
            let verdict = Verdict::failed("exit 0", "exit 100").evidence(vec![said.to_owned()]);
            let checks = vec![CheckResult::new("exit-code".into(), "minion", "upgrade", verdict)];
            is_to_blame(mebibytes << 20, &CellResult { checks, ..CellResult::default() })
        };
        let no_room = "failed to write (No space left on device)";
        assert!(blames(1, "Broken pipe") && blames(200, no_room));
        assert!(!blames(200, "Broken pipe") && !blames(5000, no_room));
    }
}
