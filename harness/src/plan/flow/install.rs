//! First installs: those that a step asks for, and those that the scenario implies.

use super::{Flow, Written};
use crate::packages::Release;
use crate::plan::{Action, Script};
use crate::scenario::{Install, Pick};
use crate::version::Wanted;
use crate::yaml::{self, Mistake, Place};

impl Flow<'_> {
    /// Installs each node's own `version`, or the path's first, unless a step installs it.
    pub(super) fn install_unasked(&mut self, steps: &[Written]) -> Result<(), Mistake> {
        let (mut by_step, mut by_step_with_version) = (Vec::new(), Vec::new());
        for step in steps {
            if let Some(install) = step.install_of_agent() {
                let list = if install.version.is_some() { &mut by_step_with_version } else { &mut by_step };
                list.extend(self.machines(&self.targets(step)?));
            }
        }
        let mut batches: Vec<(Release, Vec<usize>, Place)> = Vec::new();
        for node in self.machines(&Vec::from_iter(0..self.members.len())) {
            let member = &self.members[node];
            let follows_agents = Some(node) == self.controller() && member.plan.twin.is_none();
            if by_step.contains(&node)
                || member.version.is_none() && (follows_agents || by_step_with_version.contains(&node))
            {
                continue;
            }
            let (release, place) = self.first_release(node)?;
            match batches.iter_mut().find(|(other, ..)| *other == release) {
                Some((_, nodes, _)) => nodes.push(node),
                None => batches.push((release, vec![node], place)),
            }
        }
        batches.into_iter().try_for_each(|(release, nodes, place)| self.install(release, None, nodes, &place))
    }

    fn first_release(&mut self, node: usize) -> Result<(Release, Place), Mistake> {
        let member = &self.members[node];
        match (&member.version, self.out.path.first()) {
            (Some(pick), _) => Ok((self.resolve(pick, node)?, pick.place.clone())),
            (None, _) if Some(node) == self.controller_apart() => {
                let place = self.scenario.place.clone();
                Ok((self.resolve(&place.holds(Pick { wanted: Wanted::Latest, source: None }), node)?, place))
            }
            (None, Some(first)) => Ok((first.clone(), self.path_place.clone())),
            (None, None) => {
                let mistake =
                    self.scenario.place.mistake(format!("nothing says which version `{}` gets", member.plan.name));
                Err(mistake.help("add `path` to the matrix, `version` to the node, or an `install` step"))
            }
        }
    }

    pub(super) fn install_by_step(&mut self, install: &Install, nodes: &[usize], place: &Place) -> Result<(), Mistake> {
        if install.file.is_some()
            || install.via.is_some()
            || install.success_codes.is_some()
            || install.reboot_codes.is_some()
        {
            return Err(place
                .mistake("`file`, `via` and exit codes are for other software than the agent")
                .help("add `package: NAME`"));
        }
        let script = match &install.script {
            // A script that was saved with CRLF would not even start.
            Some(file) => {
                Some(Script { text: yaml::read_text(file)?.replace("\r\n", "\n"), args: install.args.clone() })
            }
            None if install.args.is_empty() => None,
            None => return Err(place.mistake("`args` goes with `script`")),
        };
        let machines = self.machines(nodes);
        let mut releases = Vec::new();
        for &node in &machines {
            releases.push(match &install.version {
                Some(pick) => self.resolve(pick, node)?,
                None => self.first_release(node)?.0,
            });
        }
        let pairs: Vec<_> = machines.into_iter().zip(releases).collect();
        pairs.chunk_by(|a, b| a.1 == b.1).try_for_each(|same| {
            self.install(same[0].1.clone(), script.clone(), same.iter().map(|(node, _)| *node).collect(), place)
        })
    }

    fn install(
        &mut self,
        release: Release,
        script: Option<Script>,
        machines: Vec<usize>,
        place: &Place,
    ) -> Result<(), Mistake> {
        for node in machines.iter().flat_map(|&machine| self.members[machine].plan.with_twin(machine)) {
            if self.progress[node].installed.replace(release.clone()).is_some() {
                return Err(place
                    .mistake(format!("`{}` already has the agent", self.members[node].plan.name))
                    .help("use `upgrade`"));
            }
        }
        self.push((format!("install {}", release.version), Action::Install { release, script }), machines, place);
        Ok(())
    }

    /// A controller that has no version gets the newest that any agent does, before all else.
    pub(super) fn install_controller_unasked(&mut self) -> Result<(), Mistake> {
        let Some(controller) = self.controller() else { return Ok(()) };
        let changes = || self.out.steps.iter().filter_map(|step| Some((step, step.action.release()?)));
        match changes().find(|(step, _)| step.nodes.contains(&controller)) {
            Some((step, _)) if matches!(step.action, Action::Install { .. }) => return Ok(()),
            Some((step, _)) => {
                let mistake = step.place.mistake("the controller has no version to be upgraded from");
                return Err(mistake.help("give it a `version`"));
            }
            None => {}
        }
        let newest = changes().map(|(_, release)| release).max_by_key(|release| &release.version).cloned();
        let release = match self.controller_apart() {
            Some(_) => self.first_release(controller)?.0,
            None => newest.expect("every agent node is installed"),
        };
        self.install(release, None, vec![controller], &self.scenario.place)?;
        self.out.steps.rotate_right(1);
        Ok(())
    }
}
