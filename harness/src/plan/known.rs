//! The key `known_failures`: the mistakes that would make a declaration never apply, and its end.

use super::expand::axis_names;
use crate::scenario::{CheckId, KnownFailure, Scenario};
use crate::yaml::Errors;
use crate::yaml::{InputError, Located};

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

/// Those that have not run out, and a warning for each that has or soon will.
pub(super) fn in_force(scenario: &Scenario) -> (Vec<Located<KnownFailure>>, Vec<InputError>) {
    const WARNED_DAYS: i32 = 7;
    let days_left = |known: &KnownFailure| known.until.map(|until| (until - scenario.today).get_days());
    let warning = |known: &Located<KnownFailure>| {
        let (until, place) = (known.until?, &known.place);
        let text = match days_left(known)? {
            ..0 => format!("the known failure at {place} ran out on {until}, and excuses nothing"),
            0..=WARNED_DAYS => format!("the known failure at {place} excuses nothing after {until}"),
            _ => return None,
        };
        Some(InputError::new(text).help("remove it once the bug is fixed, or give it a later `until`"))
    };
    let all = || scenario.file.known_failures.iter();
    (
        all().filter(|known| days_left(known).is_none_or(|days| days >= 0)).cloned().collect(),
        all().filter_map(warning).collect(),
    )
}
