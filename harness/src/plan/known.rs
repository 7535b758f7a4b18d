//! Finds the mistakes in `known_failures` that would make a declaration never apply.

use super::expand::axis_names;
use crate::scenario::{CheckId, Scenario};
use crate::yaml::InputError;

pub(super) fn validate(scenario: &Scenario) -> Result<(), InputError> {
    if scenario.file.known_failures.is_empty() {
        return Ok(());
    }
    let mut keys = axis_names(&scenario.file.matrix.clone().unwrap_or_default())?;
    keys.extend(["node", "step"].map(Into::into));
    for known in &scenario.file.known_failures {
        if let Some((key, patterns)) = known.when.iter().find(|(key, _)| !keys.contains(key)) {
            return Err(patterns.place.unknown("axis", key, &keys));
        }
        if known.checks.is_empty() {
            return Err(known.place.error("this known failure names no check").help("add `checks: [ID]`"));
        }
        known
            .checks
            .iter()
            .filter(|id| !id.starts_with(CheckId::STEP))
            .try_for_each(|id| CheckId::read(id).map(drop))?;
    }
    Ok(())
}
