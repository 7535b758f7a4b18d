//! The steps of a cell: the default flow or the written one, with `setup` and `verify` woven in.

use std::sync::Arc;

use super::nodes::Member;
use super::{Action, Cell, Probe, Releases, Step, Want, actions};
use crate::agent::{Route, Via};
use crate::packages::{Listing, Release, Source};
use crate::platform::Manager;
use crate::scenario::{self, CheckId, Pick, Scenario, UpgradePath};
use crate::yaml::{Located, Mistake, Node, Place};

type Written = Located<scenario::Step>;

#[derive(Default)]
pub(super) struct Lowered {
    pub(super) steps: Vec<Step>,
    pub(super) path: Vec<Release>,
    pub(super) wants: Vec<Want>,
    /// Set when a hop turns out to go nowhere, as `3006.29 -> 3006.x` can.
    pub(super) pointless: Option<String>,
}

/// What the steps so far have done to a node.
#[derive(Default, Clone)]
struct Progress {
    installed: Option<Release>,
    hops_taken: usize,
    has_baseline: bool,
    /// A timed fault that waits for an upgrade.
    armed: Option<Place>,
}

pub(super) struct Flow<'a> {
    scenario: &'a Scenario,
    members: &'a [Member],
    source: Arc<Source>,
    releases: &'a Releases,
    via: Option<Via>,
    path_place: Place,
    progress: Vec<Progress>,
    out: Lowered,
}

impl<'a> Flow<'a> {
    pub(super) fn new(
        scenario: &'a Scenario,
        members: &'a [Member],
        source: Arc<Source>,
        releases: &'a Releases,
        via: Option<Via>,
    ) -> Self {
        let progress = vec![Progress::default(); members.len()];
        Self {
            scenario,
            members,
            source,
            releases,
            via,
            path_place: scenario.place.clone(),
            progress,
            out: Lowered::default(),
        }
    }

    pub(super) fn follow(&mut self, path: Option<UpgradePath>) -> Result<(), Mistake> {
        for pick in path.iter().flat_map(|path| &path.0) {
            let release = self.resolve(pick, Cell::CONTROLLER + 1)?;
            self.out.path.push(release);
            self.path_place = pick.place.clone();
        }
        Ok(())
    }

    pub(super) fn lower(
        mut self,
        written: Option<Vec<Written>>,
        setup: &[Written],
        verify: &[Written],
    ) -> Result<Lowered, Mistake> {
        let place = self.path_place.clone();
        let steps = written.as_deref().unwrap_or_default();
        self.install_unasked(steps)?;
        // `setup` follows the installs that the scenario starts with.
        let leading = match self.agents().iter().any(|node| self.progress[*node].installed.is_some()) {
            true => 0,
            false => steps.iter().position(|step| step.install.is_some()).unwrap_or(0),
        };
        let leading = leading + steps[leading..].iter().take_while(|step| step.install.is_some()).count();
        for step in steps[..leading].iter().chain(setup) {
            self.add(step, verify)?;
        }
        let after_setup = self.out.steps.len();
        for step in &steps[leading..] {
            self.add(step, verify)?;
        }
        if written.is_some() {
            self.add_baselines(after_setup);
        } else if self.out.path.len() > 1 {
            for _ in 1..self.out.path.len() {
                let hop = self.upgrade(&self.agents(), None, None, &place)?;
                self.push(hop, self.agents(), &place);
                verify.iter().try_for_each(|step| self.add(step, &[]))?;
            }
        } else {
            self.push(("check the install".into(), Action::Check(CheckId::all().collect())), self.agents(), &place);
            verify.iter().try_for_each(|step| self.add(step, &[]))?;
        }
        self.finish(written.is_some_and(|steps| steps.is_empty()))
    }

    fn agents(&self) -> Vec<usize> {
        (Cell::CONTROLLER + 1..self.members.len()).collect()
    }

    /// Looks the version up among the packages for `node`'s platform.
    fn resolve(&mut self, pick: &Located<Pick>, node: usize) -> Result<Release, Mistake> {
        let source = self.scenario.source_of(pick, &pick.place, &self.source)?;
        let listing = Listing { source, manager: self.members[node].plan.platform.manager().unwrap_or(Manager::Apt) };
        self.releases.resolve(listing, &pick.wanted, &pick.place, &mut self.out.wants)
    }

    fn push(&mut self, (name, action): (String, Action), nodes: Vec<usize>, place: &Place) -> &mut Step {
        self.out.steps.push(Step { name, place: place.clone(), nodes, timeout: None, action, expect: None });
        self.out.steps.last_mut().expect("a step was just added")
    }

