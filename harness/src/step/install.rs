//! A node's first install and its enrolment. These are set-up: the harness may start the service.

use std::time::Duration;

use super::context::Context;
use super::{ask, installer, remove, self_update, serve, survey};
use crate::agent::{self, layout};
use crate::check::{self, Answer, Expected};
use crate::command::{Command, Exit, Output};
use crate::node::{Installed, Node};
use crate::outcome::Abort;
use crate::packages::Release;
use crate::plan::Script;
use crate::platform::facts::Scope;
use crate::platform::system;
use crate::results::Verdict;
use crate::testbed::{Controller, settings};
use crate::transport::Upload;

pub(super) async fn install(cx: Context<'_>, release: &Release, script: Option<&Script>) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    let is_anonymous = settings::is_anonymous(testbed, node);
    if !is_anonymous {
        testbed.join_controller().await?;
    }
    remove::note_pristine(cx).await?;
    let core = testbed.core().await;
    let files = settings::files(testbed, node, is_anonymous)?;
    // Before, so that the agent never starts without its controller's address.
    node.put(&files).await?;
    let offer = testbed.given.artifacts.offer(node.index, release);
    serve::release(cx, offer).await?;
    testbed.mark_logs(node, &node.subject()).await?;
    let (installed, limit) = (Installed::new(release, offer), cx.step.timeout.unwrap_or(cx.cell.timeouts.upgrade));
    if let Some(script) = script {
        install_by_script(cx, script, &installed.expected, limit).await?;
    } else {
        let codes = node.codes();
        let output =
            installer::run_patiently(node, &settings::installation(testbed, node, offer)?, &codes, limit).await?;
        match output.exit {
            Exit::Code(code) if codes.is_success(code) => node.history().note_exit(code, &codes),
            exit => {
                let observed = if let Exit::Code(code) = exit { codes.describe(code) } else { exit.to_string() };
                return Err(blame(node, &format!("{} installs", release.version), observed, &output).await);
            }
        }
    }
    // And after, as an administrator would write it: a first install may give away files that it finds.
    node.put(&files).await?;
    let id = settings::id_of(testbed, node);
    for node in testbed.with_twin(node) {
        if let Some(script) = &node.role().configure {
            node.must("configure the new install", &node.own_command(script).env("NODE_ID", id)).await?;
        }
        node.history().installed = Some(installed.clone());
    }
    drop(core);
    serve::wheels(cx).await
}

/// The script is what is being tested, so its failure is a finding on a controller too.
async fn install_by_script(
    Context { testbed, node, .. }: Context<'_>,
    script: &Script,
    wanted: &Expected,
    limit: Duration,
) -> Result<(), Abort> {
    const PATH: &str = "/var/lib/harness/bootstrap";
    node.put(&[Upload::bytes(PATH, script.text.as_str()).mode(0o755)]).await?;
    let command = Command::argv([PATH])
        .arguments(script.args.iter().map(String::as_str))
        .env("NODE_ID", &node.plan.id)
        .env("CONTROLLER", settings::controller_address(testbed, node).unwrap_or_default())
        .env("VERSION", wanted.version.as_str())
        .env("PACKAGE_VERSION", &wanted.pins[0].1)
        .env("DEBIAN_FRONTEND", "noninteractive")
        .timeout(limit);
    let (output, expected) = (node.run(&command).await?, format!("the script installs {}", wanted.version));
    if output.exit == Exit::TimedOut {
        node.rule_out_starvation("the script").await?;
    }
    let packages =
        node.survey(Scope::Packages).await?.packages.map_err(|cause| node.broken("list the packages", cause))?;
    let verdict = match output.succeeded() {
        true => Verdict::unless_any(check::wrong_versions(&packages, &wanted.pins), expected, ""),
        false => Verdict::failed("exit", expected, output.exit.to_string()),
    };
    if verdict.is_red() { Err(verdict.evidence(output.last_lines()).into()) } else { Ok(()) }
}

pub(super) async fn enrol(cx: Context<'_>) -> Result<(), Abort> {
    start_and_trust(cx).await?;
    if cx.node.plan.installs_itself() {
        self_update::note_install(cx.node).await?;
    }
    cx.node.history().is_enrolled = true;
    cx.node.persist().await
}

