//! Finds the mistakes in `known_failures` that would make a declaration never apply.

use super::expand::axis_names;
use crate::scenario::{CheckId, Scenario};
use crate::yaml::Errors;
use crate::yaml::InputError;

pub(super) fn validate(scenario: &Scenario) -> Result<(), InputError> {
    if scenario.file.known_failures.is_empty() {
        return Ok(());
    }
    let mut keys = axis_names(&scenario.file.matrix.clone().unwrap_or_default())?;
    keys.extend(["node", "step"].map(Into::into));
    let mut errors = Errors::default();
    for known in &scenario.file.known_failures {
        for (key, patterns) in known.when.iter().filter(|(key, _)| !keys.contains(key)) {
            errors.add(patterns.place.unknown("axis", key, &keys));
        }
        if known.checks.is_empty() {
            errors.add(known.place.error("this known failure names no check").help("add `checks: [ID]`"));
        }
        errors.note(Errors::collect::<_, Vec<_>>(
            known.checks.iter().filter(|id| !id.starts_with(CheckId::STEP)).map(CheckId::read),
        ));
    }
    errors.finish()
}
