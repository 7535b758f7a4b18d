//! Which controllers each node connects to. Every call starts at the first controller, so that one must reach every agent.

use serde_json::Value;

use super::nodes::Member;
use crate::agent::RoleName;
use crate::scenario::Scenario;
use crate::template::Variables;
use crate::yaml::InputError;

pub(super) fn connect(scenario: &Scenario, members: &mut [Member]) -> Result<(), InputError> {
    let is_controller = |member: &&Member| member.plan.role == RoleName::Controller;
    let names: Vec<_> =
        members.iter().map(|it| Some(it).filter(is_controller).map(|it| it.plan.name.clone())).collect();
    for (index, Member { plan, connects_to, .. }) in members.iter_mut().enumerate() {
        for name in connects_to.iter() {
            let found = names.iter().position(|it| it.as_ref() == Some(name)).filter(|it| *it != index && index > 0);
            let unknown =
                || name.place.unknown("controller", name, names.iter().flatten().filter(|it| **it != plan.name));
            plan.upstream.push(found.filter(|_| plan.role != RoleName::Helper).ok_or_else(unknown)?);
        }
        if plan.upstream.is_empty() && plan.role == RoleName::Agent && names[0].is_some() {
            plan.upstream.push(0);
        }
    }
    for index in 1..members.len() {
        let plan = &members[index].plan;
        let is_reached = plan
            .upstream
            .iter()
            .any(|it| *it == 0 || members[*it].plan.upstream.contains(&0) && plan.role == RoleName::Agent);
        if !plan.upstream.is_empty() && !is_reached {
            let first = &members[0].plan.name;
            let mistake =
                plan.place.error(format!("`{first}` is the first controller, and could not reach `{}`", plan.name));
            return Err(mistake.help(format!("add `{first}` to its `controller`")));
        }
        configure(scenario, members, index)?;
    }
    Ok(())
}

/// Adds the settings and packages that the definition gives for the node's place.
fn configure(scenario: &Scenario, members: &mut [Member], index: usize) -> Result<(), InputError> {
    let (plan, channel) = (&members[index].plan, scenario.agent.channel.as_ref());
    let lacks = |what: &str| plan.place.error(format!("the definition of {} has no {what}", scenario.agent.name));
    let peers = || channel.and_then(|it| it.peers.as_ref()).ok_or_else(|| lacks("way to have several controllers"));
    let upstream = plan.upstream.clone();
    let addresses = match &Vec::from_iter(upstream.iter().map(|it| members[*it].plan.name.as_str()))[..] {
        [only] => Value::from(*only),
        several => several.into(),
    };
    let variables = Variables::default().with("controller.addresses", addresses);
    let more = match (plan.role, upstream.len()) {
        (RoleName::Controller, 0) => return peers().map(drop),
        (RoleName::Controller, _) => {
            let relay =
                channel.and_then(|it| it.relay.as_ref()).ok_or_else(|| lacks("controller that connects to another"))?;
            upstream.iter().for_each(|above| members[*above].plan.config.extend(relay.above.clone()));
            members[index].plan.packages.extend(relay.packages.clone());
            relay.config.fill(&variables)?
        }
        (_, 0 | 1) => return Ok(()),
        _ => peers()?.config.fill(&variables)?,
    };
    let own = &mut members[index].plan.config;
    *own = more.into_iter().chain(std::mem::take(own)).collect();
    Ok(())
}
