//! A via that runs on another node, such as a playbook. It runs once, when all the step's nodes are being watched.

use std::time::Duration;

use tokio::sync::{SetOnce, watch};

use super::context::Context;
use crate::check::Job;
use crate::command::{Command, Exit, tail};
use crate::outcome::{Abort, Aftermath};
use crate::results::Verdict;
use crate::transport::Upload;

/// What the step's nodes share.
#[derive(Default)]
pub(super) struct Sending {
    roll: watch::Sender<Roll>,
    /// Whether the command ran and succeeded.
    succeeded: SetOnce<bool>,
}

#[derive(Default)]
struct Roll {
    ready: usize,
    /// A node's part of the step has ended. Before the command has run, that calls it off.
    has_dropped_out: bool,
}

impl Sending {
    /// Call from each node once it is ready.
    pub(super) async fn await_end(&self) -> Job {
        self.roll.send_modify(|roll| roll.ready += 1);
        Job::Elsewhere { succeeded: *self.succeeded.wait().await }
    }

    /// Call from each node when its part is over, however it ended.
    pub(super) fn leave(&self) {
        self.roll.send_modify(|roll| roll.has_dropped_out = true);
    }
}

/// `cx` is that of the node that runs the command.
pub(super) async fn send(cx: Context<'_>, argv: &[String], files: &[Upload], limit: Duration) -> Result<(), Abort> {
    let (sending, count) = (&cx.progress.sending, cx.step.nodes.len());
    let mut roll = sending.roll.subscribe();
    let is_due = roll.wait_for(|it| it.ready == count || it.has_dropped_out).await.is_ok_and(|it| it.ready == count);
    let ran = if is_due { run(cx, argv, files, limit).await } else { Ok(false) };
    sending.succeeded.set(matches!(ran, Ok(true))).ok();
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