    /// Installs each node's own `version`, or the path's first, unless a step installs it.
    fn install_unasked(&mut self, steps: &[Written]) -> Result<(), Mistake> {
        let mut by_step = Vec::new();
        for step in steps.iter().filter(|step| step.install.is_some()) {
            by_step.extend(self.targets(step)?);
        }
        let mut batches: Vec<(Release, Vec<usize>, Place)> = Vec::new();
        for (node, member) in self.members.iter().enumerate() {
            let (release, place) = match (&member.version, self.out.path.first()) {
                (Some(pick), _) => (self.resolve(pick, node)?, pick.place.clone()),
                _ if node == Cell::CONTROLLER || by_step.contains(&node) => continue,
                (None, Some(first)) => (first.clone(), self.path_place.clone()),
                (None, None) => {
                    let mistake =
                        self.scenario.place.mistake(format!("nothing says which version `{}` gets", member.plan.name));
                    return Err(mistake.help("add `path` to the matrix, `version` to the node, or an `install` step"));
                }
            };
            match batches.iter_mut().find(|(other, nodes, _)| *other == release && nodes[0] != Cell::CONTROLLER) {
                Some((_, nodes, _)) => nodes.push(node),
                None => batches.push((release, vec![node], place)),
            }
        }
        batches.into_iter().try_for_each(|(release, nodes, place)| self.install(release, nodes, &place))
    }

    fn install(&mut self, release: Release, nodes: Vec<usize>, place: &Place) -> Result<(), Mistake> {
        for &node in &nodes {
            if self.progress[node].installed.replace(release.clone()).is_some() {
                return Err(place
                    .mistake(format!("`{}` already has the agent", self.members[node].plan.name))
                    .help("use `upgrade`"));
            }
        }
        self.push((format!("install {}", release.version), Action::Install(release)), nodes.clone(), place);
        self.push(("enrol".into(), Action::Enrol), nodes, place);
        Ok(())
    }

    fn targets(&self, step: &Written) -> Result<Vec<usize>, Mistake> {
        let mut nodes = Vec::new();
        for name in &step.node {
            let is_named =
                |node: &usize| [&self.members[*node].plan.name, &self.members[*node].family].contains(&&name.value);
            let named: Vec<usize> = (0..self.members.len()).filter(is_named).collect();
            if named.is_empty() {
                return Err(name.place.unknown("node", name, self.members.iter().map(|member| &member.plan.name)));
            }
            nodes.extend(named);
        }
        nodes.sort_unstable();
        nodes.dedup();
        Ok(if nodes.is_empty() { self.agents() } else { nodes })
    }

    fn add(&mut self, step: &Written, verify: &[Written]) -> Result<(), Mistake> {
        let (nodes, place, first) = (self.targets(step)?, &step.place, self.out.steps.len());
        let plain = actions::plain_action(step)?;
        if let Some(pick) = &step.install {
            let release = self.resolve(pick, nodes[0])?;
            self.install(release, nodes.clone(), place)?;
        } else {
            let action = match (plain, &step.upgrade) {
                (Some(action), _) => action,
                (None, upgrade) => {
                    let to = upgrade
                        .as_ref()
                        .and_then(|upgrade| upgrade.to.as_ref())
                        .filter(|to| to.scalar() != Some("next"));
                    self.upgrade(&nodes, to, upgrade.as_ref().and_then(|upgrade| upgrade.via.clone()), place)?
                }
            };
            self.admit(&action.1, &nodes, place)?;
            self.push(action, nodes.clone(), place);
        }
        let added = &mut self.out.steps[first];
        (added.name, added.timeout) = (step.name.clone().unwrap_or(added.name.clone()), step.timeout);
        let expect = step.expect.as_ref().map(|expect| expect.value.clone());
        if matches!(added.action, Action::Probe(_) | Action::Wait(_)) {
            added.expect = expect;
        } else if expect.is_some() {
            let name = added.name.clone();
            self.push((name, Action::Probe(Probe::Look)), nodes, place).expect = expect;
        }
        if step.upgrade.is_some() {
            verify.iter().try_for_each(|step| self.add(step, &[]))?;
        }
        Ok(())
    }

    /// Refuses an action that these nodes cannot take at this point.
    fn admit(&mut self, action: &Action, nodes: &[usize], place: &Place) -> Result<(), Mistake> {
        let is_remote = matches!(action, Action::Probe(Probe::Remote(_)) | Action::Wait(Probe::Remote(_)));
        if is_remote && nodes.contains(&Cell::CONTROLLER) {
            return Err(place.mistake("a controller takes no remote calls").help("use `run`, or name an agent node"));
        }
        for &node in nodes {
            if is_remote || matches!(action, Action::Check(_)) {
                self.require_installed(node, place)?;
            }
            if matches!(action, Action::Fault(fault) if fault.at.is_some()) {
                self.progress[node].armed = Some(place.clone());
            }
        }
        Ok(())
    }

    fn require_installed(&self, node: usize, place: &Place) -> Result<(), Mistake> {
        if node == Cell::CONTROLLER || self.progress[node].installed.is_some() {
            return Ok(());
        }
        Err(place
            .mistake(format!("`{}` has no agent yet", self.members[node].plan.name))
            .help("put an `install` step before this one"))
    }

