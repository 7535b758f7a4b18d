//! One combination to a cell.

use super::effect;
use super::flow::Flow;
use super::nodes::Member;
use super::trial::{self, Choice};
use super::variables::{cell_source, variables};
use super::{Cell, Combination, Part, Releases, Skip, Trial, equipment, known, nodes, placement, stages, systems};
use crate::agent::RoleName;
use crate::agent::{Definition, Timeouts};
use crate::packages::Wheels;
use crate::platform::linux;
use crate::scenario::{
    Checks, Controller, Network, PlatformPath, Scenario, Serve, TimeoutOverrides, UpgradePath, Wheel,
};
use crate::template::{Template, Variables};
use crate::yaml::{Decode, InputError, Node};

fn filled<T: Decode>(template: &Option<Template<T>>, variables: &Variables) -> Result<Option<T>, InputError> {
    template.as_ref().map(|template| template.fill(variables)).transpose()
}

pub(super) fn lower(scenario: &Scenario, combination: &Combination, releases: &Releases) -> Result<Cell, InputError> {
    let mut without_trial = combination.clone();
    let Some(name) = trial::take_axis(scenario, &mut without_trial) else {
        return lower_with(scenario, combination, releases, None);
    };
    // The cell without the trial shows the scenario's own mistakes, and which nodes it upgrades.
    let plain = lower_with(scenario, &without_trial, releases, None)?;
    let (shown, choice) = trial::choose(scenario, combination, &name, &plain)?;
    let cell = match choice {
        Ok(choice) => lower_with(scenario, &without_trial, releases, Some(choice))?,
        Err(reason) => Cell { skip: Some(Skip { reason, is_pointless: true }), ..plain },
    };
    Ok(Cell { id: shown.id(scenario), axes: shown.labels(), ..cell })
}

fn lower_with(
    scenario: &Scenario,
    combination: &Combination,
    releases: &Releases,
    trial: Option<Choice>,
) -> Result<Cell, InputError> {
    let (file, axes) = (&scenario.file, combination.labels());
    let variables = &variables(scenario, &axes);
    let axis = |name: &str| combination.0.get(name).map(|value| &value.node);

    let controller = controller(scenario, axis("controller"), variables)?;
    let has_controller = controller.is_some();
    let written = filled(&file.nodes, variables)?.unwrap_or_default();
    let has_ssh = file.ssh.unwrap_or_else(|| written.values().any(|spec| spec.has(RoleName::Helper)));
    let platforms = axis("platform").map(Node::decode::<PlatformPath>).transpose()?;
    let mut members = nodes::members(scenario, written, controller, platforms.as_ref().map(|it| it.first.clone()))?;
    super::topology::connect(scenario, &mut members)?;
    let path = axis("path").map(Node::decode::<UpgradePath>).transpose()?;
    trial.iter().try_for_each(|trial| trial.prepare(scenario, &mut members, path.as_ref()))?;
    let backend = axis("backend").map(Node::decode).transpose()?.or(filled(&file.backend, variables)?);
    placement::place(scenario, &mut members, backend.unwrap_or_default(), filled(&file.reset, variables)?.as_ref());
    let takes = |member: &Member, usual| {
        member.plan.backend == usual || member.backend.is_none() && member.plan.role == RoleName::Agent
    };
    if let Some((usual, written)) = backend.zip(axis("backend").or(file.backend.as_ref().map(|key| &key.0)))
        && !members.iter().any(|member| takes(member, usual))
    {
        return Err(written
            .place
            .error(format!("no node of this cell would run on {usual}"))
            .help("each has a `backend` of its own; remove those, or this one"));
    }

    let source = cell_source(scenario, axis("packages"), variables)?;
    let via = filled(&axis("via").cloned().map(Template::new), variables)?;
    let mut flow = Flow::new(scenario, &members, source, releases, via);
    flow.follow(path, platforms.and_then(|it| it.next).as_ref())?;
    let (setup, verify) =
        (filled(&file.setup, variables)?.unwrap_or_default(), filled(&file.verify, variables)?.unwrap_or_default());
    let (steps, tree) = (filled(&file.steps, variables)?, filled(&file.tree, variables)?);
    let lowered = flow.lower(steps, &setup, tree.as_ref(), &verify, trial.as_ref().map(|trial| &trial.weave))?;

    if let Some(packages) = axis("packages")
        .filter(|_| !lowered.uses_own_source && !scenario.axes_read.iter().any(|axis| axis == "packages"))
    {
        return Err(packages
            .place
            .error("no version of this cell would come from this source")
            .help("each names its own with `@`; remove those, or the axis"));
    }
    let checks = filled(&file.checks, variables)?.unwrap_or_default().over(&scenario.usual_checks);
    validate_loader_options(&scenario.agent, &checks, has_controller)?;
    let (network, serve) =
        (filled(&file.network, variables)?.unwrap_or_default(), filled(&file.serve, variables)?.unwrap_or_default());
    if let Some(port) = members.iter().flat_map(|member| &member.plan.ports).find(|_| network == Network::Sealed) {
        return Err(port.place.error("the host cannot reach a sealed node").help("add `network: open`"));
    }
    let TimeoutOverrides { upgrade, answer, settle, rest, soak } =
        filled(&file.timeouts, variables)?.unwrap_or_default();
    let usual = scenario.agent.timeouts;

    // Its first run comes before the hop, which the trials on one node have in common.
    let compares_in_trial = lowered.steps.iter().any(|step| step.part == Part::Trial && step.recall.is_some());
    let (known, ends) = known::in_force(scenario);
    let ssh = has_ssh.then(|| equipment::inventory(&members));
    let cell = Cell {
        id: String::new(),
        place: axis("path")
            .map(|node| &node.place)
            .filter(|place| place.is_in_file_of(&scenario.place))
            .unwrap_or(&scenario.place)
            .clone(),
        axes,
        path: lowered.path,
        agent: scenario.agent.clone(),
        nodes: members.into_iter().map(|member| member.plan).collect(),
        steps: lowered.steps,
        network,
        wheels: wheels(&serve),
        packages: serve.packages,
        checks,
        known,
        timeouts: Timeouts {
            upgrade: upgrade.unwrap_or(usual.upgrade),
            answer: answer.unwrap_or(usual.answer),
            settle: settle.unwrap_or(usual.settle),
            rest: rest.unwrap_or(usual.rest),
            soak: soak.unwrap_or(usual.soak),
        },
        slowdown: 1,
        is_excerpt: false,
        is_faithful: false,
        trial: trial.map(|choice| Trial { is_shared: choice.trial.is_shared && !compares_in_trial, ..choice.trial }),
        skip: None,
        warnings: [lowered.warnings, ends].concat(),
        wants: lowered.wants,
    };
    let cell = equipment::with_steps(cell, ssh);
    let obstacle =
        systems::obstacle(&cell).or(placement::obstacle(scenario, &cell).filter(|_| !scenario.is_for_other_hosts));
    let is_pointless = lowered.pointless.is_some() && systems::obstacle(&cell).is_none();
    let skip = obstacle.or(lowered.pointless).map(|reason| Skip { reason, is_pointless });
    effect::refuse_in_cell(combination, &cell)?;
    let shown = effect::as_it_runs(scenario, combination, &cell)?;
    let is_faithful = scenario.is_faithful || stages::could_notice_shortcuts(&cell);
    Ok(stages::with_restarts(Cell { id: shown.id(scenario), axes: shown.labels(), skip, is_faithful, ..cell }))
}

