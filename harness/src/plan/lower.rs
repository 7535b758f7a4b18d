//! One combination to a cell.

use std::sync::Arc;

use indexmap::IndexMap;

use super::steps::Flow;
use super::{Cell, Combination, Releases, nodes};
use crate::agent::{Definition, Timeouts};
use crate::packages::Source;
use crate::scenario::{Checks, Controller, Scenario, SourceSpec, TimeoutOverrides, UpgradePath};
use crate::template::{Template, Variables};
use crate::yaml::{Decode, Mistake, Node};

pub(super) fn variables(scenario: &Scenario, axes: &IndexMap<String, String>) -> Variables {
    let later = scenario.secrets.add_to(Variables::deferring(&["upgrade.", "node."]));
    axes.iter().fold(later, |all, (axis, label)| all.with(format!("matrix.{axis}"), label.as_str()))
}

/// `axis` is the cell's value of the axis `packages`.
pub(super) fn cell_source(
    scenario: &Scenario,
    axis: Option<&Node>,
    variables: &Variables,
) -> Result<Arc<Source>, Mistake> {
    let source = match axis.or(scenario.file.packages.as_ref().map(|packages| &packages.0)) {
        Some(node) => scenario.source(&variables.fill(node)?.decode::<SourceSpec>()?, &node.place),
        None => scenario.named_source("official", &scenario.place),
    };
    source.map(Arc::new)
}

fn filled<T: Decode>(template: &Option<Template<T>>, variables: &Variables) -> Result<Option<T>, Mistake> {
    template.as_ref().map(|template| template.fill(variables)).transpose()
}

pub(super) fn lower(scenario: &Scenario, combination: &Combination, releases: &Releases) -> Result<Cell, Mistake> {
    let (file, axes) = (&scenario.file, combination.labels());
    let variables = &variables(scenario, &axes);
    let axis = |name: &str| combination.0.get(name).map(|value| &value.node);

    let mut controller = filled(&file.controller, variables)?.unwrap_or_default();
    if let Some(Controller { version, platform, config }) =
        filled(&axis("controller").cloned().map(Template::new), variables)?
    {
        (controller.version, controller.platform) = (version.or(controller.version), platform.or(controller.platform));
        controller.config.extend(config);
    }
    let written = filled(&file.nodes, variables)?.unwrap_or_default();
    let members = nodes::members(scenario, written, controller, axis("platform").map(Node::decode).transpose()?)?;

    let source = cell_source(scenario, axis("packages"), variables)?;
    let via = filled(&axis("via").cloned().map(Template::new), variables)?;
    let mut flow = Flow::new(scenario, &members, source, releases, via);
    flow.follow(axis("path").map(Node::decode::<UpgradePath>).transpose()?)?;
    let (setup, verify) =
        (filled(&file.setup, variables)?.unwrap_or_default(), filled(&file.verify, variables)?.unwrap_or_default());
    let lowered = flow.lower(filled(&file.steps, variables)?, &setup, &verify)?;

    let checks: Checks = filled(&file.checks, variables)?.unwrap_or_default();
    validate_loader_options(&scenario.agent, &checks)?;
    let TimeoutOverrides { upgrade, answer, settle } = filled(&file.timeouts, variables)?.unwrap_or_default();
    let usual = scenario.agent.timeouts;

    let no_platform = members.iter().find_map(|member| {
        let format = member.plan.platform.format;
        let no_names = || format!("the definition of {} names no {format} packages", scenario.agent.name);
        member.plan.platform.manager().err().or(scenario
            .agent
            .role(member.plan.role)
            .packages
            .of(format)
            .is_empty()
            .then(no_names))
    });
    Ok(Cell {
        id: combination.id(scenario),
        axes,
        path: lowered.path,
        agent: scenario.agent.clone(),
        nodes: members.into_iter().map(|member| member.plan).collect(),
        steps: lowered.steps,
        checks,
        known: file.known_failures.clone(),
        timeouts: Timeouts {
            upgrade: upgrade.unwrap_or(usual.upgrade),
            answer: answer.unwrap_or(usual.answer),
            settle: settle.unwrap_or(usual.settle),
        },
        skip: no_platform.or(lowered.pointless),
        wants: lowered.wants,
    })
}

fn validate_loader_options(agent: &Definition, checks: &Checks) -> Result<(), Mistake> {
    for pattern in checks.loader.require.iter().chain(&checks.loader.allow) {
        let loader = agent
            .loader
            .as_ref()
            .ok_or_else(|| pattern.place.mistake(format!("the definition of {} has no loader", agent.name)))?;
        if let Some(kind) = pattern.kind.as_ref().filter(|kind| !loader.lists.contains_key(*kind)) {
            return Err(pattern.place.unknown("kind", kind, loader.lists.keys()));
        }
    }
    Ok(())
}
