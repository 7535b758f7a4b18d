//! Hands the surveys of an observation to the checks of the whole machine, where those apply.

use super::machine::listening::{self, Listeners};
use super::machine::{Changes, Whole, files_kept, other_services, privileges, resources};
use super::{Baseline, NO_BASELINE, Observation};
use crate::agent::layout::units_of;
use crate::platform::facts::{Facts, Probe};
use crate::results::Verdict;
use crate::scenario::{Allowed, CheckId};

pub(super) fn judge(id: CheckId, seen: &Observation, allowed: &Allowed) -> Probe<Verdict> {
    let Some(before) = &seen.before else { return Ok(Verdict::not_applicable(NO_BASELINE)) };
    if id == CheckId::OtherServices {
        return others(seen, before, allowed);
    }
    let needs_service = [CheckId::Listening, CheckId::Resources].contains(&id);
    let cannot_see =
        if id == CheckId::Listening { seen.abilities.lists_no_processes } else { seen.abilities.has_no_survey };
    match cannot_see {
        Some(why) => return Ok(Verdict::not_applicable(why)),
        None if needs_service && seen.is_down() => return Ok(Verdict::blocked(CheckId::ServiceState.name())),
        None => {}
    }
    let Some([old, new]) = seen.surveys()? else {
        return Ok(listening::judge(&ports(&before.facts)?, &ports(&seen.facts)?, allowed));
    };
    if id != CheckId::FilesKept && before.expected.is_running && old.rest.started().is_none() {
        return Err("no process of the service could be seen before the change".into());
    }
    Ok(match id {
        CheckId::FilesKept => {
            let compared = before.facts.config.as_ref()?.iter().chain(before.facts.identity.as_ref()?);
            let compared = compared.filter(|file| !seen.subject.rewrites.contains(&file.path));
            files_kept::judge(old, new, &compared.map(|file| file.path.as_str()).collect(), allowed)
        }
        CheckId::Privileges => privileges::judge(old, new, allowed),
        CheckId::Listening => listening::judge(&Listeners::at_rest(&old.rest), &Listeners::at_rest(&new.rest), allowed),
        _ if old.rest.started().is_none() => Verdict::not_applicable("it ran no process before the change"),
        _ => resources::judge(&old.rest, &new.rest, allowed),
    })
}

/// On Windows and macOS.
fn ports(facts: &Facts) -> Probe<Listeners> {
    let (processes, mut listeners) = (facts.processes.as_ref()?, Listeners::default());
    for (pid, listener) in facts.ports.as_ref()? {
        listeners.own.extend(processes.iter().any(|it| it.pid == *pid && it.in_service).then(|| listener.clone()));
        listeners.all.insert(listener.clone());
    }
    Ok(listeners)
}

fn others(seen: &Observation, before: &Baseline, allowed: &Allowed) -> Probe<Verdict> {
    let pins = before.expected.pins.iter().chain(&seen.expected.pins);
    let (packages, mut changes) = (Vec::from_iter(pins.map(|(name, _)| name.clone())), Changes::default());
    let (old, now) = (before.facts.packages.as_ref()?, seen.facts.packages.as_ref()?);
    let observed = match seen.surveys()? {
        Some(both) => {
            let own =
                both.map(|whole: &Whole| [units_of(&whole.machine, &packages), whole.rest.units.clone()].concat());
            let machines = both.map(|whole| &whole.machine);
            other_services::compare_units(&mut changes, machines, &own.concat(), seen.has_booted);
            other_services::compare_cron_jobs(&mut changes, machines, &packages);
            other_services::compare_packages(&mut changes, [old, now], &packages);
            format!("{} units and {} packages are as before", machines[0].units.len(), old.len())
        }
        None => {
            let mut renamed = old.clone();
            // A product's name often holds its version, so that an update of it looks like a removal.
            let stem = |name: &str| name.replace(|c: char| !c.is_alphabetic(), "");
            renamed.retain(|old| now.iter().all(|new| stem(&new.name) != stem(&old.name)));
            other_services::compare_packages(&mut changes, [&renamed, now], &packages);
            format!("{} products are still installed; other services are surveyed only on Linux", old.len())
        }
    };
    Ok(changes.without(allowed).verdict(
        "other units, cron jobs and packages are left as they were",
        observed,
        Vec::new(),
    ))
}
