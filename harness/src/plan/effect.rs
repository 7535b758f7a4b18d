//! Refuses what a scenario or a command line asks for and that would have no effect. Otherwise a green cell would
//! seem to have tested it.

use super::combination::Combination;
use super::expand::axis_names;
use super::{Action, Cell, Manner};
use crate::packages::Source;
use crate::scenario::{CheckId, Flag, Matrix, Pattern, PlatformPath, Scenario};
use crate::yaml::Located;
use crate::yaml::{Errors, InputError, Node, suggest};

/// A free axis that nothing reads makes cells that differ only in name.
pub(super) fn refuse_unread_axes(scenario: &Scenario) -> Result<(), InputError> {
    let Some(matrix) = &scenario.file.matrix else { return Ok(()) };
    let is_read = |axis: &String| {
        Matrix::AXES.contains(&axis.as_str())
            || scenario.axes_read.contains(axis)
            || scenario.file.known_failures.iter().any(|known| known.when.contains_key(axis))
    };
    let refuse = |axis: &String| {
        let in_include = || matrix.include.iter().flat_map(Node::entries).flatten().find(|(key, _)| key.value == *axis);
        let place =
            matrix.axes.get(axis).map(|values| &values.place).or_else(|| in_include().map(|(key, _)| &key.place));
        let help = format!(
            "read it as `${{{{ matrix.{axis} }}}}`, or use --repeat to run a cell several times; among the harness's own axes, {}",
            suggest(axis, Matrix::AXES)
        );
        Err::<(), _>(place.unwrap_or(&scenario.place).error(format!("nothing reads the axis `{axis}`")).help(help))
    };
    Errors::collect(axis_names(matrix)?.iter().filter(|axis| !is_read(axis)).map(refuse))
}

/// An entry of `optional` that names no platform is a slip.
pub(super) fn refuse_unknown_optional(scenario: &Scenario) -> Result<(), InputError> {
    let names: Vec<_> = scenario.platforms.all().map(|platform| platform.name.as_str()).collect();
    let is_known = |pattern: &&Located<Pattern>| {
        names
            .iter()
            .any(|name| ["", "-amd64", "-arm64"].iter().any(|suffix| pattern.matches(&format!("{name}{suffix}"))))
    };
    Errors::collect(scenario.file.optional.iter().filter(|pattern| !is_known(pattern)).map(|pattern| {
        Err::<(), _>(
            pattern.place.error("this names no platform").help(format!("expected one of: {}", names.join(", "))),
        )
    }))
}

pub(super) fn refuse_in_cell(combination: &Combination, cell: &Cell) -> Result<(), InputError> {
    if let Some(PlatformPath { first, .. }) = combination.0.get("platform").map(|it| it.node.decode()).transpose()?
        && cell.nodes.iter().flat_map(|node| node.platform.lineage()).all(|own| own.name != first.value)
    {
        return Err(first
            .place
            .error(format!("no node of this cell would run on {}", first.value))
            .help("each has a `platform` of its own; remove those, or the axis"));
    }
    let lists_loader = |action: &Action| match action {
        Action::Check(ids) => ids.contains(&CheckId::Loader),
        other => other.boots() || matches!(other, Action::Upgrade { .. }),
    };
    match cell.checks.loader.require.first().filter(|_| !cell.steps.iter().any(|step| lists_loader(&step.action))) {
        Some(required) => Err(required
            .place
            .error("no step of this cell runs `loader`, so this would not be required")
            .help("add the step `check: loader`")),
        None => Ok(()),
    }
}

/// The combination with the via that the cell's upgrades really take. It has none if they take several, or if
/// there is no upgrade.
pub(super) fn as_it_runs(
    scenario: &Scenario,
    combination: &Combination,
    cell: &Cell,
) -> Result<Combination, InputError> {
    let taken: Vec<_> = cell
        .steps
        .iter()
        .filter_map(|step| match &step.action {
            Action::Upgrade { via, manner: Manner::Upgrade, .. } => Some(&via.name),
            _ => None,
        })
        .collect();
    let mut combination = combination.clone();
    if combination.label("via").is_some_and(|named| taken.iter().all(|via| via.value != named))
        && !scenario.axes_read.iter().any(|axis| axis == "via")
    {
        match taken.first().filter(|first| taken.iter().all(|via| via.value == first.value)) {
            Some(only) => combination.set("via", &Node::text(only, only.place.clone()))?,
            None => drop(combination.0.shift_remove("via")),
        }
    }
    Ok(combination)
}

pub(crate) fn is_heeded(flag: &Flag, cell: &Cell) -> bool {
    match flag {
        Flag::Source(source) => (0..cell.nodes.len()).any(|node| {
            let software = cell.software_of(node).map(|software| &software.release);
            cell.releases_of(node).chain(software).any(|release| provides(source, &release.source))
        }),
        Flag::Pin(name) => cell.wants.iter().any(|want| want.exact.is_none() && want.name.as_ref() == Some(name)),
        Flag::Host(machine) => cell.nodes.iter().any(|node| node.borrowed().as_ref() == Some(machine)),
        Flag::Box(platform) => cell.nodes.iter().any(|node| node.platform.name == *platform),
    }
}

/// The releases beside a checkout's `dev` are built by its recipe.
fn provides(given: &Source, used: &Source) -> bool {
    match (given, used) {
        (Source::Checkout { recipe, .. }, Source::Recipe(used)) => recipe == used,
        _ => given == used,
    }
}
