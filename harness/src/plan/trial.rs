//! The axis `trial`: which trials a cell has, and the cells that an exploration derives from one of them.

use super::flow::Weave;
use super::nodes::{self, Member};
use super::variables::variables;
use super::{Action, Cell, Combination, Manner, Part, Step, Trial};
use crate::agent::RoleName;
use crate::packages::Release;
use crate::scenario::{CheckId, Pattern, Pick, Scenario, Trials, UpgradePath};
use crate::template::Template;
use crate::version::Wanted;
use crate::yaml::{Errors, InputError, Located, Node};

const AXIS: &str = "trial";

/// A trial, for one cell.
pub(super) struct Choice {
    pub(super) trial: Trial,
    pub(super) weave: Weave,
    /// The node that a fresh one is to be like, and its target.
    fresh: Option<(usize, Located<Release>)>,
}

/// An axis that the scenario reads itself is one of its own, whatever it is called.
fn is_free_axis(scenario: &Scenario) -> bool {
    scenario.axes_read.iter().any(|axis| axis == AXIS)
}

pub(super) fn take_axis(scenario: &Scenario, combination: &mut Combination) -> Option<Located<String>> {
    let value = (!is_free_axis(scenario)).then(|| combination.0.shift_remove(AXIS))??;
    Some(value.node.place.holds(value.label.clone()))
}

/// The last upgrade of a node of this role, with that node.
fn last_hop(cell: &Cell, role: RoleName) -> Option<(usize, &Release)> {
    cell.steps.iter().rev().find_map(|step| match &step.action {
        Action::Upgrade { to, manner: Manner::Upgrade, .. } => {
            Some((*step.nodes.iter().find(|node| cell.nodes[**node].role == role)?, to))
        }
        _ => None,
    })
}

/// In the default flow, a controller that has no version of its own can take the agents' path in their place.
fn has_hop(scenario: &Scenario, plain: &Cell, role: RoleName) -> bool {
    let follows_agents = |controller: usize| {
        let is_implied = |step: &Step| step.nodes == [controller] && step.place.is_same_as(&scenario.place);
        !scenario.agent.role(RoleName::Controller).own_versions
            && plain.steps.iter().find(|step| step.action.release().is_some()).is_some_and(is_implied)
    };
    last_hop(plain, role).is_some()
        || role == RoleName::Controller
            && scenario.file.steps.is_none()
            && plain.path.len() > 1
            && plain.nodes.iter().all(|node| node.os().is_linux())
            && plain.controller().is_some_and(follows_agents)
}

/// The axes that the trial's cell shows, and the trial, or else why that cell would try nothing.
pub(super) fn choose(
    scenario: &Scenario,
    combination: &Combination,
    name: &Located<String>,
    plain: &Cell,
) -> Result<(Combination, Result<Choice, String>), InputError> {
    let trial = scenario.trials.find(name).ok_or_else(|| name.place.unknown(AXIS, name, scenario.trials.names()))?;
    let (role, mut shown) = (Trials::split(name).0, combination.clone());
    match plain.axes.get("via") {
        Some(_) if last_hop(plain, role).is_none() => shown.set("via", &Node::text("shell", name.place.clone()))?,
        Some(via) => shown.set("via", &Node::text(via, name.place.clone()))?,
        None => drop(shown.0.shift_remove("via")),
    }
    if !has_hop(scenario, plain, role) {
        return Ok((shown, Err(format!("this cell upgrades no {}", <&str>::from(role)))));
    }
    if plain.has_new_system() && name.value != Trials::CLEAN {
        return Ok((shown, Err("trials do not cover a new release of the system".into())));
    }
    let variables = &variables(scenario, &plain.axes);
    let steps = |steps: &Option<Template<_>>| steps.as_ref().map_or(Ok(Vec::new()), |steps| steps.fill(variables));
    let weave = Weave {
        role,
        before: steps(&trial.before)?,
        during: steps(&trial.during)?,
        via: trial.via.as_ref().map(|via| via.fill(variables)).transpose()?,
        defer: trial.defer.clone(),
        after: steps(&trial.after)?,
    };
    let fresh = last_hop(plain, RoleName::Agent).filter(|_| trial.fresh_node);
    let fresh = fresh.map(|(node, to)| (node, name.place.holds(to.clone())));
    let trial = Trial {
        name: name.value.clone(),
        description: trial.description.clone().unwrap_or_default(),
        is_shared: trial.shared,
        has_control: !trial.no_control && weave.during.is_empty(),
        served: scenario.trials.all().filter_map(|trial| trial.serve.clone()).collect(),
    };
    Ok((shown, Ok(Choice { trial, weave, fresh })))
}

impl Choice {
    /// Gives the nodes what the trial needs of them.
    pub(super) fn prepare(
        &self,
        scenario: &Scenario,
        members: &mut Vec<Member>,
        path: Option<&UpgradePath>,
    ) -> Result<(), InputError> {
        if self.weave.role == RoleName::Controller && scenario.file.steps.is_none() && members[0].version.is_none() {
            members[0].version = path.map(|path| path.0[0].clone());
        }
        let Some((model, target)) = &self.fresh else { return Ok(()) };
        let by_path = path.filter(|_| scenario.file.steps.is_none()).and_then(|path| path.0.last().cloned());
        let by_step = || {
            let has_it =
                |name: &&String| scenario.named_source(name, &target.place).is_ok_and(|it| it == *target.source);
            let source = scenario.sources.keys().find(has_it).cloned();
            target.place.holds(Pick { wanted: Wanted::Exact(target.version.clone()), source })
        };
        nodes::add_fresh(members, *model, by_path.unwrap_or_else(by_step))
    }
}

