//! Finds kept cells and nodes from what the user typed.

use super::exit::Failure;
use crate::backend::{Backends, Kind};
use crate::state::{Kept, KeptNode, State};
use crate::yaml::InputError;

/// Those of the working folder, or of every folder.
pub(super) fn cells(state: &State, everywhere: bool) -> Result<Vec<Kept>, Failure> {
    let here = std::env::current_dir().map_err(Failure::testbed)?;
    Ok(state.kept()?.into_iter().filter(|kept| everywhere || kept.project == here).collect())
}

/// `text` is a group's name, which works from any folder, or a part of the id of a cell kept from this one.
pub(super) fn cells_called(state: &State, text: &str) -> Result<Vec<Kept>, Failure> {
    let by_group: Vec<_> = cells(state, true)?.into_iter().filter(|kept| kept.group == text).collect();
    if by_group.is_empty() {
        Ok(cells(state, false)?.into_iter().filter(|kept| kept.cell.contains(text)).collect())
    } else {
        Ok(by_group)
    }
}

/// `text` is `NODE`, `CELL` or `CELL/NODE`. Where no node is named, the cell's agent is meant.
pub(super) fn node(state: &State, text: Option<&str>) -> Result<KeptNode, Failure> {
    let pick = |cells: Vec<Kept>, name: Option<&str>| -> Vec<(String, KeptNode)> {
        let nodes = cells
            .into_iter()
            .flat_map(|kept| kept.nodes.into_iter().map(move |node| (format!("{}/{}", kept.group, node.name), node)));
        nodes.filter(|(_, node)| name.map_or(node.is_agent, |name| node.name == name)).collect()
    };
    let mut found = pick(cells(state, false)?, text);
    if let Some((cell, name)) = text.and_then(|text| text.rsplit_once('/')).filter(|_| found.is_empty()) {
        found = pick(cells_called(state, cell)?, Some(name));
    }
    if let Some(cell) = text.filter(|_| found.is_empty()) {
        found = pick(cells_called(state, cell)?, None);
    }
    let names = found.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    match (found.pop(), found.is_empty()) {
        (Some((_, node)), true) => Ok(node),
        (Some(_), false) => {
            Err(InputError::new("more than one kept node fits").help(format!("name one of {names}")).into())
        }
        (None, _) => Err(InputError::new("no kept node fits")
            .help("`harness status` lists them, and `harness run --keep` keeps some")
            .into()),
    }
}

pub(super) fn kind_of(node: &KeptNode) -> Result<Kind, Failure> {
    node.backend.as_deref().map_or(Ok(Kind::Docker), str::parse).map_err(Failure::testbed)
}

/// Whether it runs, and can reach its controller.
pub(super) async fn is_up(backends: &Backends, node: &KeptNode) -> Result<bool, Failure> {
    let kind = kind_of(node)?;
    Ok(backends.get(kind).is_running(&node.handle).await? && backends.relay(kind, &node.handle).why_down().is_none())
}
