//! What the package manager did, and what it left.

use super::{Job, Observation, Trigger, unless_any, with_tail};
use crate::command::Output;
use crate::platform::facts::{Alteration, Aspect, Package, Probe, Transaction};
use crate::results::Verdict;
use crate::scenario::CheckId;

const CLEAN_EXIT: &str = "the installer exits with 0 and reports no error";

pub(super) fn exit_code(seen: &Observation) -> Probe<Verdict> {
    if seen.trigger.is_none() && seen.before.is_some() {
        return Ok(Verdict::not_applicable("this step ran no installer on this node"));
    }
    let failed = |observed: String| with_tail(Verdict::failed(CLEAN_EXIT, observed), &seen.facts.installer_output);
    let caller = match &seen.trigger {
        Some(Trigger { overran: Some(deadline), .. }) => {
            return Ok(failed(format!("timed out: still running after {} s", deadline.as_secs())));
        }
        Some(Trigger { lost_power: true, .. }) => return Ok(failed("the installer was cut off with the power".into())),
        Some(Trigger { job: Job::Local(Some(output)), .. }) if !output.succeeded() => Some(output),
        _ => None,
    };
    Ok(match (seen.facts.transaction.clone()?, caller) {
        (Transaction::NeverBegan, Some(output)) => by_caller("the installer never began a transaction", output),
        (Transaction::NeverBegan, None) => failed("the installer never began a transaction".into()),
        (Transaction::Unfinished, _) => failed("the installer was killed: its transaction has no end".into()),
        (Transaction::Exited { code: 0, errors }, _) if !errors.is_empty() => {
            failed(format!("exit 0, despite: {}", errors.join("; ")))
        }
        (Transaction::Exited { code: 0, .. }, None) => Verdict::passed("exit 0"),
        (Transaction::Exited { code: 0, .. }, Some(output)) => by_caller("the installer succeeded", output),
        (Transaction::Exited { code, errors }, _) => failed([vec![format!("exit {code}")], errors].concat().join(": ")),
    })
}

/// The failure is that of the command that ran the installer, so its own last words are the evidence.
fn by_caller(installer: &str, output: &Output) -> Verdict {
    Verdict::failed(CLEAN_EXIT, format!("{installer}, and the command that ran it ended with {}", output.exit))
        .evidence(output.last_lines())
}

pub(super) fn database(seen: &Observation) -> Probe<Verdict> {
    let (packages, audit) = (seen.facts.packages.as_ref()?, seen.facts.database.as_ref()?);
    let mut problems: Vec<_> = packages
        .iter()
        .filter_map(|package| Some(format!("{} {} is {}", package.name, package.version, package.trouble.as_ref()?)))
        .collect();
    problems.extend(audit.iter().cloned());
    let verdict = unless_any(
        &problems,
        "nothing is interrupted, half-done or doubled",
        format!("{} packages, all sound", packages.len()),
    );
    Ok(with_tail(verdict, &seen.facts.package_log))
}

pub(super) fn files(seen: &Observation) -> Probe<Verdict> {
    let packages = seen.facts.packages.as_ref()?;
    if seen.pins.iter().any(|(name, _)| packages.iter().all(|package| package.name != *name)) {
        return Ok(Verdict::blocked(CheckId::InstalledVersion.name()));
    }
    // Some packages' own scripts set owners and links as they install. What the node already showed
    // before the change is therefore no finding, but content always is.
    let now = seen.facts.altered.as_ref()?;
    let usual = seen.before.as_ref().map_or(Ok(now), |before| before.facts.altered.as_ref())?;
    let usual: Vec<_> = [Aspect::Mode, Aspect::Owner, Aspect::LinkTarget, Aspect::Capabilities]
        .into_iter()
        .filter(|aspect| usual.iter().any(|file| file.aspect == *aspect))
        .collect();
    let (excused, problems): (Vec<_>, Vec<_>) = now.iter().partition(|file| usual.contains(&file.aspect));
    let problems: Vec<_> = problems.into_iter().map(describe).collect();
    let observed = match excused.first() {
        Some(example) => format!(
            "all content matches; {} other differences are of kinds that the install itself made, as {}",
            excused.len(),
            describe(example)
        ),
        None => "all match".into(),
    };
    Ok(unless_any(&problems, "installed files match their package", observed))
}

fn describe(file: &Alteration) -> String {
    let difference = match file.aspect {
        Aspect::Presence => "is missing",
        Aspect::Content => "has other content",
        Aspect::Mode => "has another mode",
        Aspect::Owner => "has another owner",
        Aspect::LinkTarget => "links elsewhere",
        Aspect::Capabilities => "has other capabilities",
    };
    format!("{} {difference}", file.path)
}

pub(crate) fn wrong_versions(packages: &[Package], pins: &[(String, String)]) -> Vec<String> {
    let wrong = |(name, wanted): &(String, String)| {
        let found: Vec<_> =
            packages.iter().filter(|package| package.name == *name).map(|package| package.version.as_str()).collect();
        match found[..] {
            [] => Some(format!("{name} is not installed")),
            [version] if version == wanted => None,
            _ => Some(format!("{name} is at {}", found.join(" and "))),
        }
    };
    pins.iter().filter_map(wrong).collect()
}

pub(super) fn installed_version(seen: &Observation) -> Probe<Verdict> {
    let expected = seen.pins.iter().map(|(name, version)| format!("{name} {version}")).collect::<Vec<_>>().join(", ");
    Ok(unless_any(&wrong_versions(seen.facts.packages.as_ref()?, &seen.pins), &expected, &expected))
}