/// One combination for each trial of each combination. `plain` lowers one. A cell that cannot run gets only its clean
/// trial, which then says why.
pub(super) fn multiply(
    scenario: &Scenario,
    only: &[Located<Pattern>],
    combinations: Vec<Combination>,
    plain: impl Fn(&Combination) -> Result<Cell, InputError>,
) -> Result<Vec<Combination>, InputError> {
    if is_free_axis(scenario) {
        return Err(scenario.place.error("this scenario has an axis `trial` of its own").help("rename it to explore"));
    }
    let picks = |pattern: &Pattern, name: &str| pattern.matches(name) || pattern.matches(Trials::split(name).1);
    let names: Vec<_> = scenario.trials.names().collect();
    let idle = only.iter().filter(|pattern| !names.iter().any(|name| picks(pattern, name)));
    let help = "`harness explore --list` shows their names";
    Errors::collect::<(), ()>(idle.map(|pattern| Err(pattern.place.error("this names no trial").help(help))))?;
    let mut all = Vec::new();
    for mut combination in combinations {
        let own = take_axis(scenario, &mut combination);
        let cell = plain(&combination)?;
        let is_wanted = |name: &&String| {
            own.as_ref().is_none_or(|own| own.value == **name)
                && (only.is_empty() || only.iter().any(|pattern| picks(pattern, name)))
        };
        for role in [RoleName::Agent, RoleName::Controller].into_iter().filter(|role| has_hop(scenario, &cell, *role)) {
            let wanted: Vec<_> = names.iter().filter(|name| Trials::split(name).0 == role).filter(is_wanted).collect();
            let clean = (!wanted.is_empty()).then(|| Trials::name_for(role, Trials::CLEAN));
            let others = wanted.into_iter().filter(|name| cell.skip.is_none() && Some(*name) != clean.as_ref());
            for name in clean.iter().chain(others) {
                combination.set(AXIS, &Node::text(name, scenario.place.clone()))?;
                all.push(combination.clone());
            }
        }
        super::expand::within_limit(all.len())?;
    }
    Ok(all)
}

/// The combination of the clean trial that this one counts on.
pub(crate) fn clean_of(scenario: &Scenario, combination: &Combination) -> Result<Combination, InputError> {
    let (mut clean, role) = (combination.clone(), Trials::split(combination.label(AXIS).unwrap_or_default()).0);
    clean.set(AXIS, &Node::text(&Trials::name_for(role, Trials::CLEAN), scenario.place.clone())).map(|()| clean)
}

/// The same trial without its hop. What fails there too is not the upgrade's fault.
pub(crate) fn control(cell: &Cell) -> Option<Cell> {
    let hop = cell.steps.iter().position(|step| step.part == Part::Hop);
    let (earlier, later) = cell.steps.split_at(hop.filter(|_| cell.trial.as_ref().is_some_and(|it| it.has_control))?);
    let circumstance = || earlier.iter().filter(|step| step.part == Part::Circumstance);
    let runs_in_circumstance =
        circumstance().next().is_some() && !circumstance().any(|step| matches!(step.action, Action::Service(_)));
    let in_place_of = |step: &Step| match (&step.action, step.part) {
        // An upgrade restarts the service, and the circumstance may be one in which no restart goes well.
        (Action::Upgrade { deferred, .. }, Part::Hop) if runs_in_circumstance && deferred.is_empty() => {
            Vec::from([Action::Baseline, Action::RestartService].map(|action| Step { action, ..step.clone() }))
        }
        (Action::Upgrade { deferred, .. }, Part::Hop) => {
            let ids = CheckId::without_installer().into_iter().filter(|id| !deferred.contains(id)).collect();
            Vec::from([Action::Baseline, Action::Check(ids)].map(|action| Step { action, ..step.clone() }))
        }
        (_, Part::Trial) => vec![step.clone()],
        _ => Vec::new(),
    };
    let steps = earlier.iter().cloned().chain(later.iter().flat_map(in_place_of)).collect();
    Some(Cell { id: format!("{}/control", cell.id), steps, is_excerpt: true, ..cell.clone() })
}

/// One cell that takes the hop once and then the steps of each of these shared trials, up to the first failure. With
/// it, for each trial, where its steps are in that cell.
pub(crate) fn combined(cells: &[&Cell]) -> (Cell, Vec<Vec<usize>>) {
    let own_start = |cell: &Cell| cell.steps.iter().rposition(|step| step.part != Part::Trial).map_or(0, |at| at + 1);
    let common = own_start(cells[0]);
    let (mut steps, mut positions) = (cells[0].steps[..common].to_vec(), Vec::new());
    for cell in cells {
        let first = steps.len();
        steps.extend(cell.steps[own_start(cell)..].iter().map(|step| Step { is_gate: true, ..step.clone() }));
        positions.push((0..common).chain(first..steps.len()).collect());
    }
    (Cell { id: format!("{}+{}", cells[0].id, cells.len() - 1), steps, ..cells[0].clone() }, positions)
}
