//! An `install` step for a package that is not the agent's.

use std::sync::Arc;

use super::Flow;
use super::upgrade;
use crate::agent::Via;
use crate::packages::{Listing, Release};
use crate::plan::{Action, Software};
use crate::platform::Codes;
use crate::scenario::Install;
use crate::version::Wanted;
use crate::yaml::{InputError, Place};

pub(super) fn install_software(
    flow: &mut Flow<'_>,
    package: &str,
    install: &Install,
    nodes: &[usize],
    place: &Place,
) -> Result<(), InputError> {
    let (source, wanted) = match (&install.version, &install.file, &install.script) {
        (Some(pick), None, None) => (flow.scenario.source_of(pick, &pick.place, &flow.source)?, pick.wanted.clone()),
        (None, Some(file), None) => (Arc::new(file.0.clone()), Wanted::Latest),
        _ => return Err(place.error("`package` takes either a `file`, or a `version` such as `1.0@NAME`")),
    };
    flow.out.uses_own_source |= install.version.as_ref().is_some_and(|pick| pick.source.is_none());
    let via = install.via.clone().unwrap_or_else(|| Via::shell(place));
    let is_by_channel = upgrade::is_by_channel(flow, &via, nodes)?;
    if upgrade::sender_of(flow, &via, nodes)?.is_some() {
        return Err(place
            .error("a via on another node is for the step `upgrade`")
            .help("use a `run` step on that node"));
    }
    let mut nodes = flow.machines(nodes);
    if is_by_channel {
        flow.require_controller(&format!("the via {}", via.name.value), "use `via: shell`", place)?;
        nodes =
            flow.only_agents(&nodes, || place.error("a controller takes no remote calls").help("use `via: shell`"))?;
        nodes.iter().try_for_each(|node| flow.require_installed(*node, place))?;
    }
    for node in nodes {
        upgrade::refuse_after_new_system(flow, node, place)?;
        let platform = &flow.members[node].plan.platform;
        if platform.os().is_linux() && !install.args.is_empty() {
            return Err(place.error("a package manager takes no `args`").help("they are for Windows and macOS"));
        }
        let listing = Listing::new(&source, platform, &[package.into()], false);
        let release = Release {
            version: flow.releases.resolve(flow.scenario, listing, &wanted, place, &mut flow.out.wants)?,
            source: source.clone(),
        };
        let codes = Codes::new(platform.manager(), install.success_codes.as_deref(), install.reboot_codes.as_deref());
        let software = Software {
            package: package.into(),
            release,
            via: via.clone(),
            is_by_channel,
            arguments: install.args.clone(),
            codes,
        };
        flow.push((format!("install {package}"), Action::Software(Box::new(software))), vec![node], place);
    }
    Ok(())
}
