//! `harness snapshot`

use super::engine::{connect, open_state};
use super::exit::{Exit, Failure};
use super::kept;
use crate::backend::{Ability, SnapshotVerb};
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// What to do
    #[arg(value_enum)]
    verb: SnapshotVerb,
    /// Letters, digits and dashes
    #[arg(value_parser = name)]
    name: String,
    /// A name from `harness status`, a node's name, or a part of a cell's id [default: the one kept agent]
    node: Option<String>,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if is_plain { Ok(text.into()) } else { Err("use letters, digits and dashes") }
}

pub(super) async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let state = open_state()?;
    let node = kept::node(&state, arguments.node.as_deref())?;
    let kind = kept::kind_of(&node)?;
    if !kind.can(Ability::Snapshot) {
        return Err(InputError::new(format!("{} is on {kind}, which has no snapshots", node.name))
            .help("use --backend qemu")
            .into());
    }
    let backends = connect(&state).await?;
    let (backend, relay) = (backends.get(kind), backends.relay(kind, &node.handle));
    // A connection that is a part of a snapshot would come back with nobody at its other end.
    relay.stop().await.map_err(Failure::testbed)?;
    backend.transport(&node.handle, node.os).hang_up().await;
    let outcome = backend.snapshot(&node.handle, arguments.verb, &arguments.name).await;
    outcome.and(relay.restart().await)?;
    Ok(Exit::SUCCESS)
}
