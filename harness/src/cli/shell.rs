//! `harness shell` and `harness exec`

use std::io::IsTerminal;

use super::engine::{connect, open_state};
use super::exit::{Exit, Failure};
use super::kept;
use crate::platform::system;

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
    attach(arguments, None).await
}

pub(super) async fn exec(arguments: &ExecArguments) -> Result<Exit, Failure> {
    attach(&arguments.target, Some(&arguments.command)).await
}

async fn attach(target: &ShellArguments, argv: Option<&[String]>) -> Result<Exit, Failure> {
    let state = open_state()?;
    let node = kept::node(&state, target.node.as_deref())?;
    let backend = connect(&state).await?.get(kept::kind_of(&node)?).clone();
    if !backend.is_running(&node.handle).await? {
        return Err(Failure::testbed(format!("{} is no longer running; remove it with `harness destroy`", node.name)));
    }
    let terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let status = async {
        backend
            .transport(&node.handle, node.os)
            .attach(argv.unwrap_or(&system::interactive_shell(node.os)), terminal)?
            .status()
            .await
    }
    .await;
    let status =
        status.map_err(|cause| Failure::testbed(format!("cannot start the docker or ssh command: {cause}")))?;
    Ok(status.code().map_or(Exit::INTERRUPTED, |code| Exit(u8::try_from(code).unwrap_or(u8::MAX))))
}
