//! The steps `run`, `remote`, `wait` and `expect`.

use std::time::{Duration, Instant};

use super::context::Context;
use super::survey;
use crate::agent::channel::Delivery;
use crate::check::expect;
use crate::command::{Command, Exit, Output, tail};
use crate::node::Node;
use crate::outcome::{Abort, Aftermath};
use crate::plan::{Part, Probe};
use crate::platform::facts::{Scope, Subject};
use crate::platform::{linux, system};
use crate::results::Verdict;
use crate::scenario::Expect;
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
    let (misses, timed_out) = match probe {
        Probe::Run(script) | Probe::PowerShell(script) => {
            let command =
                if matches!(probe, Probe::Run(_)) { node.user_script(script) } else { system::powershell(script) };
            let command = command.env("NODE_ID", settings::id_of(testbed, node)).timeout(limit);
            let output = if step.part == Part::Scenario {
                node.run(&command).await?
            } else {
                run_for_trial(cx, command).await?
            };
            (expect::of_script(expect, &output), output.exit == Exit::TimedOut)
        }
        Probe::Remote(call) => {
            let reply = testbed.channel().call(node, call, limit, delivery).await?;
            (expect::of_call(expect, reply.as_ref()), reply.is_none())
        }
        Probe::Look => (Vec::new(), false),
    };
    if timed_out {
        node.rule_out_starvation(&step.name).await?;
    }
    match look_at_node(node, expect).await {
        Ok(more) => Ok([misses, more].concat()),
        Err(abort) => {
            cx.record(misses);
            Err(abort)
        }
    }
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

pub(super) async fn look_at_node(node: &Node, expect: &Expect) -> Result<Vec<Verdict>, Abort> {
    let mut misses = Vec::new();
    let or_error = |found: Result<Vec<Verdict>, String>| found.unwrap_or_else(|cause| vec![Verdict::error(cause)]);
    for file in &expect.file {
        let state = node
            .guest
            .survey(&Subject { config: vec![file.path.0.clone()], ..Subject::default() }, Scope::Path)
            .await?
            .path;
        let read = match file.content {
            Some(_) => node.guest.read_text(&file.path.0).await?,
            None => None,
        };
        misses.extend(or_error(state.map(|found| expect::of_file(file, found.first(), read.as_deref()))));
    }
    if let Some(wanted) = &expect.reboot_due {
        misses.extend(expect::of_reboot(wanted, &node.why_reboot().await?));
    }
    for service in &expect.service {
        let state = node
            .guest
            .survey(&Subject { service: service.name.clone(), ..Subject::default() }, Scope::Service)
            .await?
            .service;
        misses.extend(or_error(state.map(|found| expect::of_service(service, &found))));
    }
    if !expect.package.is_empty() {
        let packages = node
            .guest
            .survey(
                &Subject {
                    packages: expect.package.iter().map(|package| package.name.clone()).collect(),
                    ..node.subject()
                },
                Scope::Packages,
            )
            .await?
            .packages;
        misses.extend(or_error(
            packages
                .map(|found| expect.package.iter().flat_map(|package| expect::of_package(package, &found)).collect()),
        ));
    }
    Ok(misses)
}
