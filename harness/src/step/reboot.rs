//! A machine's next boot, after the step `reboot` or a power cut, and the checks that follow it.

use std::time::{Duration, Instant};

use super::context::Context;
use super::{examine, look};
use crate::backend::Kind;
use crate::backend::docker::containers;
use crate::command::tail;
use crate::event::Stage;
use crate::outcome::Abort;
use crate::platform::{linux, system};
use crate::results::Verdict;
use crate::scenario::{CheckId, Reboot};

/// Just short of the time after which systemd would kill a service that holds the shutdown up.
const SHUTDOWN: Duration = Duration::from_secs(85);

pub(super) async fn reboot(cx: Context<'_>, when: Reboot) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    if when == Reboot::IfRequired && node.why_reboot().await?.is_empty() && node.history().reboot_signs.is_empty() {
        cx.record([Verdict::passed("no reboot is due")]);
        return Ok(());
    }
    let (core, started) = (testbed.core().await, Instant::now());
    look::mark_logs_anew(cx).await?;
    match node.guest.reboot().await? {
        Some(old) => await_boot(cx, Some(&old), cx.step.timeout).await?,
        None => note_boot(cx),
    }
    drop(core);
    cx.record([Verdict::passed(format!("it booted again after {} s", started.elapsed().as_secs()))]);
    examine_after_boot(cx).await
}

/// A container keeps its host's kernel, and all else starts anew.
pub(super) async fn restart_node(cx: Context<'_>) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    if node.plan.backend != Kind::Docker {
        return reboot(cx, Reboot::Always).await;
    }
    let (core, limit) = (testbed.core().await, SHUTDOWN * node.slowdown());
    look::mark_logs_anew(cx).await?;
    node.must("get ready for its restart", &linux::save_memory(&testbed.in_memory(node))).await?;
    drop(core);
    node.transport().hang_up().await;
    let is_in_time = containers::reboot(&testbed.resources.backends.docker, &node.handle, limit).await?;
    let core = testbed.core().await;
    let booted = node.run(&linux::resume()).await?;
    drop(core);
    let trouble = match () {
        () if !is_in_time => Some(format!("timed out: it had not shut down after {} s", limit.as_secs())),
        () => (!booted.succeeded()).then(|| format!("systemd did not finish starting: {}", booted.describe_failure())),
    };
    if let Some(observed) = trouble {
        node.rule_out_starvation("the restart").await?;
        return Err(Verdict::failed("no-boot", "the node shuts down and starts again", observed).into());
    }
    for relay in &node.relays {
        relay.restart().await?;
    }
    note_boot(cx);
    cx.record([Verdict::passed("it shut down and started again")]);
    examine_after_boot(cx).await
}

pub(super) async fn power_cut(cx: Context<'_>) -> Result<(), Abort> {
    cycle_power(cx).await?;
    examine_after_boot(cx).await
}

/// Cuts the power, and switches it on again.
pub(super) async fn cycle_power(cx: Context<'_>) -> Result<(), Abort> {
    let node = cx.node;
    node.note(&format!("fault on {}: cut the power", node.plan.name))?;
    node.backend.cut_power(&node.handle).await?;
    node.transport().hang_up().await;
    let _core = cx.testbed.core().await;
    node.backend.start_node(&node.handle).await?;
    await_boot(cx, None, None).await
}

/// It has booted before, so if it does not now, what was done to it is to blame.
async fn await_boot(cx: Context<'_>, old_boot: Option<&str>, limit: Option<Duration>) -> Result<(), Abort> {
    let node = cx.node;
    let trouble = match node.await_connection(old_boot, limit).await? {
        Ok(()) => Some(node.connection.probe(&system::await_boot(node.os())).await?)
            .filter(|output| !output.succeeded())
            .map(|output| format!("systemd did not finish starting: {}", output.describe_failure())),
        Err(why) => Some(why),
    };
    if let Some(observed) = trouble {
        node.rule_out_starvation("the boot").await?;
        node.history().failed_to_boot = true;
        let console = node.backend.log(&node.handle).and_then(|log| std::fs::read(log).ok()).unwrap_or_default();
        return Err(Verdict::failed("no-boot", "the machine boots again", observed)
            .evidence(tail(&String::from_utf8_lossy(&console), 10))
            .into());
    }
    for relay in &node.relays {
        relay.restart().await?;
    }
    note_boot(cx);
    Ok(())
}

fn note_boot(cx: Context<'_>) {
    cx.testbed.with_twin(cx.node).for_each(|node| node.history().note_boot());
}

async fn examine_after_boot(cx: Context<'_>) -> Result<(), Abort> {
    if !cx.node.history().is_enrolled {
        return Ok(());
    }
    cx.enter(Stage::Checks);
    examine::after_change(cx, &CheckId::without_installer(), None, None).await.map(drop)
}
