//! How lines for a terminal look.

use console::{StyledObject, style};

use super::inert;
use crate::results::Outcome;

pub(super) fn paint(outcome: Outcome, text: &str) -> StyledObject<String> {
    let text = style(text.to_owned());
    match outcome {
        Outcome::Passed => text.green(),
        Outcome::KnownFailure => text.yellow(),
        Outcome::Failed | Outcome::UnexpectedPass | Outcome::Error => text.red().bold(),
        Outcome::Skipped | Outcome::Cancelled => text.dim(),
    }
}

/// Every line of a value starts behind its label or a bar, so none can pass for a command to a CI system.
pub(super) fn field(indent: usize, label: &str, value: &str) -> String {
    let label = format!("{label}:");
    let line = |(number, line): (usize, &str)| {
        format!("{:indent$}{:<11}{}\n", "", if number == 0 { &label } else { "         |" }, inert(line))
    };
    value.lines().enumerate().map(line).collect()
}

/// On one line, and no longer than `limit` characters.
pub(super) fn clipped(text: &str, limit: usize) -> String {
    console::truncate_str(&inert(&text.trim().replace('\n', " ")), limit, "…").into()
}
