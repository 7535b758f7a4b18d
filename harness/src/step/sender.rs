//! A via that runs on another node, such as a playbook. It runs once, when all the step's nodes are being watched.

use std::time::Duration;

use super::context::Context;
use crate::command::{Command, Exit, tail};
use crate::outcome::{Abort, Aftermath};
use crate::results::Verdict;
use crate::transport::Upload;

/// `cx` is that of the node that runs the command.
pub(super) async fn send(cx: Context<'_>, argv: &[String], files: &[Upload], limit: Duration) -> Result<(), Abort> {
    let sending = &cx.progress.sending;
    let is_due = sending.await_ready(cx.step.nodes.len()).await;
    let ran = if is_due { run(cx, argv, files, limit).await } else { Ok(false) };
    sending.end(matches!(ran, Ok(true)));
    ran.map(drop)
}

async fn run(cx: Context<'_>, argv: &[String], files: &[Upload], limit: Duration) -> Result<bool, Abort> {
    cx.node.put(files).await?;
    // Ansible refuses to start without a UTF-8 locale.
    let output = cx.node.run(&Command::argv(argv).env("LANG", "C.UTF-8").timeout(limit)).await?;
    if output.exit == Exit::TimedOut {
        cx.node.rule_out_starvation("the upgrade").await?;
    }
    if output.succeeded() {
        cx.record([Verdict::passed(format!("{} succeeded", argv[0]))]);
    } else {
        let verdict = Verdict::failed("exit", format!("{} succeeds", argv[0]), output.exit.to_string());
        cx.record([verdict.evidence([tail(&output.stdout, 12), tail(&output.stderr, 6)].concat())]);
        cx.leaves(Aftermath::Unmet);
    }
    Ok(output.succeeded())
}
