//! The search over a source's releases.

use super::{Arguments, Exit, Failure, Search};
use crate::agent::RoleName;
use crate::plan::Bisection;
use crate::version::Version;
use crate::yaml::{InputError, Node, Place};

/// The good one and the bad one.
pub(super) fn ends(arguments: &Arguments) -> Result<[Version; 2], InputError> {
    let read = |flag, text: &str| {
        Node::text(text, Place::argument(flag, text))
            .decode::<Version>()
            .map_err(|it| it.help("a git revision needs --checkout"))
    };
    match [read("--good", &arguments.good)?, read("--bad", &arguments.bad)?] {
        [good, bad] if good == bad => Err(InputError::new("--good and --bad are the same release")),
        ends => Ok(ends),
    }
}

pub(super) async fn search(mut search: Search<'_>, [good, bad]: [Version; 2]) -> Result<Exit, Failure> {
    let (older, newer, seeks_fix) = ((&good).min(&bad), (&good).max(&bad), good > bad);
    let builds = [older, newer].map(|version| search.variants.release(version));
    search.variants.hold_controller(&builds[0], &builds[1]).await?;
    for (version, is_good) in [(&good, true), (&bad, false)] {
        search.confirm(&search.variants.release(version), version.as_str(), is_good).await?;
    }
    let cell = search.variants.at(&builds[0]).await?.cell;
    let source = &cell.path[search.variants.moving.min(cell.path.len() - 1)].source;
    let agent = cell.nodes.iter().find(|node| node.role == RoleName::Agent).expect("a cell has an agent");
    let releases = search.variants.session.store.releases(&agent.listing(source), None).await?;
    let mut range = Bisection::new(older.clone(), newer.clone(), &releases);
    while let Some(version) = range.next_to_try() {
        let (good, _) = search.try_one(&search.variants.release(&version), version.as_str(), version.as_str()).await?;
        range.record(version, good.ok().map(|is_good| is_good != seeks_fix));
    }
    let (kind, before) = if seeks_fix { ("fixed", "bad") } else { ("bad", "good") };
    let answer = match Vec::from_iter(range.hidden.iter().map(Version::as_str)).join(", ") {
        hidden if hidden.is_empty() => range.newer.to_string(),
        hidden => format!("one of {hidden}, {}: {hidden} cannot be tested", range.newer),
    };
    let conclusion = format!("The first {kind} release is {answer}. The last {before} one is {}.", range.older);
    search.conclude(&conclusion, &search.variants.release(&range.newer), range.newer.as_str()).await
}