async fn start_and_trust(cx: Context<'_>) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    if let Some(shared) = &testbed.given.shared {
        let _waiting = testbed.timeline.waiting("the shared controller to serve");
        shared.serves.wait().await.clone()?;
    }
    start_services(cx).await?;
    let _core = testbed.core().await;
    let Some(controller) = testbed.controller() else { return await_first_answer(cx).await };
    let command = |script| agent::command(script, &node.plan.id).timeout(cx.cell.timeouts.answer);
    if !node.is_agent() {
        share_with_first(cx, controller).await?;
        set_up(node, node, "the controller serves", &command(&controller.channel.ready)).await?;
        if let Some(relay) = controller.channel.relay.as_ref().filter(|_| !node.plan.upstream.is_empty()) {
            set_up(node, node, "the relay starts", &command(&relay.start)).await?;
        }
    }
    for controller in testbed.upstream(node) {
        let _waiting = cx.waiting("the controller to accept the key of the agent");
        let expected = "the agent presents its key and the controller accepts it";
        if let Err(abort) = set_up(node, controller.node, expected, &command(&controller.channel.enrol)).await {
            return rule_out_broken_network(cx, controller.node).await.and(Err(abort));
        }
    }
    await_first_answer(cx).await
}

/// A further controller that connects to no other stands beside the first, and so takes over its keys.
async fn share_with_first(Context { node, .. }: Context<'_>, first: Controller<'_>) -> Result<(), Abort> {
    let is_peer = node.index != first.node.index && node.plan.upstream.is_empty();
    let Some(peers) = first.channel.peers.as_ref().filter(|_| is_peer) else { return Ok(()) };
    let share = Command { is_private: true, ..first.node.own_command(&peers.share) };
    let shared = first.node.must("hand its keys to another controller", &share).await?;
    node.must("take over the first controller's keys", &node.own_command(&peers.adopt).stdin(shared)).await.map(drop)
}

async fn await_first_answer(cx: Context<'_>) -> Result<(), Abort> {
    match ask::version(cx).await? {
        Answer::Silent(why) => Err(Verdict::failed("no-answer", "the agent answers once it is installed", why).into()),
        answer => {
            cx.node.history().first_answer = Some((cx.progress.index, answer));
            Ok(())
        }
    }
}

async fn start_services(cx: Context<'_>) -> Result<(), Abort> {
    let node = cx.node;
    let start = async |services: &[String]| {
        let _core = cx.testbed.core().await;
        let start = system::start_services(node.os(), services).probe();
        let start = if node.is_agent() { start } else { start.timeout(Controller::TO_START) };
        set_up(node, node, "the service starts", &start).await
    };
    if !node.role().service.is_empty() {
        start(&node.role().service).await?;
    }
    let Some(machine) = survey::read_layout(cx).await?.filter(|_| node.subject().service.is_empty()) else {
        return Ok(());
    };
    // An RPM's install starts nothing, and a deb's service that has failed must not be taken for no service.
    let candidates = layout::services_to_try(&machine, &node.subject().packages);
    if candidates.is_empty() {
        return Ok(());
    }
    start(&candidates[..1]).await?;
    survey::read_layout(cx).await.map(drop)
}

/// An agent is not to blame if the controller listens and nothing on the agent's node can get there.
async fn rule_out_broken_network(Context { testbed, node, .. }: Context<'_>, controller: &Node) -> Result<(), Abort> {
    let Some((address, &port)) = settings::controller_address(testbed, node).zip(controller.role().ports.first())
    else {
        return Ok(());
    };
    let Some(refusal) = node.guest.knock(address, port).await?.filter(|knock| !knock.succeeded()) else {
        return Ok(());
    };
    if !controller.guest.knock("127.0.0.1", port).await?.is_some_and(|knock| knock.succeeded()) {
        return Ok(());
    }
    Err(node.broken(
        &format!("reach its controller at {address}:{port}"),
        format!("{}\nlook at the engine's name service and the host's firewall", refusal.describe_failure()),
    ))
}

/// Runs a command on `host` that sets `node` up.
async fn set_up(node: &Node, host: &Node, expected: &str, command: &Command) -> Result<(), Abort> {
    let output = host.run(command).await?;
    if output.succeeded() { Ok(()) } else { Err(blame(node, expected, output.exit.to_string(), &output).await) }
}

/// An agent that cannot be set up has failed; a controller that cannot is a broken testbed.
async fn blame(node: &Node, expected: &str, observed: String, output: &Output) -> Abort {
    if output.exit == Exit::TimedOut
        && let Err(starved) = node.rule_out_starvation(&format!("\"{expected}\"")).await
    {
        return starved;
    }
    match node.is_agent() {
        true => Verdict::failed("exit", expected, observed).evidence(output.last_lines()).into(),
        false => node.broken(&format!("see that {expected}"), output.describe_failure()),
    }
}
