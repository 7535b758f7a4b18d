//! Makes a cell's machines, or takes up those that an earlier command left running.

use futures_util::future::{OptionFuture, join_all};

use super::{Testbed, settings};
use crate::agent::RoleName;
use crate::backend::{Group, Kind, NodeSpec, Origin};
use crate::node::Node;
use crate::outcome::Abort;
use crate::platform::facts::Scope;
use crate::platform::{linux, system};
use crate::scenario::Network;

pub(crate) async fn boot(testbed: &Testbed<'_>, is_new: bool) -> Result<(), Abort> {
    if is_new {
        join_all(testbed.cell.backends().into_iter().map(|kind| create(testbed, kind)))
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
    }
    // A machine from a snapshot has its files already, and boots at its restart.
    let bare: Vec<_> = testbed.machines().filter(|node| node.history().stages.image.is_none()).collect();
    let core = OptionFuture::from((!bare.is_empty()).then(|| testbed.core())).await;
    join_all(bare.iter().map(|node| prepare(testbed, node, is_new))).await.into_iter().collect::<Result<(), _>>()?;
    drop(core);
    for node in testbed.machines().filter(|node| testbed.cell.is_relayed(&node.plan)) {
        let (ports, relay) = (&testbed.cell.agent.role(RoleName::Controller).ports, &node.relays[0]);
        if is_new {
            let connect = testbed.nodes[0].transport().attach(&linux::connect(), false);
            connect
                .and_then(|connect| relay.configure(ports, connect.as_std(), node.os()))
                .map_err(|cause| node.broken("set its relay up", cause))?;
        }
        if relay.why_down().is_some() {
            relay.restart().await?;
        }
    }
    Ok(())
}

fn group_on(testbed: &Testbed<'_>, kind: Kind) -> Group {
    let spec = |node: &Node| {
        let snapshot = node.history().stages.image.clone().map(Origin::Image);
        NodeSpec {
            in_memory: testbed.in_memory(node),
            ..node.plan.spec(snapshot.unwrap_or_else(|| testbed.given.artifacts.origins[node.index].clone()))
        }
    };
    let nodes = testbed.machines().filter(|node| node.plan.backend == kind).map(spec).collect();
    Group { id: testbed.given.group.clone(), is_open: testbed.cell.network == Network::Open, nodes }
}

async fn create(testbed: &Testbed<'_>, kind: Kind) -> Result<(), Abort> {
    let group = group_on(testbed, kind);
    if !group.nodes.is_empty() {
        testbed.resources.backends.get(kind).create_group(&group).await?;
    }
    Ok(())
}

async fn prepare(testbed: &Testbed<'_>, node: &Node, is_new: bool) -> Result<(), Abort> {
    let kind = node.plan.backend;
    if !is_new && !node.backend.is_running(&node.handle).await? {
        node.transport().hang_up().await;
        node.backend.start_node(&node.handle).await?;
    }
    if kind.is_virtual() {
        node.await_connection(None, None).await?.map_err(|why| node.broken("boot", why))?;
    }
    let mut files = settings::own_files(node)?;
    if testbed.is_faithful() && kind == Kind::Docker {
        files.extend(system::without_shortcuts(node.plan.platform.manager()));
    }
    let release = node.guest.start(&files).await?;
    if !is_new || kind == Kind::Docker {
        return Ok(());
    }
    node.plan.platform.admits(&release).map_err(|why| node.broken("use this machine", why))?;
    // A system that cannot say is an error only in a step that asks.
    let signs = node.guest.reboot_signs().await.unwrap_or_default();
    node.history().earlier_reboot_signs = signs;
    if let Some(loan) = &node.loan {
        claim_borrowed(testbed, node).await?;
        // Only now, since a machine that was refused may run an agent that is not the harness's to stop.
        return Ok(testbed.resources.backends.undo_on_release(
            kind,
            &node.handle,
            node.os(),
            &loan.undo_script(node.role().service.first().unwrap_or(&node.subject().packages[0])),
        )?);
    }
    node.guest.set_up_machine(&hosts_file(testbed, node)).await?;
    node.persist().await
}

/// The lines by which a virtual machine finds its neighbours and its controller.
fn hosts_file(testbed: &Testbed<'_>, node: &Node) -> Vec<String> {
    let group = group_on(testbed, node.plan.backend);
    let line = |(index, node): (usize, &NodeSpec)| {
        format!("{} {}", if group.nodes.len() > 1 { group.address(index) } else { "127.0.1.1".into() }, node.name)
    };
    let relayed = testbed.cell.is_relayed(&node.plan).then(|| format!("127.0.0.1 {}", testbed.cell.nodes[0].name));
    group.nodes.iter().enumerate().map(line).chain(relayed).collect()
}

/// A borrowed machine is used only if it starts without the agent.
async fn claim_borrowed(testbed: &Testbed<'_>, node: &Node) -> Result<(), Abort> {
    let Some(found) = trace_of_agent(testbed, node).await? else { return Ok(()) };
    let refuse = |why| Err(node.broken(&format!("use {}", node.plan.borrowed().unwrap_or_default()), why));
    let Some(reset) = &node.plan.reset else {
        return refuse(format!("it already has {found}; if that may be removed, give a `reset` script or --reset"));
    };
    node.must("run `reset`", &node.user_script(reset)).await?;
    trace_of_agent(testbed, node).await?.map_or(Ok(()), |found| refuse(format!("after `reset` it still has {found}")))
}

async fn trace_of_agent(testbed: &Testbed<'_>, node: &Node) -> Result<Option<String>, Abort> {
    let unreadable = |cause| node.broken("look for an agent that is already there", cause);
    let installed = node.survey(Scope::Packages).await?.packages.map_err(unreadable)?;
    let own = testbed.cell.packages_of(node.index, node.plan.platform.format);
    if let Some(package) = installed.iter().find(|package| own.contains(&package.name)) {
        return Ok(Some(format!("the package {} {}", package.name, package.version)));
    }
    // One that no package installed, or that outlived its package.
    let service = node.survey(Scope::Service).await?.service.map_err(unreadable)?;
    Ok((service.main_pid != 0 || service.is_active())
        .then(|| format!("the running service {}", node.subject().service)))
}

/// Also of machines that never came up.
pub(crate) fn save_consoles(testbed: &Testbed<'_>) -> Result<(), Abort> {
    for node in testbed.machines() {
        if let Some(Ok(bytes)) = node.backend.log(&node.handle).map(std::fs::read) {
            node.connection.transcript.save(&node.plan.name, "console", &String::from_utf8_lossy(&bytes))?;
        }
    }
    Ok(())
}
