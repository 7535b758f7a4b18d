//! What the package manager left.

use super::{Observation, unless_any, with_tail};
use crate::platform::facts::{Alteration, Aspect, Facts, Package, Probe};
use crate::results::Verdict;
use crate::scenario::CheckId;

pub(crate) fn database(facts: &Facts) -> Probe<Verdict> {
    let (packages, audit) = (facts.packages.as_ref()?, facts.database.as_ref()?);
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
    Ok(with_tail(verdict, &facts.package_log))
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
        None if seen.os.is_linux() => "all match".into(),
        None => "all are there; a receipt has no checksums to compare".into(),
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
