//! What a cell's keys can read, and where its packages come from. Both are needed before there is a cell.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::packages::Source;
use crate::scenario::{Scenario, SourceSpec};
use crate::template::Variables;
use crate::yaml::{InputError, Node};

pub(super) fn variables(scenario: &Scenario, axes: &IndexMap<String, String>) -> Variables {
    let later = scenario.secrets.add_to(Variables::deferring(&["upgrade.", "node."]));
    axes.iter().fold(later, |all, (axis, label)| all.with(format!("matrix.{axis}"), label.as_str()))
}

/// `axis` is the cell's value of the axis `packages`.
pub(super) fn cell_source(
    scenario: &Scenario,
    axis: Option<&Node>,
    variables: &Variables,
) -> Result<Arc<Source>, InputError> {
    let source = match axis.or(scenario.file.packages.as_ref().map(|packages| &packages.0)) {
        Some(node) => scenario.source(&variables.fill(node)?.decode::<SourceSpec>()?, &node.place),
        None => scenario.named_source("official", &scenario.place),
    };
    source.map(Arc::new)
}