    /// Without `to`, the path's next hop.
    fn upgrade(
        &mut self,
        nodes: &[usize],
        to: Option<&Node>,
        via: Option<Via>,
        place: &Place,
    ) -> Result<(String, Action), Mistake> {
        let to = match to {
            Some(to) => self.resolve(&to.decode()?, nodes[0])?,
            None => {
                let taken = self.progress[nodes[0]].hops_taken;
                let in_step = nodes.iter().all(|node| self.progress[*node].hops_taken == taken);
                nodes.iter().for_each(|node| self.progress[*node].hops_taken += 1);
                let next = self.out.path.get(taken + 1).filter(|_| in_step).cloned();
                next.ok_or_else(|| {
                    place
                        .mistake("the path has no next hop for these nodes")
                        .help("lengthen the matrix's `path`, or name a version")
                })?
            }
        };
        let (agent, on_controller) = (&self.scenario.agent, nodes.contains(&Cell::CONTROLLER));
        let usual = || self.via.clone().unwrap_or_else(|| Via::named(place.holds(agent.default_via().into())));
        let via = via.unwrap_or_else(|| if on_controller { Via::shell(place) } else { usual() });
        let by_channel = matches!(agent.check_via(&via)?, Route::Channel { .. });
        if on_controller && (by_channel || nodes.len() > 1) {
            return Err(place
                .mistake("a controller is upgraded in a step of its own, and not through the agent's channel")
                .help("use `via: shell`"));
        }
        for &node in nodes {
            self.require_installed(node, place)?;
            let progress = &mut self.progress[node];
            if progress.installed.replace(to.clone()).as_ref() == Some(&to) {
                self.out.pointless =
                    Some(format!("{} would go from {1} to {1}", self.members[node].plan.name, to.version));
            }
            progress.armed = None;
        }
        Ok((format!("upgrade to {}", to.version), Action::Upgrade { to, via: Box::new(via) }))
    }

    /// A `check` step before any upgrade compares with the node as it was after its install and `setup`.
    fn add_baselines(&mut self, after_setup: usize) {
        let mut index = 0;
        while let Some(step) = self.out.steps.get(index).cloned() {
            let compares = matches!(step.action, Action::Check(_)) && index >= after_setup;
            for &node in &step.nodes {
                let lacks_one = (compares || matches!(step.action, Action::Upgrade { .. }))
                    && !std::mem::replace(&mut self.progress[node].has_baseline, true);
                if lacks_one && compares {
                    let enrolled = self.out.steps[..index]
                        .iter()
                        .rposition(|earlier| matches!(earlier.action, Action::Enrol) && earlier.nodes.contains(&node));
                    let baseline = Step {
                        name: "take the baseline".into(),
                        nodes: vec![node],
                        timeout: None,
                        action: Action::Baseline,
                        ..step.clone()
                    };
                    self.out.steps.insert(enrolled.map_or(0, |at| at + 1).max(after_setup), baseline);
                    index += 1;
                }
            }
            index += 1;
        }
    }

    fn finish(mut self, no_steps: bool) -> Result<Lowered, Mistake> {
        let place = self.scenario.place.clone();
        if no_steps {
            return Err(place
                .mistake("`steps` is empty, so nothing would be tested")
                .help("remove it to get the default flow"));
        }
        if let Some(armed) = self.progress.iter().find_map(|progress| progress.armed.as_ref()) {
            return Err(armed
                .mistake("no upgrade of this node follows, so this fault would never happen")
                .help("add an `upgrade` step, or remove `at`"));
        }
        let releases = || {
            self.out.steps.iter().filter_map(|step| match &step.action {
                Action::Install(release) | Action::Upgrade { to: release, .. } => Some((step, release)),
                _ => None,
            })
        };
        // The id names the path, so steps that leave it untested would give a green that says too much.
        let upgraded = |to: &Release| {
            releases().any(|(step, release)| release == to && matches!(step.action, Action::Upgrade { .. }))
        };
        if let Some(unused) = self.out.path.iter().skip(1).find(|to| !upgraded(to)) {
            return Err(self
                .path_place
                .mistake(format!("no step upgrades to {}", unused.version))
                .help("add the step `upgrade: next`"));
        }
        let on_controller = |step: &Step| step.nodes.contains(&Cell::CONTROLLER);
        if !releases().any(|(step, _)| on_controller(step) && matches!(step.action, Action::Install(_))) {
            if let Some((step, _)) = releases().find(|(step, _)| on_controller(step)) {
                return Err(step
                    .place
                    .mistake("the controller has no version to be upgraded from")
                    .help("give it a `version`"));
            }
            let newest = releases().map(|(_, release)| release).max_by_key(|release| &release.version).cloned();
            self.install(newest.expect("every agent node is installed"), vec![Cell::CONTROLLER], &place)?;
            self.out.steps.rotate_right(2);
        }
        let first_enrolled = self.out.steps.iter().find(|step| matches!(step.action, Action::Enrol));
        if let Some(early) = first_enrolled.filter(|step| step.nodes != [Cell::CONTROLLER]) {
            return Err(early
                .place
                .mistake("an agent is installed before its controller")
                .help("install the controller first, in a step of its own"));
        }
        Ok(self.out)
    }
}
