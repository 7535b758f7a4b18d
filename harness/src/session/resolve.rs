//! Turns names such as `latest` into versions, by planning again with each list of releases that a plan asks for.

use std::collections::{HashMap, HashSet};

use super::{Session, SessionError};
use crate::cache::Cache;
use crate::packages::{Listing, Source};
use crate::plan::{Plan, PlanFile, Releases};
use crate::yaml::InputError;

/// Plans with these lists of releases.
pub(crate) trait Planner: Fn(&Releases) -> Result<Plan, InputError> {}

impl<F: Fn(&Releases) -> Result<Plan, InputError>> Planner for F {}

/// With lists from the sources themselves.
pub(crate) async fn from_sources(session: &Session, plan: impl Planner) -> Result<(Plan, Releases), SessionError> {
    let (mut releases, mut asked) = (Releases::default(), Vec::new());
    loop {
        let plan = plan(&releases)?;
        let Some(listing) = plan.wants().map(|want| &want.listing).find(|listing| !asked.contains(*listing)).cloned()
        else {
            return Ok((plan, releases));
        };
        let exact: Option<Vec<_>> =
            plan.wants().filter(|want| want.listing == listing).map(|want| want.exact.clone()).collect();
        let listed = session.interrupt.run_until_cancelled(session.store.releases(&listing, exact.as_deref())).await;
        match listed.ok_or(SessionError::Interrupted)? {
            Ok(list) => drop(releases.0.insert(listing.clone(), list)),
            Err(error) if plan.matrix_wants.iter().any(|want| want.listing == listing) => {
                return Err(anyhow::Error::new(error).into());
            }
            // The store gives the same answer to each cell that needs this source, and the rest can run.
            Err(_) => {}
        }
        asked.push(listing);
    }
}

/// Only the cells that the file has, with its lists wherever `releases` has none.
pub(crate) fn from_file(file: Option<&PlanFile>, releases: &Releases, plan: impl Planner) -> Result<Plan, InputError> {
    let mut releases = releases.clone();
    loop {
        let mut plan = plan(&releases)?;
        let Some(file) = file else { return Ok(plan) };
        file.narrow(&mut plan);
        if !add_stored_lists(Some(file), plan.wants().map(|want| want.listing.clone()).collect(), &mut releases) {
            plan.forget_wants(|listing| file.releases(listing).is_some());
            return Ok(plan);
        }
    }
}

/// Adds those of the wanted lists that the file has and `releases` lacks. Returns whether there were any.
pub(crate) fn add_stored_lists(file: Option<&PlanFile>, wanted: HashSet<Listing>, releases: &mut Releases) -> bool {
    let known = releases.0.len();
    for listing in wanted {
        if let Some(list) = file.and_then(|file| file.releases(&listing)) {
            releases.0.entry(listing).or_insert(list);
        }
    }
    releases.0.len() > known
}

/// The lists that the matrix's ranges need, if the cache has a recent one of each. This needs no engine.
pub(crate) fn recent_lists(plan: &Plan, cache: &Cache) -> Option<Releases> {
    let recent = plan.matrix_wants.iter().map(|want| match want.listing.source.as_ref() {
        Source::Recipe(recipe) => Some((want.listing.clone(), recipe.recent_releases(cache)?)),
        _ => None,
    });
    recent.collect::<Option<HashMap<_, _>>>().map(Releases)
}
