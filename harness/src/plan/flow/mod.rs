//! The steps of a cell: the default flow or the written one, with `setup` and `verify` woven in.

mod apply;
mod install;
mod order;
mod packages;
mod software;
mod trial;
mod upgrade;

use std::sync::Arc;

use super::nodes::Member;
use super::{Action, Probe, Releases, Step, Want, actions};
use crate::agent::{Call, RoleName, Via};
use crate::packages::{Release, Source};
use crate::platform::Platform;
use crate::scenario::{self, CheckId, Phase, Pick, Scenario, UpgradePath};
use crate::yaml::Errors;
use crate::yaml::{InputError, Located, Place};

pub(super) use trial::Weave;

type Written = Located<scenario::Step>;

const MAX_STEPS: usize = 10_000;
/// Stands for every node but the helpers, unless one has this name.
const ALL: &str = "all";

#[derive(Default)]
pub(super) struct Lowered {
    pub(super) steps: Vec<Step>,
    pub(super) path: Vec<Release>,
    pub(super) wants: Vec<Want>,
    pub(super) warnings: Vec<InputError>,
    /// Set when a hop turns out to go nowhere, as `3006.29 -> 3006.x` can, or has no way on its system.
    pub(super) pointless: Option<String>,
    /// Some version comes from the cell's own source.
    pub(super) uses_own_source: bool,
}

