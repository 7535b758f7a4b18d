//! The nodes of a cell, from `nodes`, `controller` and the matrix's platform.

use indexmap::IndexMap;

use super::NodePlan;
use crate::agent::{RELEASE_SERVER, RoleName};
use crate::backend::Kind;
use crate::platform::Platform;
use crate::scenario::{Controller, NodeSpec, Pick, Scenario};
use crate::yaml::{InputError, Located};

/// What a group's subnet has room for.
const MAX_NODES: usize = 60;

pub(super) struct Member {
    pub(super) plan: NodePlan,
    /// The name under `nodes`, which a step may use for all of a `count`.
    pub(super) family: String,
    pub(super) version: Option<Located<Pick>>,
    /// As the scenario has it for this very node.
    pub(super) backend: Option<Kind>,
    /// A trial has added it, to compare the others with. It gets the set-up and no other step.
    pub(super) is_fresh: bool,
    /// The controllers that the scenario names for it.
    pub(super) connects_to: Vec<Located<String>>,
}

/// The controller comes first, then its twin, and the helpers last. One of each role is added where the scenario names none.
pub(super) fn members(
    scenario: &Scenario,
    mut written: IndexMap<String, Located<NodeSpec>>,
    controller: Option<Controller>,
    cell_platform: Option<Located<String>>,
) -> Result<Vec<Member>, InputError> {
    for role in [RoleName::Agent].into_iter().chain(controller.as_ref().map(|_| RoleName::Controller)) {
        let name = &scenario.agent.role(role).node;
        if written.values().all(|spec| !spec.has(role)) {
            let added = scenario.place.holds(NodeSpec { role: vec![role], ..NodeSpec::default() });
            if let Some(taken) = written.insert(name.clone(), added) {
                return Err(taken
                    .place
                    .error(format!("`{name}` is the usual name for the other role"))
                    .help("give it a `role`, or another name"));
            }
        }
    }
    if scenario.agent.agent.installs_itself() {
        let server = scenario.place.holds(NodeSpec { role: vec![RoleName::Helper], ..NodeSpec::default() });
        if let Some(taken) = written.insert(RELEASE_SERVER.into(), server) {
            let mistake =
                taken.place.error(format!("`{RELEASE_SERVER}` is the name of the node that serves the releases"));
            return Err(mistake.help("rename this one"));
        }
    }
    let platform_of = |family: &str, spec: &Located<NodeSpec>| {
        let missing = || {
            spec.place.error(format!("the node `{family}` has no platform")).help("add `matrix: {platform: debian-12}`")
        };
        scenario.platforms.find(spec.platform.as_ref().or(cell_platform.as_ref()).ok_or_else(missing)?)
    };

    let mut members: Vec<Member> = Vec::new();
    let (mut controllers, agents): (Vec<_>, Vec<_>) =
        written.into_iter().partition(|(_, spec)| spec.has(RoleName::Controller));
    let (helpers, agents): (Vec<_>, Vec<_>) = agents.into_iter().partition(|(_, spec)| spec.has(RoleName::Helper));
    let mut mixed = helpers.iter().chain(&controllers).map(|(_, spec)| spec).filter(|spec| spec.has(RoleName::Helper));
    if let Some(spec) = mixed.find(|spec| spec.role.len() > 1 || spec.version.is_some()) {
        return Err(spec.place.error("a helper has no agent, and so no other role and no `version`"));
    }
    for (family, spec) in agents {
        add(scenario, &mut members, &family, &spec, RoleName::Agent, platform_of(&family, &spec)?)?;
    }
    // The first is one that connects to no other.
    controllers.sort_by_key(|(_, spec)| !spec.controller.is_empty());
    for (number, (family, mut spec)) in controllers.into_iter().enumerate() {
        let Some(controller) = &controller else {
            return Err(spec.place.error("this cell has no controller").help("give the node the role `agent`"));
        };
        if spec.count.is_some() || number > 0 && spec.has(RoleName::Agent) {
            return Err(spec
                .place
                .error("each controller has a name of its own, and only the first can be an agent too"));
        }
        spec.value.version = controller.version.clone().or(spec.value.version);
        spec.value.platform = controller.platform.clone().or(spec.value.platform);
        spec.value.backend = controller.backend.or(spec.backend);
        let platform = match members.first() {
            Some(agent) if spec.platform.is_none() => linux_like(&agent.plan.platform),
            _ => platform_of(&family, &spec)?,
        };
        add(scenario, &mut members, &family, &spec, RoleName::Controller, platform)?;
        if number > 0 {
            members.last_mut().into_iter().for_each(|it| it.plan.config.extend(controller.config.values.clone()));
            continue;
        }
        members.rotate_right(1);
        if spec.has(RoleName::Agent) {
            if scenario.agent.role(RoleName::Controller).own_versions {
                let name = &scenario.agent.name;
                return Err(spec
                    .place
                    .error(format!("the controller of {name} has versions of its own, and so a node of its own")));
            }
            let config = spec.config.usable(scenario.agent.agent.reserved_keys());
            let plan = NodePlan { role: RoleName::Agent, twin: Some(0), config, ..members[0].plan.clone() };
            members.insert(
                1,
                Member { plan, family, version: None, backend: spec.backend, is_fresh: false, connects_to: Vec::new() },
            );
            (members[0].plan.twin, members[0].plan.config) = (Some(1), IndexMap::new());
        }
        members[0].plan.config.extend(controller.config.values.clone());
    }
    for (family, spec) in helpers {
        let usual = || Ok(linux_like(&members.last().expect("a cell has an agent").plan.platform));
        let platform = spec.platform.as_ref().map_or_else(usual, |name| scenario.platforms.find(name))?;
        add(scenario, &mut members, &family, &spec, RoleName::Helper, platform)?;
    }
    members.iter().try_for_each(|member| has_a_place_for_its_settings(scenario, &member.plan))?;
    Ok(members)
}

