//! The step `on_host`: a user's own tests, which run on the harness's machine and connect to the nodes.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use super::context::Context;
use super::probe;
use crate::backend::Access;
use crate::check::expect;
use crate::command::{Command, Output};
use crate::host;
use crate::location::Location;
use crate::outcome::{Abort, Aftermath};
use crate::transport::Ssh;

pub(super) async fn run(cx: Context<'_>, script: &str) -> Result<(), Abort> {
    let Context { testbed, step, node, .. } = cx;
    // It runs once, and the first node stands for all of them.
    if !Arc::ptr_eq(node, &testbed.nodes[step.nodes[0]]) {
        return Ok(());
    }
    let since = Instant::now();
    let output = start(cx, script).await.map_err(|cause| node.broken("run a script on the host", cause))?;
    node.connection.transcript.command("the host", &Command::sh(script), &output, since)?;
    // Tests only look, so the cell goes on after they fail.
    let mut tally = expect::Tally::default();
    expect::of_script(&mut tally, &step.expect.clone().unwrap_or_default(), &output);
    probe::record(cx, tally.misses, Aftermath::Harmless);
    Ok(())
}

async fn start(Context { testbed, cell, step, node, .. }: Context<'_>, script: &str) -> io::Result<Output> {
    let (mut config, mut env, mut own) = (tempfile::NamedTempFile::new()?, Vec::new(), Vec::new());
    for (index, plan) in cell.machines() {
        let machine = &testbed.nodes[index];
        let address = match machine.backend.access(&machine.handle) {
            Access::Container(name) => format!("docker://{name}"),
            Access::ThisMachine => "local://".into(),
            Access::Ssh(folder) => {
                config.write_all(Ssh::as_config(&folder, &plan.name).await?.as_bytes())?;
                format!("ssh://{}", plan.name)
            }
        };
        own.extend(step.nodes.contains(&index).then(|| address.clone()));
        let name = plan.name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        env.push((format!("HARNESS_NODE_{name}"), address));
    }
    env.extend([
        ("HARNESS_NODES".into(), own.join(",")),
        ("HARNESS_SSH_CONFIG".into(), config.path().display().to_string()),
    ]);
    let folder = match step.place.resolve(".") {
        Location::Disk(folder) => std::path::Path::new(".").join(folder),
        Location::Builtin(_) => ".".into(),
    };
    host::run_script(script, &folder, &env, step.timeout.unwrap_or(node.script_timeout())).await
}
