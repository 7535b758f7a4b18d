//! Joins what a tree uses with what the agent has lost.

use std::collections::{HashMap, HashSet};

use crate::agent::Intended;
use crate::agent::inspection::{Inspection, Provided, Use};
use crate::check::apply::with_line;
use crate::check::shorten;
use crate::results::Verdict;
use crate::version::Version;

pub(super) struct Lost<'a> {
    /// One for each place.
    pub(super) misses: Vec<Verdict>,
    pub(super) names: HashSet<&'a str>,
    /// Uses that may be harmless, by the heading of their notice.
    pub(super) doubts: [(&'static str, Vec<String>); 2],
}

pub(super) fn between<'a>(old: &Inspection, new: &'a Inspection, intended: &[&Intended], to: &Version) -> Lost<'a> {
    let before: HashMap<_, _> = old.uses.iter().map(|it| ((&it.kind, &it.name), it.provided)).collect();
    let (mut misses, mut names, mut guarded, mut never_seen) = (Vec::new(), HashSet::new(), Vec::new(), Vec::new());
    for it in new.uses.iter().filter(|it| it.provided != Provided::Loads) {
        let place = with_line(&it.file, it.line);
        let text = || {
            let instead = intended.iter().find_map(|change| change.replacement(&it.name));
            format!("{place}: {}{}", describe(it, to), instead.map(|it| format!("; use {it}")).unwrap_or_default())
        };
        if before.get(&(&it.kind, &it.name)).is_none_or(|before| *before <= it.provided) {
            // Other machines may have had what this node never did.
            if it.provided == Provided::Absent && intended.iter().any(|change| change.names(&it.kind, &it.name)) {
                never_seen.push(text());
            }
        } else if it.guarded {
            guarded.push(text());
        } else {
            let mut miss = Verdict::failed("gone", "", text()).about(&it.name);
            miss.problems[0].place = Some(place);
            misses.push(miss);
            names.insert(it.name.as_str());
        }
    }
    let doubts = [
        ("uses of what is gone, behind a test for it or for the version", guarded),
        ("uses of what was announced as removed, which this node did not have before either", never_seen),
    ];
    Lost { misses, names, doubts }
}

fn describe(Use { kind, name, provided, reason, .. }: &Use, to: &Version) -> String {
    let what = if *provided == Provided::Absent { "is gone in" } else { "no longer loads in" };
    let reason = reason.as_ref().map(|reason| format!(": {}", shorten(reason))).unwrap_or_default();
    format!("{name} ({kind}) {what} {to}{reason}")
}
