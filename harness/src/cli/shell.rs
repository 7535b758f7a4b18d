//! `harness shell` and `harness exec`

use std::io::IsTerminal;

use super::exit::{Exit, Failure};
use super::kept;
use crate::backend::Backend;
use crate::backend::docker::Docker;
use crate::platform::linux;
use crate::state::State;

#[derive(clap::Args, Debug)]
pub(super) struct ShellArguments {
    /// A name from `harness status`, a node's name, or a part of a cell's id [default: the one kept agent]
    node: Option<String>,
}

#[derive(clap::Args, Debug)]
pub(super) struct ExecArguments {
    #[command(flatten)]
    target: ShellArguments,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub(super) async fn shell(arguments: &ShellArguments) -> Result<Exit, Failure> {
    attach(arguments, &linux::interactive_shell()).await
}

pub(super) async fn exec(arguments: &ExecArguments) -> Result<Exit, Failure> {
    attach(&arguments.target, &arguments.command).await
}

async fn attach(target: &ShellArguments, argv: &[String]) -> Result<Exit, Failure> {
    let node = kept::node(&State::open(&Docker::address())?, target.node.as_deref())?;
    let docker = Docker::connect().await?;
    if !docker.is_running(&node.handle).await? {
        return Err(Failure::testbed(format!("{} is no longer running; remove it with `harness destroy`", node.name)));
    }
    let terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let status = docker.transport(&node.handle).attach(argv, terminal).status().await;
    let status = status.map_err(|cause| {
        Failure::testbed(format!("cannot start the docker command: {cause}; install Docker's client"))
    })?;
    Ok(status.code().map_or(Exit::INTERRUPTED, |code| Exit(code as u8)))
}
