//! The check `tree`: what the agent made of a user's tree before a hop, against what it makes of it now.

mod differences;
mod losses;
mod states;
#[cfg(test)]
pub(super) mod tests;

use std::collections::HashSet;

use super::apply::{headline, tree_error};
use super::{Observation, database};
use crate::agent::Definition;
use crate::agent::apply::{Report, TreeError};
use crate::agent::inspection::Inspection;
use crate::platform::facts::Probe;
use crate::results::{Status, Verdict};
use crate::scenario::{Allowed, CheckId};
use crate::words::counted;

/// A tree as one version of the agent sees it.
#[derive(Debug, Clone, Default)]
pub(crate) struct TreeView {
    pub(crate) inspection: Inspection,
    /// Its last real application. After a hop there is one only for the key `tree`.
    pub(crate) applied: Option<Report>,
}

const EXPECTED: &str = "the tree renders, has all that it names, and leaves a converged node as it is";

/// The failed check that leaves no agent to try the tree with.
pub(crate) fn blocker(seen: &Observation) -> Option<CheckId> {
    let is_unsound = database(&seen.facts).is_ok_and(|verdict| verdict.status == Status::Failed);
    let causes = [
        (seen.answer.is_failure(), CheckId::AgentAnswers),
        (is_unsound, CheckId::PackageDb),
        (seen.is_down(), CheckId::ServiceState),
    ];
    causes.into_iter().find_map(|(holds, id)| holds.then_some(id))
}

pub(super) fn judge(seen: &Observation, agent: &Definition, allowed: &Allowed) -> Probe<Verdict> {
    let Some((before, old)) = seen.before.as_ref().and_then(|before| Some((before, before.tree.as_ref()?))) else {
        return Ok(Verdict::not_applicable(match agent.apply.as_ref().filter(|it| it.inspect.is_some()) {
            Some(_) => "no tree was applied before a hop".into(),
            None => format!("the definition of {} cannot inspect a tree", agent.name),
        }));
    };
    if let Some(id) = blocker(seen) {
        return Ok(Verdict::blocked(id.name()));
    }
    let (old, new) = (old.as_ref()?, seen.tree.as_ref().ok_or("the tree was not inspected")?.as_ref()?);
    if old.inspection.files == 0 || new.inspection.files == 0 {
        return Err("the inspection found no file of the tree".into());
    }
    let (from, to) = (&before.expected.version, &seen.expected.version);
    let intended = agent.loader.as_ref().map(|loader| loader.intended_between(from, to)).unwrap_or_default();
    let lost = losses::between(&old.inspection, &new.inspection, &intended, to);

    let mut misses = lost.misses;
    for error in new_errors(old, new) {
        let miss = tree_error(error).about(error.file.as_deref().unwrap_or_default());
        // An error that a lost name causes, or that several files import, is reported once.
        let same_place = |it: &Verdict| it.problems[0].place == miss.problems[0].place;
        if !misses.iter().any(|it| same_place(it) && (error.line.is_some() || it.text() == miss.text())) {
            misses.push(miss);
        }
    }
    misses.extend(states::regressions(old, new, &lost.names)?);
    let is_allowed = |miss: &Verdict| {
        let file = miss.problems[0].place.as_deref().and_then(|place| place.split(':').next());
        file.into_iter().chain([miss.problems[0].subject.as_str()]).any(|it| allowed.covers(it))
    };
    let (excused, misses): (Vec<_>, Vec<_>) = misses.into_iter().partition(is_allowed);

    let Inspection { files, uses, dry_run, .. } = &new.inspection;
    let counts = [counted(*files, "file"), counted(uses.len(), "use"), counted(dry_run.states.len(), "state")];
    let seen_on = format!("on {to}: {}", counts.join(", "));
    let problems = misses.iter().flat_map(|miss| miss.problems.clone()).collect();
    let mut verdict = Verdict::unless_any(problems, format!("on {to}, {EXPECTED}"), seen_on)
        .evidence(misses.into_iter().flat_map(|miss| miss.evidence))
        .evidence(excused.iter().map(|miss| format!("allowed by the scenario: {}", miss.text())));
    verdict.at = verdict.problems.iter().find_map(|problem| problem.place.clone());
    for (heading, lines) in notices(old, new).into_iter().chain(lost.doubts).filter(|(_, lines)| !lines.is_empty()) {
        verdict = verdict.noticing(heading, &lines).evidence(lines.iter().map(|line| format!("{heading}: {line}")));
    }
    Ok(differences::noticing(verdict, &old.inspection, &new.inspection))
}

/// Each kind of error is compared with its own kind: a file may need the others of its node to render.
fn new_errors<'a>(old: &'a TreeView, new: &'a TreeView) -> impl Iterator<Item = &'a TreeError> {
    let kinds = |view: &'a TreeView| {
        let applied = view.applied.as_ref().map_or(&[][..], |report| &report.errors);
        [&view.inspection.dry_run.errors, &view.inspection.file_errors, applied]
    };
    let identity = |error: &'a TreeError| error.file.as_ref().unwrap_or(&error.message);
    kinds(old).into_iter().zip(kinds(new)).flat_map(move |(old, new)| {
        let known: HashSet<_> = old.iter().map(identity).collect();
        new.iter().filter(move |error| !known.contains(identity(error)))
    })
}

fn notices(old: &TreeView, new: &TreeView) -> Vec<(&'static str, Vec<String>)> {
    let lines = |errors: &[TreeError]| Vec::from_iter(errors.iter().map(headline).collect::<indexmap::IndexSet<_>>());
    let (before, now) = (&old.inspection, &new.inspection);
    let known: HashSet<_> = lines(&before.deprecations).into_iter().collect();
    vec![
        ("new deprecations", lines(&now.deprecations).into_iter().filter(|line| !known.contains(line)).collect()),
        ("not scanned", lines(&now.unscanned)),
        ("files that did not render by themselves before either", lines(&before.file_errors)),
        ("no dry run was possible before the hop", lines(&before.dry_run.errors)),
        ("states that changed something although their dry run did not", states::unforeseen(new)),
    ]
}
