//! The steps `run`, `remote`, `wait` and `expect`.

use std::time::{Duration, Instant};

use super::context::Context;
use super::{look, survey};
use crate::agent::channel::Delivery;
use crate::check::expect::{self, Tally};
use crate::command::{Command, Exit, Output, tail};

use crate::outcome::{Abort, Aftermath};
use crate::plan::{Part, Probe, Recall};

use crate::platform::{linux, system};
use crate::results::Verdict;

use crate::testbed::settings;

const POLL: Duration = Duration::from_millis(500);

pub(super) async fn probe(cx: Context<'_>, probe: &Probe) -> Result<(), Abort> {
    let Context { step, node, .. } = cx;
    let limit = step.timeout.unwrap_or(if matches!(probe, Probe::Run(_) | Probe::PowerShell(_)) {
        node.script_timeout()
    } else {
        cx.cell.timeouts.answer
    });
    let misses = try_once(cx, probe, limit, Delivery::Once).await?;
    // An expectation is a finding, and the cell goes on. A plain step that fails leaves the node unknown.
    record(cx, misses, if step.expect.is_none() { Aftermath::Unmet } else { Aftermath::Harmless });
    Ok(())
}

pub(super) async fn wait(cx: Context<'_>, probe: &Probe) -> Result<(), Abort> {
    let Context { step, node, .. } = cx;
    let (limit, started) = (step.timeout.unwrap_or(cx.cell.timeouts.answer), Instant::now());
    loop {
        // The last try gets time enough to show what is wrong, rather than only to time out.
        let left = limit.saturating_sub(started.elapsed()).max(4 * POLL * node.slowdown());
        let misses = try_once(cx, probe, left, Delivery::UntilAnswered).await?;
        if !misses.is_empty() && started.elapsed() < limit {
            tokio::time::sleep(POLL).await;
            continue;
        }
        if misses.iter().any(|miss| !miss.problems.is_empty()) {
            node.rule_out_starvation(&step.name).await?;
        }
        let late = format!("timed out after {} s: ", limit.as_secs());
        record(cx, misses.into_iter().map(|miss| miss.prefixed(&late)).collect(), Aftermath::Unmet);
        return Ok(());
    }
}

async fn try_once(cx: Context<'_>, probe: &Probe, limit: Duration, delivery: Delivery) -> Result<Vec<Verdict>, Abort> {
    let Context { testbed, step, node, .. } = cx;
    let expect = &step.expect.clone().unwrap_or_default();
    let mut tally = Tally::default();
    match step.recall {
        Some(Recall::Before(_)) => tally.is_before = true,
        Some(Recall::After(key)) => tally.earlier = node.history().earlier.get(&key).cloned().unwrap_or_default(),
        None => {}
    }
    let timed_out = match probe {
        Probe::Run(script) | Probe::PowerShell(script) => {
            let command =
                if matches!(probe, Probe::Run(_)) { node.user_script(script) } else { system::powershell(script) };
            let command = command.env("NODE_ID", settings::id_of(testbed, node)).timeout(limit);
            let output = if step.part == Part::Scenario {
                node.run(&command).await?
            } else {
                run_for_trial(cx, command).await?
            };
            expect::of_script(&mut tally, expect, &output);
            output.exit == Exit::TimedOut
        }
        Probe::Remote(call) => {
            let controller = if node.is_agent() { testbed.channel() } else { testbed.channel().at(node) };
            let reply = controller.call(node, call, limit, delivery).await?;
            expect::of_call(&mut tally, expect, reply.as_ref());
            reply.is_none()
        }
        Probe::Look => false,
    };
    if timed_out {
        node.rule_out_starvation(&step.name).await?;
    }
    if let Err(abort) = look::look_at_node(cx, expect, &mut tally).await {
        cx.record(tally.misses);
        return Err(abort);
    }
    if let Some(Recall::Before(key)) = step.recall {
        node.history().earlier.insert(key, tally.earlier);
    }
    Ok(tally.misses)
}

/// A trial's script is told about the agent, and can say that the trial does not apply. What it prints is what it did.
async fn run_for_trial(cx: Context<'_>, command: Command) -> Result<Output, Abort> {
    const DOES_NOT_APPLY: u32 = 77;
    let node = cx.node;
    survey::recall_layout(cx).await?;
    let output = node.run(&linux::about(&node.subject(), command)).await?;
    match output.exit {
        Exit::Code(DOES_NOT_APPLY) => {
            Err(cx.does_not_apply(&output.last_lines().pop().unwrap_or("its script says so".into())))
        }
        // The shell could not run a command, which says nothing about the agent.
        Exit::Code(126 | 127) => Err(node.broken(&cx.step.name, output.describe_failure())),
        _ => {
            cx.steps.findings.lock().steps[cx.progress.index].said.extend(tail(&output.stdout, 10));
            Ok(output)
        }
    }
}

pub(super) fn record(cx: Context<'_>, misses: Vec<Verdict>, after_a_miss: Aftermath) {
    if misses.is_empty() {
        return cx.record([Verdict::passed("as expected")]);
    }
    cx.record(misses);
    cx.leaves(after_a_miss);
}