fn linux_like(platform: &Platform) -> Platform {
    if platform.os().is_linux() { platform.clone() } else { Platform::default_linux() }
}

/// Adds a node like the one at `model`, whose first install is `version`.
pub(super) fn add_fresh(members: &mut Vec<Member>, model: usize, version: Located<Pick>) -> Result<(), InputError> {
    const NAME: &str = "fresh";
    if let Some(taken) = members.iter().find(|member| [&member.plan.name, &member.plan.id].contains(&&NAME.into())) {
        return Err(taken
            .plan
            .place
            .error("a trial needs the name `fresh` for a node of its own")
            .help("rename this one"));
    }
    let Member { plan, backend, .. } = &members[model];
    let plan = NodePlan { name: NAME.into(), id: NAME.into(), has_own_id: false, ports: Vec::new(), ..plan.clone() };
    members.push(Member {
        plan,
        family: NAME.into(),
        version: Some(version),
        backend: *backend,
        is_fresh: true,
        connects_to: Vec::new(),
    });
    Ok(())
}

fn has_a_place_for_its_settings(scenario: &Scenario, node: &NodePlan) -> Result<(), InputError> {
    let role = node.agent.role(node.role);
    let has_twin_for_them = node.twin.is_some() && node.role == RoleName::Controller;
    let key = match () {
        () if !node.config.is_empty() && role.settings.is_none() => "config",
        () if !node.grains.is_empty() && role.grains.is_none() && !has_twin_for_them => "grains",
        () => return Ok(()),
    };
    let message =
        format!("`{}` has `{key}`, and the definition of {} names no file for that", node.name, scenario.agent.name);
    Err(node.place.error(message).help("use a `write` step"))
}

fn add(
    scenario: &Scenario,
    members: &mut Vec<Member>,
    family: &str,
    spec: &Located<NodeSpec>,
    role: RoleName,
    platform: Platform,
) -> Result<(), InputError> {
    let is_host_name = family.len() <= 50
        && family.starts_with(|c: char| c.is_ascii_alphanumeric())
        && family.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if !is_host_name {
        return Err(spec
            .place
            .error(format!("`{family}` cannot be a host name"))
            .help("use at most 50 letters, digits and dashes; `id` takes any text"));
    }
    let is_plain = |name: &str| {
        (1..=63).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if let Some(name) = spec.hostname.as_ref().filter(|name| !is_plain(name)) {
        return Err(name.place.error("a host name is at most 63 letters, digits, dots and dashes"));
    }
    if spec.count == Some(0) || members.len() + spec.count.unwrap_or(1) as usize > MAX_NODES {
        return Err(spec.place.error(format!("`count` is at least 1, and a cell has at most {MAX_NODES} nodes")));
    }
    let suffixes =
        spec.count.map_or(vec![String::new()], |count| (1..=count).map(|number| format!("-{number}")).collect());
    for suffix in suffixes {
        let (name, id) = (format!("{family}{suffix}"), format!("{}{suffix}", spec.id.as_deref().unwrap_or(family)));
        if members.iter().any(|other| other.plan.name == name || other.plan.id == id) {
            return Err(spec.place.error(format!("two nodes have the name `{name}` or the id `{id}`")));
        }
        let taken: Vec<_> = members.iter().flat_map(|other| &other.plan.ports).map(|port| port.host).collect();
        if let Some(port) = spec.ports.iter().find(|port| taken.contains(&port.host)) {
            return Err(port.place.error(format!("two nodes would have the host's port {}", port.host)));
        }
        let plan = NodePlan {
            name,
            id,
            has_own_id: spec.id.is_some(),
            role,
            agent: scenario.agent.on(platform.os()).unwrap_or(&scenario.agent).clone(),
            twin: None,
            platform: platform.clone(),
            backend: Kind::default(),
            host: None,
            reset: None,
            config: spec.config.usable(scenario.agent.role(role).reserved_keys()),
            upstream: Vec::new(),
            hostname: spec.hostname.as_ref().map(|name| name.value.clone()),
            grains: spec.grains.clone(),
            packages: spec.packages.of(platform.format).into(),
            memory: spec.memory,
            ports: spec.ports.clone(),
            place: spec.place.clone(),
        };
        members.push(Member {
            plan,
            family: family.into(),
            version: spec.version.clone(),
            backend: spec.backend,
            is_fresh: false,
            connects_to: spec.controller.clone(),
        });
    }
    Ok(())
}