/// What the steps so far have done to a node.
#[derive(Default, Clone)]
struct Progress {
    installed: Option<Release>,
    /// What it had before its last upgrade.
    previous: Option<Release>,
    /// The via of that upgrade, with the node that it ran on.
    via: Option<(Via, Option<usize>)>,
    has_new_system: bool,
    hops_taken: usize,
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
    /// The release of the system that the path's last hop also takes the agents to.
    next_platform: Option<Located<Platform>>,
    progress: Vec<Progress>,
    out: Lowered,
    /// Each upgrade so far, from and to.
    hops: Vec<(Release, Release)>,
    has_verified: bool,
    /// The nodes of a step that names none, where these are not all the agents.
    usual_nodes: Option<Vec<usize>>,
    /// Mistakes in steps that no later step depends on.
    errors: Errors,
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
            next_platform: None,
            progress,
            out: Lowered::default(),
            hops: Vec::new(),
            has_verified: false,
            usual_nodes: None,
            errors: Errors::default(),
        }
    }

    /// With a `next` platform, the last version is looked up there. A path of one version is then looked up on both.
    pub(super) fn follow(
        &mut self,
        path: Option<UpgradePath>,
        next: Option<&Located<String>>,
    ) -> Result<(), InputError> {
        let (mut picks, agent) = (path.map(|path| path.0).unwrap_or_default(), self.agents()[0]);
        let own = &self.members[agent].plan.platform;
        self.next_platform = next
            .map(|name| Ok::<_, InputError>(name.place.holds(self.scenario.platforms.successor(own, name)?)))
            .transpose()?;
        if let Some(next) = next.filter(|_| self.scenario.agent.agent.installs_itself()) {
            return Err(next
                .place
                .error("a new release of the system cannot be tested under an agent that installs itself"));
        }
        if next.is_some() && picks.len() == 1 {
            picks.push(picks[0].clone());
        }
        for (number, pick) in picks.iter().enumerate() {
            let platform = self.next_platform.clone().filter(|_| number + 1 == picks.len());
            let release = self.resolve_on(platform.as_deref().unwrap_or(own), pick, agent)?;
            self.out.path.push(release);
            self.path_place = pick.place.clone();
        }
        Ok(())
    }

    pub(super) fn lower(
        mut self,
        written: Option<Vec<Written>>,
        setup: &[Written],
        tree: Option<&Located<scenario::Apply>>,
        verify: &[Written],
        trial: Option<&Weave>,
    ) -> Result<Lowered, InputError> {
        let place = self.path_place.clone();
        let steps = written.as_deref().unwrap_or_default();
        if written.is_some() && steps.is_empty() {
            let mistake = self.scenario.place.error("`steps` is empty, so nothing would be tested");
            return Err(mistake.help("remove it to get the default flow"));
        }
        install::install_unasked(&mut self, steps)?;
        // `setup` follows the installs that the scenario starts with.
        let leading = match self.agents().iter().any(|node| self.progress[*node].installed.is_some()) {
            true => 0,
            false => steps.iter().position(|step| step.install_of_agent().is_some()).unwrap_or(0),
        };
        let leading = leading + steps[leading..].iter().take_while(|step| step.install_of_agent().is_some()).count();
        for step in steps[..leading].iter().chain(setup) {
            self.add(step, verify)?;
        }
        tree.into_iter().try_for_each(|tree| apply::tree_under_test(&mut self, tree))?;
        let after_setup = self.out.steps.len();
        if let Some(trial) = trial {
            let tried = self.agents().into_iter().filter(|node| !self.members[*node].is_fresh);
            self.usual_nodes = Some(tried.collect());
            trial::weave(&mut self, written.as_ref().map(|_| &steps[leading..]), trial, verify)?;
            order::add_baselines(&mut self, after_setup);
            return self.finish();
        }
        for step in &steps[leading..] {
            self.add(step, verify)?;
        }
        if written.is_none() && self.out.path.len() > 1 {
            for _ in 1..self.out.path.len() {
                let agents = self.agents();
                upgrade::upgrade(&mut self, &agents, &scenario::Upgrade::default(), &place)?;
                self.verify(verify)?;
            }
        } else if written.is_none() {
            let nodes = self.agents();
            self.push(("check the install".into(), Action::Check(CheckId::all().collect())), nodes, &place);
            self.verify(verify)?;
        }
        // Where there is no hop for it to follow, it follows the last step.
        if !self.has_verified {
            self.verify(verify)?;
        }
        if written.is_some() {
            order::add_baselines(&mut self, after_setup);
        }
        std::mem::take(&mut self.errors).finish()?;
        self.refuse_untested_path()?;
        self.finish()
    }

    fn verify(&mut self, steps: &[Written]) -> Result<(), InputError> {
        self.has_verified = true;
        if self.out.steps.len() + steps.len() > MAX_STEPS {
            return Err(self.path_place.error(format!("this cell has more than the limit of {MAX_STEPS} steps")));
        }
        steps.iter().try_for_each(|step| self.add(step, &[]))
    }

    fn controller(&self) -> Option<usize> {
        self.members.iter().position(|member| member.plan.role == RoleName::Controller)
    }

    fn is_controller(&self, node: usize) -> bool {
        self.members[node].plan.role == RoleName::Controller
    }

    fn controllers(&self) -> Vec<usize> {
        (0..self.members.len()).filter(|node| self.is_controller(*node)).collect()
    }

    /// The controller, if its versions cannot be compared with the agents'.
    fn controller_apart(&self) -> Option<usize> {
        self.controller().filter(|_| self.scenario.agent.role(RoleName::Controller).own_versions)
    }

    fn agents(&self) -> Vec<usize> {
        (0..self.members.len()).filter(|node| self.members[*node].plan.role == RoleName::Agent).collect()
    }

    /// The controller and the agents.
    fn managed(&self) -> Vec<usize> {
        (0..self.members.len()).filter(|node| self.members[*node].plan.role != RoleName::Helper).collect()
    }

    /// Each machine once: one with both roles goes by its controller.
    fn machines(&self, nodes: &[usize]) -> Vec<usize> {
        let mut machines: Vec<_> = nodes.iter().map(|&node| self.members[node].plan.machine(node)).collect();
        machines.dedup();
        machines
    }

    /// The agents among `nodes`, for an action that only an agent can take.
    fn only_agents(&self, nodes: &[usize], refusal: impl FnOnce() -> InputError) -> Result<Vec<usize>, InputError> {
        let agents: Vec<_> =
            nodes.iter().copied().filter(|node| self.members[*node].plan.role == RoleName::Agent).collect();
        if agents.len() < self.machines(nodes).len() { Err(refusal()) } else { Ok(agents) }
    }

    /// Looks the version up among the packages for `node`'s platform.
    fn resolve(&mut self, pick: &Located<Pick>, node: usize) -> Result<Release, InputError> {
        self.resolve_on(&self.members[node].plan.platform, pick, node)
    }

    fn resolve_on(&mut self, platform: &Platform, pick: &Located<Pick>, node: usize) -> Result<Release, InputError> {
        let source = self.scenario.source_of(pick, &pick.place, &self.source)?;
        if self.scenario.agent.agent.installs_itself() && !matches!(*source, Source::Folder { .. } | Source::Recipe(_))
        {
            let mistake = pick.place.error(format!("an agent that installs itself cannot come from {source}"));
            return Err(mistake.help("use `packages: {dir: FOLDER}` or `{recipe: FOLDER}`"));
        }
        self.out.uses_own_source |= pick.source.is_none();
        let listing = self.members[node].plan.listing_on(platform, &source);
        Ok(Release {
            version: self.releases.resolve(self.scenario, listing, &pick.wanted, &pick.place, &mut self.out.wants)?,
            source,
        })
    }

    fn push(&mut self, (name, action): (String, Action), nodes: Vec<usize>, place: &Place) -> &mut Step {
        self.out.steps.push(Step::new(name, action, nodes, place));
        self.out.steps.last_mut().expect("a step was just added")
    }

    fn targets(&self, step: &Written) -> Result<Vec<usize>, InputError> {
        let mut nodes = Vec::new();
        for name in &step.node {
            let is_named =
                |node: &usize| [&self.members[*node].plan.name, &self.members[*node].family].contains(&&name.value);
            let named: Vec<usize> = (0..self.members.len()).filter(is_named).collect();
            match named.is_empty() {
                false => nodes.extend(named),
                true if name.value == ALL => nodes.extend(self.managed()),
                true => {
                    let names = self.members.iter().map(|member| member.plan.name.as_str());
                    return Err(name.place.unknown(
                        "node",
                        name,
                        names.chain([ALL]).collect::<indexmap::IndexSet<_>>(),
                    ));
                }
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        Ok(if nodes.is_empty() { self.usual_nodes.clone().unwrap_or_else(|| self.agents()) } else { nodes })
    }

    /// Goes on after a mistake, unless the step changes which version a node has.
    fn add(&mut self, step: &Written, verify: &[Written]) -> Result<(), InputError> {
        let Err(error) = self.add_step(step, verify) else { return Ok(()) };
        self.errors.add(error);
        if step.install.is_some() || step.upgrade.is_some() || step.packages.is_some() {
            std::mem::take(&mut self.errors).finish()
        } else {
            Ok(())
        }
    }

    fn add_step(&mut self, step: &Written, verify: &[Written]) -> Result<(), InputError> {
        let (nodes, place, first) = (self.targets(step)?, &step.place, self.out.steps.len());
        if let Some(action) = actions::plain_action(step, &self.scenario.agent)? {
            let nodes = self.admit(&action.1, &nodes, place)?;
            self.push(action, nodes, place);
        } else if let Some(install) = &step.install {
            match &install.package {
                Some(package) => software::install_software(self, package, install, &nodes, place)?,
                None => install::install_by_step(self, install, &nodes, place)?,
            }
        } else if let Some(upgrade) = &step.upgrade {
            upgrade::upgrade(self, &nodes, upgrade, place)?;
        } else if let Some(apply) = &step.apply {
            apply::apply(self, apply, &nodes, place)?;
        } else if let Some(change) = step.packages {
            packages::change(self, change, &nodes, place)?;
        } else if let Some(other) = &step.compare {
            self.compare(other, &nodes, step)?;
        }

        let (mut expect, mut name) = (step.expect.as_ref().map(|expect| Box::new(expect.value.clone())), String::new());
        let mut has_result = false;
        for added in &mut self.out.steps[first..] {
            (added.timeout, added.is_cached) = (step.timeout, step.cache);
            // The written name and expectation belong to the step's own action, not to what prepares it.
            if !added.action.only_prepares() && (step.upgrade.is_none() || added.action.release().is_some()) {
                added.name = step.name.clone().unwrap_or(added.name.clone());
                name.clone_from(&added.name);
                has_result =
                    matches!(added.action, Action::Probe(_) | Action::Wait(_) | Action::Apply(_) | Action::OnHost(_));
                added.expect = expect.clone().filter(|_| has_result);
            }
        }
        if let Some(expect) = expect.take().filter(|_| !has_result) {
            let nodes = self.machines(&nodes);
            self.push((name, Action::Probe(Probe::Look)), nodes, place).expect = Some(expect);
        }
        if step.upgrade.is_some() {
            self.verify(verify)?;
        }
        Ok(())
    }

    fn compare(&mut self, name: &Located<String>, nodes: &[usize], step: &Written) -> Result<(), InputError> {
        let names = || self.members.iter().map(|member| member.plan.name.as_str());
        let other =
            names().position(|known| known == name.value).ok_or_else(|| name.place.unknown("node", name, names()))?;
        self.require_installed(other, &step.place)?;
        let mut nodes = self.admit(&Action::Compare(other), nodes, &step.place)?;
        nodes.retain(|node| *node != other);
        if nodes.is_empty() {
            return Err(name.place.error("this node would be compared with itself").help("add `node: NAME`"));
        }
        self.push((format!("compare with {}", name.value), Action::Compare(other)), nodes, &step.place);
        Ok(())
    }

    /// The nodes that carry out the action. Refuses one that they cannot take at this point.
    fn admit(&mut self, action: &Action, nodes: &[usize], place: &Place) -> Result<Vec<usize>, InputError> {
        if let Action::Fault(fault) = action {
            let installs_itself = self.scenario.agent.agent.installs_itself();
            if installs_itself && fault.needs_packages() {
                return Err(place
                    .error("this agent installs itself, without a package manager")
                    .help("try `at: download`"));
            }
            if !installs_itself && fault.at == Some(Phase::Download) {
                return Err(place.error("packages are on the node before the upgrade, so nothing is downloaded"));
            }
        }
        let nodes = match action {
            Action::Probe(Probe::Remote(call)) | Action::Wait(Probe::Remote(call)) => {
                self.callees(call, nodes, place)?
            }
            Action::Fault(fault) if fault.effect.is_on_controller() => {
                let agent = &self.scenario.agent;
                if agent.channel.as_ref().is_none_or(|channel| channel.refuse.is_none()) {
                    return Err(place.error(format!("the definition of {} has no way to refuse a file", agent.name)));
                }
                vec![self.require_controller("this fault", "remove it", place)?]
            }
            Action::Check(_) => nodes.to_vec(),
            _ => self.machines(nodes),
        };
        for &node in &nodes {
            if action.needs_enrolment() {
                self.require_installed(node, place)?;
            }
            if matches!(action, Action::Fault(fault) if fault.at.is_some()) {
                self.progress[node].armed = Some(place.clone());
            }
        }
        Ok(nodes)
    }

    /// A machine with both roles is called as an agent. A call with a `target` is made by a controller, once.
    fn callees(&self, call: &Call, nodes: &[usize], place: &Place) -> Result<Vec<usize>, InputError> {
        let first = self.require_controller("a remote call", "use `run`", place)?;
        nodes.iter().try_for_each(|node| self.refuse_helper(*node, place))?;
        let mut nodes = nodes.to_vec();
        if call.target.is_some() {
            nodes.retain(|node| self.is_controller(*node));
            nodes.extend(nodes.is_empty().then_some(first));
        } else {
            nodes.retain(|node| !self.is_controller(*node) || self.members[*node].plan.twin.is_none());
        }
        let can_call_itself = self.scenario.agent.channel.as_ref().is_some_and(|channel| channel.on_controller);
        if !can_call_itself && nodes.iter().any(|node| self.is_controller(*node)) {
            let mistake = place
                .error(format!("the controller of {} takes no remote calls and no `target`", self.scenario.agent.name));
            return Err(mistake.help("use `run`, or name an agent node"));
        }
        Ok(nodes)
    }

    fn require_controller(&self, what: &str, instead: &str, place: &Place) -> Result<usize, InputError> {
        self.controller()
            .ok_or_else(|| place.error(format!("{what} needs a controller, and this cell has none")).help(instead))
    }

    /// A controller that nothing installs gets its version at the end, from what the agents have.
    fn require_installed(&self, node: usize, place: &Place) -> Result<(), InputError> {
        if self.is_controller(node) || self.progress[node].installed.is_some() {
            return Ok(());
        }
        self.refuse_helper(node, place)?;
        Err(place
            .error(format!("`{}` has no agent yet", self.members[node].plan.name))
            .help("put an `install` step before this one"))
    }

    fn refuse_helper(&self, node: usize, place: &Place) -> Result<(), InputError> {
        match &self.members[node].plan {
            plan if plan.role == RoleName::Helper => {
                Err(place.error(format!("`{}` is a helper, and has no agent", plan.name)))
            }
            _ => Ok(()),
        }
    }

    /// The id names the path, so steps that leave it untested would give a green that says too much.
    fn refuse_untested_path(&self) -> Result<(), InputError> {
        if let Some(next) = self.next_platform.as_ref().filter(|_| !self.progress.iter().any(|it| it.has_new_system)) {
            let mistake = next.place.error(format!("no step upgrades to {}", next.name));
            return Err(mistake.help("it comes with the last hop of `path`, as `upgrade: next` takes it"));
        }
        let upgraded = |hop: &Release| {
            self.out.steps.iter().any(|step| matches!(&step.action, Action::Upgrade { to, .. } if to == hop))
        };
        if let Some(unused) = self.out.path.iter().skip(1).find(|to| !upgraded(to)) {
            return Err(self
                .path_place
                .error(format!("no step upgrades to {}", unused.version))
                .help("add the step `upgrade: next`"));
        }
        let is_installed = |first: &&Release| {
            self.out
                .steps
                .iter()
                .any(|step| matches!(&step.action, Action::Install { release, .. } if release == *first))
        };
        let untaken =
            self.out.path.windows(2).find(|hop| !self.hops.iter().any(|(from, to)| [from, to] == [&hop[0], &hop[1]]));
        let lie = untaken.map(|hop| format!("no node would go from {} to {}", hop[0].version, hop[1].version)).or(self
            .out
            .path
            .first()
            .filter(|first| !is_installed(first))
            .map(|first| format!("no node would get {}", first.version)));
        if let Some(lie) = lie {
            return Err(self
                .path_place
                .error(lie)
                .help("the nodes or steps name other versions; remove those, or the path"));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Lowered, InputError> {
        std::mem::take(&mut self.errors).finish()?;
        if let Some(armed) = self.progress.iter().find_map(|progress| progress.armed.as_ref()) {
            return Err(armed
                .error("no upgrade of this node follows, so this fault would never happen")
                .help("add an `upgrade` step, or remove `at`"));
        }
        packages::refuse_unjudged_deferrals(&self.out.steps)?;
        order::add_first_runs(&mut self.out.steps)?;
        apply::confirm_controller(&mut self);
        install::install_controller_unasked(&mut self)?;
        upgrade::warn_of_agents_ahead(&mut self);
        order::add_enrolments(&mut self)?;
        Ok(self.out)
    }
}
