//! The arguments that say which cells are meant.

use crate::location::Location;
use crate::plan::{self, Combination, Plan, Releases, Setting};
use crate::scenario::{self, Scenario};
use crate::template::Template;
use crate::yaml::{self, Mistake, Node, Place};

#[derive(clap::Args, Debug, Clone)]
pub(super) struct Overrides {
    /// Replace an axis of the matrix; repeat it for several values
    #[arg(long = "set", value_name = "AXIS=VALUE")]
    pub(super) settings: Vec<String>,
    /// Where packages come from: official, source, a name under `sources`, or such as '{dir: dist}'
    #[arg(long, value_name = "SOURCE")]
    pub(super) packages: Option<String>,
    /// Add or replace an entry of `sources`, as in 'rc={dir: dist}'
    #[arg(long = "source", value_name = "NAME=SOURCE")]
    pub(super) sources: Vec<String>,
    /// Use only what is in the cache, and fail on anything else
    #[arg(long)]
    pub(super) offline: bool,
}

pub(super) struct Selection {
    pub(super) scenario: Scenario,
    settings: Vec<Setting>,
    argument: String,
    overrides: Overrides,
}

/// A list or mapping is read as YAML. Anything else is text as typed, so `>=3006.20` needs no inner quotes.
pub(super) fn value(flag: &str, text: &str) -> Result<Node, Mistake> {
    if text.starts_with(['[', '{', '\'', '"']) {
        yaml::parse(flag, Location::Disk("argument".into()), text.into())
    } else {
        Ok(Node::text(text, Place::argument(flag, text)))
    }
}

fn pair(flag: &str, text: &str) -> Result<(String, Node), Mistake> {
    let pair = text.split_once('=').map(|(name, text)| (name.trim(), text.trim())).filter(|(_, text)| !text.is_empty());
    let (name, text) = pair.ok_or_else(|| Place::argument(flag, text).mistake(format!("{flag} takes NAME=VALUE")))?;
    Ok((name.into(), value(flag, text)?))
}

impl Selection {
    pub(super) fn load(argument: &str, overrides: &Overrides) -> Result<Self, Mistake> {
        let mut scenario = Scenario::load(&scenario::find(argument)?)?;
        let mut settings = Vec::new();
        for setting in &overrides.settings {
            let (axis, value) = pair("--set", setting)?;
            settings.push(Setting { axis, value });
        }
        for source in &overrides.sources {
            let (name, spec) = pair("--source", source)?;
            scenario.sources.insert(name, spec.decode()?);
        }
        if let Some(packages) = &overrides.packages {
            let value = value("--packages", packages)?;
            if scenario.file.matrix.as_ref().is_some_and(|matrix| matrix.axes.contains_key("packages")) {
                settings.push(Setting { axis: "packages".into(), value: value.clone() });
            }
            scenario.file.packages = Some(Template::new(value));
        }
        Ok(Self { scenario, settings, argument: argument.into(), overrides: overrides.clone() })
    }

    pub(super) fn plan(&self, filters: &[String], releases: &Releases) -> Result<Plan, Mistake> {
        plan::plan(&self.scenario, &self.settings, filters, releases)
    }

    /// The matrix's own entry for a cell, or where a range has hidden or dropped it, one made of its `axes`.
    pub(super) fn combination(&self, id: &str, axes: &[(String, String)]) -> Result<Combination, Mistake> {
        let cells = self.plan(&[], &Releases::default())?.cells;
        if let Some((combination, _)) = cells.into_iter().find(|(_, cell)| cell.id == id) {
            return Ok(combination);
        }
        let mut combination = Combination::default();
        axes.iter()
            .try_for_each(|(axis, label)| combination.set(axis, &Node::text(label, Place::argument(axis, label))))?;
        Ok(combination)
    }

    pub(super) fn nothing_matches(&self) -> String {
        format!("no cell matches; `harness list {}` shows their ids", crate::shell::quote(&self.argument))
    }

    /// The command that runs the cell `id` alone. `settings` replace any that name the same axis.
    pub(super) fn rerun(&self, settings: &[(&str, &str)], id: &str) -> String {
        let is_replaced = |axis: &str| {
            settings.iter().any(|(new, _)| *new == axis || *new == "path" && ["from", "to"].contains(&axis))
        };
        let kept = self
            .overrides
            .settings
            .iter()
            .zip(&self.settings)
            .filter(|(_, old)| !is_replaced(&old.axis))
            .map(|(text, _)| text.clone());
        let mut words = vec!["harness".into(), "run".into(), self.argument.clone()];
        words.extend(
            kept.chain(settings.iter().map(|(axis, value)| format!("{axis}={value}")))
                .flat_map(|setting| ["--set".into(), setting]),
        );
        words.extend(self.overrides.packages.iter().flat_map(|packages| ["--packages".into(), packages.clone()]));
        words.extend(self.overrides.sources.iter().flat_map(|source| ["--source".into(), source.clone()]));
        words.push(id.into());
        crate::shell::join(words)
    }
}
