//! How two values compare: a result and what was expected of it.

use serde_json::Value;
use similar::TextDiff;

use crate::template::as_text;

/// Parts are joined by dots. A key may hold dots too, so every place to cut is tried.
pub(super) fn look_up<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let child = |key: &str| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?));
    child(path).or_else(|| path.match_indices('.').find_map(|(dot, _)| look_up(child(&path[..dot])?, &path[dot + 1..])))
}

/// Without the final newline, after which a pattern such as `^$` would always match.
pub(super) fn plain(value: &Value) -> String {
    as_text(value).trim_end_matches(['\r', '\n']).into()
}

/// Scalars compare as text, so a version is the same whether or not it was quoted.
pub(super) fn same(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(a, w)| same(a, w))
        }
        (Value::Object(entries), Value::Object(wanted_entries)) => {
            entries.len() == wanted_entries.len() && contains(actual, wanted)
        }
        _ => plain(actual) == plain(wanted),
    }
}

pub(super) fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Array(items), _) => items.iter().any(|item| same(item, wanted)),
        (Value::Object(entries), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| entries.get(key).is_some_and(|entry| same(entry, value)))
        }
        (Value::Object(entries), _) => entries.contains_key(&as_text(wanted)),
        _ => as_text(actual).contains(&as_text(wanted)),
    }
}

pub(super) fn difference(wanted: &Value, actual: &Value, names: [&str; 2]) -> Vec<String> {
    let lines =
        |value: &Value| format!("{}\n", value.as_str().map_or_else(|| format!("{value:#}"), Into::into).trim_end());
    let (wanted, actual) = (lines(wanted), lines(actual));
    let is_shown_whole = |text: &str| text.lines().count() < 2 && text.len() < 300;
    if is_shown_whole(&wanted) && is_shown_whole(&actual) {
        return Vec::new();
    }
    let diff =
        TextDiff::from_lines(&wanted, &actual).unified_diff().context_radius(2).header(names[0], names[1]).to_string();
    diff.lines().take(200).map(Into::into).collect()
}

/// `None` for anything but one finite number.
pub(super) fn number(value: &Value) -> Option<f64> {
    as_text(value).trim().parse().ok().filter(|number: &f64| number.is_finite())
}
