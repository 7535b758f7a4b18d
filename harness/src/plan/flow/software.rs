//! An `install` step for a package that is not the agent's.

use std::sync::Arc;

use super::Flow;
use crate::agent::Via;
use crate::location::Location;
use crate::packages::{Listing, Release, Source};
use crate::plan::{Action, Software};
use crate::platform::Codes;
use crate::scenario::Install;
use crate::version::Wanted;
use crate::yaml::{Mistake, Place};

impl Flow<'_> {
    pub(super) fn install_software(
        &mut self,
        package: &str,
        install: &Install,
        nodes: &[usize],
        place: &Place,
    ) -> Result<(), Mistake> {
        let (source, wanted) = match (&install.version, install.file.as_deref(), &install.script) {
            (Some(pick), None, None) => {
                (self.scenario.source_of(pick, &pick.place, &self.source)?, pick.wanted.clone())
            }
            (None, Some(Location::Disk(file)), None) => (Arc::new(Source::of_path(file)), Wanted::Latest),
            _ => return Err(place.mistake("`package` takes either a `file`, or a `version` such as `1.0@NAME`")),
        };
        let via = install.via.clone().unwrap_or_else(|| Via::shell(place));
        let is_by_channel = self.is_by_channel(&via, nodes)?;
        let mut nodes = self.machines(nodes);
        if is_by_channel {
            self.require_controller(&format!("the via {}", via.name.value), "use `via: shell`", place)?;
            nodes = self
                .only_agents(&nodes, || place.mistake("a controller takes no remote calls").help("use `via: shell`"))?;
            nodes.iter().try_for_each(|node| self.require_installed(*node, place))?;
        }
        for node in nodes {
            let platform = &self.members[node].plan.platform;
            if platform.os().is_linux() && !install.args.is_empty() {
                return Err(place.mistake("a package manager takes no `args`").help("they are for Windows and macOS"));
            }
            let listing = Listing::new(&source, platform, &[package.into()], false);
            let release = Release {
                version: self.releases.resolve(self.scenario, listing, &wanted, place, &mut self.out.wants)?,
                source: source.clone(),
            };
            let codes =
                Codes::new(platform.manager(), install.success_codes.as_deref(), install.reboot_codes.as_deref());
            let software = Software {
                package: package.into(),
                release,
                via: via.clone(),
                is_by_channel,
                arguments: install.args.clone(),
                codes,
            };
            self.push((format!("install {package}"), Action::Software(Box::new(software))), vec![node], place);
        }
        Ok(())
    }
}