/// The key `controller` with the axis of that name on top. `None` for a cell that has none.
fn controller(
    scenario: &Scenario,
    axis: Option<&Node>,
    variables: &Variables,
) -> Result<Option<Controller>, InputError> {
    let mut controller = scenario.agent.controller.as_ref().map(|_| Controller::default());
    for node in scenario.file.controller.iter().map(|key| &key.0).chain(axis) {
        let node = variables.fill(node)?;
        if node.scalar().is_some_and(|text| text.eq_ignore_ascii_case("none")) {
            controller = None;
            continue;
        }
        if scenario.agent.controller.is_none() {
            return Err(node.place.error(format!("{} has no controller", scenario.agent.name)));
        }
        let (Controller { version, platform, backend, config }, mut below) =
            (node.decode()?, controller.unwrap_or_default());
        below.config.values.extend(config.usable(scenario.agent.role(RoleName::Controller).reserved_keys()));
        controller = Some(Controller {
            version: version.or(below.version),
            platform: platform.or(below.platform),
            backend: backend.or(below.backend),
            ..below
        });
    }
    Ok(controller)
}

fn wheels(serve: &Serve) -> Wheels {
    let mut wheels =
        Wheels { pythons: serve.python.iter().map(|version| version.0.clone()).collect(), ..Wheels::default() };
    for entry in &serve.wheels {
        match entry {
            Wheel::File(file) => wheels.files.extend(file.uploads(&format!("{}/", linux::WHEELS), Some(0o644))),
            Wheel::Requirement(text) => wheels.requirements.push(text.clone()),
        }
    }
    wheels
}

fn validate_loader_options(agent: &Definition, checks: &Checks, has_controller: bool) -> Result<(), InputError> {
    for pattern in checks.loader.require.iter().chain(&checks.loader.allow) {
        let loader = agent
            .loader
            .as_ref()
            .ok_or_else(|| pattern.place.error(format!("the definition of {} has no loader", agent.name)))?;
        if loader.needs_channel() && !has_controller {
            return Err(pattern.place.error("the loader is asked through the controller, and this cell has none"));
        }
        if let Some(kind) = pattern.kind.as_ref().filter(|kind| !loader.lists.contains_key(*kind)) {
            return Err(pattern.place.unknown("kind", kind, loader.lists.keys()));
        }
    }
    Ok(())
}
