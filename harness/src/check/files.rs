//! Files that an upgrade must leave alone.

use super::{NO_BASELINE, Observation};
use crate::agent::{Definition, Role, RoleName};
use crate::platform::facts::{FileState, Probe};
use crate::results::{Problem, Verdict};

/// Where a package manager puts a new default that it did not install, or the file that it replaced.
const SET_ASIDE: [&str; 4] = [".rpmnew", ".rpmsave", ".dpkg-dist", ".dpkg-old"];

pub(super) fn identity(seen: &Observation, agent: &Definition) -> Probe<Verdict> {
    let role = agent.role(seen.role);
    let Some(before) = &seen.before else { return Ok(Verdict::not_applicable(NO_BASELINE)) };
    let (old, now) = (before.facts.identity.as_ref()?, seen.facts.identity.as_ref()?);
    if role.identity.is_empty() && seen.trusted_key.is_none() {
        return Ok(Verdict::not_applicable("the definition names no identity files"));
    }
    if old.is_empty() && agent.controller.is_some() && seen.role == RoleName::Agent && seen.trusted_key.is_none() {
        return Ok(Verdict::not_applicable("without its controller, the agent has made no identity files"));
    }
    if old.is_empty() {
        return Err("none of the definition's identity files existed before the change".into());
    }
    let mut problems: Vec<_> = old.iter().filter_map(|file| content_change(file, now)).collect();
    match seen.trusted_key.clone().transpose()? {
        Some(key) if key.is_empty() => {
            problems.push(Problem::new("distrusted", "", "the controller no longer accepts its key"))
        }
        Some(key) if key != before.trusted_key => {
            problems.push(Problem::new("other-key", "", "the controller accepts another key for it"))
        }
        _ => {}
    }
    Ok(Verdict::unless_any(
        problems,
        "the id and keys are unchanged and still accepted",
        format!("{} files unchanged", old.len()),
    ))
}

pub(super) fn config_kept(seen: &Observation, role: &Role) -> Probe<Verdict> {
    let Some(before) = &seen.before else { return Ok(Verdict::not_applicable(NO_BASELINE)) };
    let (old, pristine, now) =
        (before.facts.config.as_ref()?, before.facts.pristine.as_ref()?, seen.facts.config.as_ref()?);
    if role.config.is_empty() {
        return Ok(Verdict::not_applicable("the definition names no configuration files"));
    }
    if old.is_empty() {
        return Err("none of the definition's configuration files existed before the change".into());
    }
    let mut problems = Vec::new();
    for file in old {
        // A default that nobody edited is the package's to replace.
        problems.extend(content_change(file, now).filter(|_| !pristine.contains(&file.path)));
        let Some(new) = now.iter().find(|new| new.path == file.path) else { continue };
        for (what, was, is) in [("owner", &file.owner, &new.owner), ("mode", &file.mode, &new.mode)] {
            if was != is {
                problems.push(Problem::new(
                    what,
                    &file.path,
                    format!("{} changed its {what} from {was} to {is}", file.path),
                ));
            }
        }
    }
    let is_copy = |file: &&FileState| {
        SET_ASIDE.iter().any(|suffix| file.path.ends_with(suffix)) && old.iter().all(|old| old.path != file.path)
    };
    let copies = now.iter().filter(is_copy).map(|file| format!("the package manager left {}", file.path));
    Ok(Verdict::unless_any(
        problems,
        "configuration keeps its content, owner and mode",
        format!("{} files kept", old.len()),
    )
    .evidence(copies))
}

fn content_change(old: &FileState, now: &[FileState]) -> Option<Problem> {
    let problem = |kind, what| Problem::new(kind, &old.path, format!("{} {what}", old.path));
    match now.iter().find(|new| new.path == old.path) {
        None => Some(problem("gone", "is gone")),
        Some(new) => (new.digest != old.digest).then(|| problem("content", "changed its content")),
    }
}
