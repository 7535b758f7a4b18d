//! What the package manager left.

use std::collections::HashSet;

use super::{Observation, with_tail};
use crate::platform::Verification;
use crate::platform::facts::{Alteration, Aspect, Facts, Package, Probe};
use crate::results::{Problem, Verdict};
use crate::scenario::CheckId;

pub(crate) fn database(facts: &Facts) -> Probe<Verdict> {
    let (packages, audit) = (facts.packages.as_ref()?, facts.database.as_ref()?);
    let mut problems: Vec<_> = packages
        .iter()
        .filter_map(|package| {
            let text = format!("{} {} is {}", package.name, package.version, package.trouble.as_ref()?);
            Some(Problem::new("half-done", &package.name, text))
        })
        .collect();
    problems.extend(audit.iter().map(|line| Problem::new("database", "", line)));
    let verdict = Verdict::unless_any(
        problems,
        "nothing is interrupted, half-done or doubled",
        format!("{} packages, all sound", packages.len()),
    );
    Ok(with_tail(verdict, &facts.package_log))
}

pub(super) fn files(seen: &Observation) -> Probe<Verdict> {
    if let Verification::None(why) = seen.abilities.verifies {
        return Ok(Verdict::not_applicable(why));
    }
    let packages = seen.facts.packages.as_ref()?;
    if seen.expected.pins.iter().any(|(name, _)| packages.iter().all(|package| package.name != *name)) {
        return Ok(Verdict::blocked(CheckId::InstalledVersion.name()));
    }
    // Some packages' own scripts set owners, modes and links as they install. Such a difference is no finding where
    // the same path already had it before the change. A missing file or other content always is.
    let now = seen.facts.altered.as_ref()?;
    let earlier: HashSet<_> =
        seen.before.as_ref().map_or(Ok(now), |before| before.facts.altered.as_ref())?.iter().collect();
    // A script that gives a whole folder to a user also reaches the files that are new in this version.
    let shipped: HashSet<&str> =
        seen.before.iter().flat_map(|before| before.facts.shipped.iter().flatten()).map(String::as_str).collect();
    let is_new_in_such_a_folder = |file: &Alteration| {
        let mut folders = file.path.rmatch_indices('/').map(|(end, _)| &file.path[..end]);
        let folder = folders.find(|folder| shipped.contains(folder)).filter(|_| !shipped.contains(&*file.path));
        folder.is_some_and(|folder| earlier.contains(&Alteration { path: folder.into(), aspect: Aspect::Owner }))
    };
    let is_excused = |file: &&Alteration| match file.aspect {
        Aspect::Presence | Aspect::Content => false,
        aspect => earlier.contains(file) || aspect == Aspect::Owner && is_new_in_such_a_folder(file),
    };
    let (excused, problems): (Vec<_>, Vec<_>) = now.iter().partition(is_excused);
    let observed = match excused.first() {
        Some(example) => format!(
            "all content matches; the install itself made {} other differences, as {}",
            excused.len(),
            describe(example).text
        ),
        None if seen.abilities.verifies == Verification::Presence => {
            "all are there; a receipt has no checksums to compare".into()
        }
        None => "all match".into(),
    };
    Ok(Verdict::unless_any(
        problems.into_iter().map(describe).collect(),
        "installed files match their package",
        observed,
    ))
}

fn describe(file: &Alteration) -> Problem {
    let (kind, difference) = match file.aspect {
        Aspect::Presence => ("gone", "is missing"),
        Aspect::Content => ("content", "has other content"),
        Aspect::Mode => ("mode", "has another mode"),
        Aspect::Owner => ("owner", "has another owner"),
        Aspect::LinkTarget => ("link", "links elsewhere"),
        Aspect::Capabilities => ("capabilities", "has other capabilities"),
    };
    Problem::new(kind, &file.path, format!("{} {difference}", file.path))
}

pub(crate) fn wrong_versions(packages: &[Package], pins: &[(String, String)]) -> Vec<Problem> {
    let wrong = |(name, wanted): &(String, String)| {
        let found: Vec<_> =
            packages.iter().filter(|package| package.name == *name).map(|package| package.version.as_str()).collect();
        match found[..] {
            [] => Some(Problem::new("gone", name, format!("{name} is not installed"))),
            [version] if version == wanted => None,
            _ => Some(Problem::new("version", name, format!("{name} is at {}", found.join(" and ")))),
        }
    };
    pins.iter().filter_map(wrong).collect()
}

pub(super) fn installed_version(seen: &Observation) -> Probe<Verdict> {
    let expected =
        seen.expected.pins.iter().map(|(name, version)| format!("{name} {version}")).collect::<Vec<_>>().join(", ");
    Ok(Verdict::unless_any(wrong_versions(seen.facts.packages.as_ref()?, &seen.expected.pins), &expected, &expected))
}
