//! The search over a checkout's history: first over the commits that are tagged as releases, and then over the rest.

use std::path::{Path, PathBuf};

use super::{Arguments, Build, Exit, Failure, Search};
use crate::git::{self, Candidate};
use crate::version::Version;
use crate::yaml::InputError;

pub(super) struct Ends {
    folder: PathBuf,
    older: String,
    newer: String,
    /// The good one is the newer.
    seeks_fix: bool,
}

impl Ends {
    pub(super) fn read(folder: &Path, arguments: &Arguments) -> Result<Self, InputError> {
        let read = || {
            let (good, bad) = (git::commit(folder, &arguments.good)?, git::commit(folder, &arguments.bad)?);
            let order = [git::is_ancestor(folder, &good, &bad)?, git::is_ancestor(folder, &bad, &good)?];
            Ok::<_, std::io::Error>((std::path::absolute(folder)?, good, bad, order))
        };
        match read().map_err(|cause| InputError::new(format!("cannot read {}: {cause}", folder.display())))? {
            (.., [true, true]) => Err(InputError::new("--good and --bad are the same commit")),
            (.., [false, false]) => Err(InputError::new("neither of --good and --bad is an ancestor of the other")
                .help("start from the commit that `git merge-base` gives for the two")),
            (folder, good, bad, [true, _]) => Ok(Self { folder, older: good, newer: bad, seeks_fix: false }),
            (folder, good, bad, _) => Ok(Self { folder, older: bad, newer: good, seeks_fix: true }),
        }
    }
}

fn release_tag(candidate: &Candidate) -> Option<&String> {
    let is_release = |name: &str| name.contains('.') && name.parse::<Version>().is_ok_and(|it| !it.is_prerelease());
    candidate.tags.iter().find(|tag| is_release(tag.trim_start_matches('v')))
}

pub(super) async fn search(
    mut search: Search<'_>,
    Ends { folder, older, mut newer, seeks_fix }: Ends,
) -> Result<Exit, Failure> {
    let build = |commit: &str| Build::Checkout(folder.clone(), Some(commit.into()));
    let short = |commit: &str| commit[..12].to_owned();
    let describe = |commit: &str| git::describe(&folder, commit).map_err(Failure::testbed);
    search.variants.hold_controller(&build(&older), &build(&newer)).await?;
    for (commit, is_good) in [(&older, !seeks_fix), (&newer, seeks_fix)] {
        search.confirm(&build(commit), &short(commit), is_good).await?;
    }
    let (mut like_older, mut hidden) = (vec![older], Vec::new());
    let left = loop {
        let mut left = git::candidates(&folder, &newer, &like_older).map_err(Failure::testbed)?;
        left.retain(|it| it.commit != newer);
        let untried: Vec<_> = left.iter().filter(|it| !hidden.contains(&it.commit)).collect();
        // A commit that does not build seldom comes alone, so each one that is passed over widens the next step.
        let passed_over = left.len() - untried.len();
        let beside = untried
            .get((1 << passed_over.min(20)) - 1)
            .filter(|_| untried.len() > 1 << passed_over.min(20))
            .or(untried.first());
        let Some(next) = untried.iter().find(|it| release_tag(it).is_some()).or(beside) else { break left };
        let label = release_tag(next).cloned().map_or_else(|| describe(&next.commit), Ok)?;
        match search.try_one(&build(&next.commit), &short(&next.commit), &label).await?.0 {
            Ok(is_good) if is_good != seeks_fix => like_older.push(next.commit.clone()),
            Ok(_) => newer.clone_from(&next.commit),
            Err(_) => hidden.push(next.commit.clone()),
        }
    };
    let kind = if seeks_fix { "fixed" } else { "bad" };
    let mut conclusion = format!("The first {kind} commit is {}", describe(&newer)?);
    if !left.is_empty() {
        conclusion += "\nor one of these, which cannot be tested:";
        for candidate in &left {
            conclusion += &format!("\n  {}", describe(&candidate.commit)?);
        }
    }
    search.conclude(&conclusion, &build(&newer), &short(&newer)).await
}
