//! Files that an upgrade must leave alone.

use std::sync::LazyLock;

use regex::Regex;

use super::machine::{Changes, owners};
use super::{NO_BASELINE, Observation, diff};
use crate::agent::{Definition, RoleName};
use crate::platform::facts::{FileState, Probe};
use crate::results::{Problem, Verdict};
use crate::words::counted;

/// Where a package manager puts a new default that it did not install, or the file that it replaced.
const SET_ASIDE: [&str; 6] = [".rpmnew", ".rpmsave", ".dpkg-dist", ".dpkg-old", ".ucf-dist", ".ucf-old"];

/// How dpkg begins the question of what to do with a file that both the administrator and the package have changed.
static QUESTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^Configuration file '(.+?)'( \(actually .*)?$").expect("a valid pattern"));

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
    let mut changes = Changes::default();
    for file in old {
        content_change(file, now).into_iter().for_each(|problem| changes.push(problem));
        compare_access(&mut changes, seen, file, now);
    }
    match seen.trusted_key.clone().transpose()? {
        Some(key) if key.is_empty() => {
            changes.push(Problem::new("distrusted", "", "the controller no longer accepts its key"))
        }
        Some(key) if key != before.trusted_key => {
            changes.push(Problem::new("other-key", "", "the controller accepts another key for it"))
        }
        _ => {}
    }
    let expected = "the id and keys keep their content, owner and mode, and are still accepted";
    Ok(changes.verdict(expected, format!("{} unchanged", counted(old.len(), "file")), Vec::new()))
}

pub(super) fn config_kept(seen: &Observation) -> Probe<Verdict> {
    let Some(before) = &seen.before else { return Ok(Verdict::not_applicable(NO_BASELINE)) };
    let (old, pristine, now) =
        (before.facts.config.as_ref()?, before.facts.pristine.as_ref()?, seen.facts.config.as_ref()?);
    let (mut changes, mut diffs) = (Changes::default(), Vec::new());
    for found in QUESTION.captures_iter(seen.facts.installer_output.as_deref().unwrap_or_default()) {
        changes.notice("files at which a plain apt-get would stop to ask, without --force-confold", &found[1], "");
    }
    if seen.subject.config.is_empty() && changes.is_empty() {
        return Ok(Verdict::not_applicable("the agent has no configuration files that the harness knows of"));
    }
    if old.is_empty() && !seen.subject.config.is_empty() {
        return Err("none of the definition's configuration files existed before the change".into());
    }
    let of_release = seen.surveys().ok().flatten().filter(|_| seen.expected.pins.is_empty());
    let is_default = |path: &String| {
        pristine.contains(path)
            || of_release.and_then(|[old, _]| old.machine.files.find(path)).is_some_and(|it| it.is_packaged)
    };
    let is_copy = |file: &&FileState| SET_ASIDE.iter().any(|suffix| file.path.ends_with(suffix));
    for file in old.iter().filter(|file| !is_copy(file) && !seen.subject.rewrites.contains(&file.path)) {
        // A default that nobody edited is the package's to replace.
        if let Some(problem) = content_change(file, now).filter(|_| !is_default(&file.path)) {
            changes.push(problem);
            diffs.extend(difference(seen, file, now).unwrap_or_default());
        }
        compare_access(&mut changes, seen, file, now);
    }
    for copy in now.iter().filter(|file| is_copy(file) && !old.contains(file)) {
        changes.notice("files that the package manager set aside", &copy.path, "");
    }
    Ok(changes.verdict(
        "configuration keeps its content, owner and mode",
        format!("{} kept", counted(old.len(), "file")),
        diffs,
    ))
}

fn content_change(old: &FileState, now: &[FileState]) -> Option<Problem> {
    let problem = |kind, what| Problem::new(kind, &old.path, format!("{} {what}", old.path));
    match now.iter().find(|new| new.path == old.path) {
        None => Some(problem("gone", "is gone")),
        Some(new) => (new.digest != old.digest).then(|| problem("content", "changed its content")),
    }
}

fn compare_access(changes: &mut Changes, seen: &Observation, old: &FileState, now: &[FileState]) {
    let Some(new) = now.iter().find(|new| new.path == old.path) else { return };
    if old.owner != new.owner {
        let change = format!("from {} to {}", old.owner, new.owner);
        owners::note_change(changes, seen.surveys().ok().flatten(), &old.path, &change);
    }
    if old.mode != new.mode {
        changes.problem("mode", &old.path, format!("changed its mode from {} to {}", old.mode, new.mode));
    }
}

/// `None` unless both versions are links or small texts.
fn difference(seen: &Observation, old: &FileState, now: &[FileState]) -> Option<Vec<String>> {
    let (new, [before, after]) = (now.iter().find(|new| new.path == old.path)?, seen.surveys().ok()??);
    let versions = [(old, &before.machine), (new, &after.machine)];
    let [old_text, new_text] = versions.map(|(file, machine)| match machine.files.find(&file.path)? {
        entry if !entry.target.is_empty() => Some(format!("a link to {}", entry.target)),
        entry if entry.size == 0 => Some(String::new()),
        _ => machine.texts.get(&file.path).cloned(),
    });
    let is_private = versions.iter().any(|(file, machine)| !machine.files.is_public(&file.path));
    Some(diff::changed_lines(&old.path, &old_text?, &new_text?, is_private))
}
