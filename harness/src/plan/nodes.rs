//! The nodes of a cell, from `nodes`, `controller` and the matrix's platform.

use indexmap::IndexMap;

use super::NodePlan;
use crate::agent::RoleName;
use crate::platform::Platform;
use crate::scenario::{Controller, NodeSpec, Pick, Scenario};
use crate::yaml::{Located, Mistake};

/// What a group's subnet has room for.
const MAX_NODES: usize = 60;

pub(super) struct Member {
    pub(super) plan: NodePlan,
    /// The name under `nodes`, which a step may use for all of a `count`.
    pub(super) family: String,
    pub(super) version: Option<Located<Pick>>,
}

/// The controller comes first. One of each role is added where the scenario names none.
pub(super) fn members(
    scenario: &Scenario,
    mut written: IndexMap<String, Located<NodeSpec>>,
    controller: Controller,
    cell_platform: Option<Located<String>>,
) -> Result<Vec<Member>, Mistake> {
    let role_of = |spec: &NodeSpec| spec.role.unwrap_or(RoleName::Agent);
    for role in [RoleName::Agent, RoleName::Controller] {
        let name = &scenario.agent.role(role).node;
        if written.values().all(|spec| role_of(spec) != role) {
            let added = scenario.place.holds(NodeSpec { role: Some(role), ..NodeSpec::default() });
            if let Some(taken) = written.insert(name.clone(), added) {
                return Err(taken
                    .place
                    .mistake(format!("`{name}` is the usual name for the other role"))
                    .help("give it a `role`, or another name"));
            }
        }
    }

    let mut members: Vec<Member> = Vec::new();
    let (controllers, agents): (Vec<_>, Vec<_>) =
        written.into_iter().partition(|(_, spec)| role_of(spec) == RoleName::Controller);
    for (family, spec) in agents {
        let name = spec.platform.as_ref().or(cell_platform.as_ref());
        let name = name.ok_or_else(|| {
            spec.place
                .mistake(format!("the node `{family}` has no platform"))
                .help("add `matrix: {platform: debian-12}`")
        })?;
        add(&mut members, &family, &spec, scenario.platforms.find(name)?)?;
    }
    for (family, mut spec) in controllers {
        if members[0].plan.role == RoleName::Controller || spec.count.is_some() {
            return Err(spec.place.mistake("a cell has one controller"));
        }
        spec.value.version = controller.version.clone().or(spec.value.version);
        spec.value.config.extend(controller.config.clone());
        let platform = match controller.platform.as_ref().or(spec.platform.as_ref()) {
            Some(name) => scenario.platforms.find(name)?,
            None => Some(members[0].plan.platform.clone())
                .filter(|platform| platform.manager().is_ok())
                .unwrap_or_else(Platform::default_linux),
        };
        add(&mut members, &family, &spec, platform)?;
        members.rotate_right(1);
    }
    Ok(members)
}

fn add(members: &mut Vec<Member>, family: &str, spec: &Located<NodeSpec>, platform: Platform) -> Result<(), Mistake> {
    let is_host_name = family.len() <= 50
        && family.starts_with(|c: char| c.is_ascii_alphanumeric())
        && family.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if !is_host_name {
        return Err(spec
            .place
            .mistake(format!("`{family}` cannot be a host name"))
            .help("use at most 50 letters, digits and dashes; `id` takes any text"));
    }
    if spec.count == Some(0) || members.len() + spec.count.unwrap_or(1) as usize > MAX_NODES {
        return Err(spec.place.mistake(format!("`count` is at least 1, and a cell has at most {MAX_NODES} nodes")));
    }
    let suffixes =
        spec.count.map_or(vec![String::new()], |count| (1..=count).map(|number| format!("-{number}")).collect());
    for suffix in suffixes {
        let (name, id) = (format!("{family}{suffix}"), format!("{}{suffix}", spec.id.as_deref().unwrap_or(family)));
        if members.iter().any(|other| other.plan.name == name || other.plan.id == id) {
            return Err(spec.place.mistake(format!("two nodes have the name `{name}` or the id `{id}`")));
        }
        let plan = NodePlan {
            name,
            id,
            role: spec.role.unwrap_or(RoleName::Agent),
            platform: platform.clone(),
            config: spec.config.clone(),
        };
        members.push(Member { plan, family: family.into(), version: spec.version.clone() });
    }
    Ok(())
}
