//! The cells that a command line asks for.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::expand::expand;
use super::lower::lower;
use super::{Cell, Combination, Filters, Releases, Setting, Want};
use super::{effect, known, trial};
use crate::packages::Listing;
use crate::scenario::Scenario;
use crate::yaml::Errors;
use crate::yaml::InputError;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) cells: Vec<(Combination, Cell)>,
    /// What decides which cells there are.
    pub(crate) matrix_wants: Vec<Want>,
    /// Which cells there are depends on the published releases.
    pub(crate) has_ranges: bool,
    matrix_warnings: Vec<InputError>,
    /// Lists that need not be looked up.
    settled: HashSet<Listing>,
}

impl Plan {
    pub(crate) fn of_one(
        scenario: &Scenario,
        combination: Combination,
        releases: &Releases,
    ) -> Result<Self, InputError> {
        let cell = lower(scenario, &combination, releases)?;
        Ok(Self { cells: vec![(combination, cell)], ..Self::default() })
    }

    pub(crate) fn matrix_warnings(&self) -> Vec<String> {
        self.matrix_warnings.iter().map(|warning| crate::secrets::mask(&warning.to_string())).collect()
    }

    /// Each once, however many cells it is about.
    pub(crate) fn warnings(&self) -> IndexSet<String> {
        let of_cells = self.cells.iter().filter(|(_, cell)| cell.skip.is_none()).flat_map(|(_, cell)| &cell.warnings);
        self.matrix_warnings.iter().chain(of_cells).map(ToString::to_string).collect()
    }

    /// Everything that must be looked up before the cells can run.
    pub(crate) fn wants(&self) -> impl Iterator<Item = &Want> {
        self.cells
            .iter()
            .filter(|(_, cell)| cell.skip.is_none())
            .flat_map(|(_, cell)| &cell.wants)
            .chain(&self.matrix_wants)
            .filter(|want| !self.settled.contains(&want.listing))
    }

    pub(crate) fn forget_wants(&mut self, is_settled: impl Fn(&Listing) -> bool) {
        self.settled = self
            .wants()
            .map(|want| &want.listing)
            .collect::<HashSet<_>>()
            .into_iter()
            .filter(|listing| is_settled(listing))
            .cloned()
            .collect();
        self.matrix_wants.retain(|want| !self.settled.contains(&want.listing));
    }
}

pub(crate) fn plan(
    scenario: &Scenario,
    settings: &[Setting],
    filters: &[String],
    releases: &Releases,
) -> Result<Plan, InputError> {
    let mut cells = Vec::new();
    let plan = each_cell(scenario, settings, filters, releases, |combination, mut cell| {
        // A plan may hold thousands of cells, whose lists' spare room would outweigh the rest.
        cell.steps.shrink_to_fit();
        cell.nodes.shrink_to_fit();
        cell.wants.shrink_to_fit();
        cells.push((combination, cell));
    })?;
    Ok(Plan { cells, ..plan })
}

/// Hands over each cell that the filters pick, and returns a plan without them. It finds the mistakes of every cell,
/// picked or not, but looks up versions only for cells that will run.
pub(crate) fn each_cell(
    scenario: &Scenario,
    settings: &[Setting],
    filters: &[String],
    releases: &Releases,
    mut take: impl FnMut(Combination, Cell),
) -> Result<Plan, InputError> {
    let mut errors = Errors::default();
    for find in [known::validate, effect::refuse_unread_axes, effect::refuse_unknown_optional] {
        errors.note(find(scenario));
    }
    let mut expansion = errors.note(expand(scenario, settings, releases)).unwrap_or_default();
    let unresolved = |combination: &Combination| lower(scenario, combination, &Releases::default());
    if let Some(only) = &scenario.explores {
        let trials = trial::multiply(scenario, only, std::mem::take(&mut expansion.combinations), unresolved);
        expansion.combinations = errors.note(trials).unwrap_or_default();
        // A trial on the controller has no use for the agents' via.
        expansion.vias.clear();
    }
    let is_id = |text: &str| {
        text.starts_with(&Combination::default().id(scenario))
            && expansion.combinations.iter().any(|it| unresolved(it).is_ok_and(|cell| cell.id == text))
    };
    let (picker, mut ids, mut flags) = (Filters::new(filters, is_id)?, HashSet::new(), scenario.flags.clone());
    for combination in std::mem::take(&mut expansion.combinations) {
        let Some(cell) = errors.note(unresolved(&combination)) else { continue };
        expansion.vias.retain(|via| cell.axes.get("via") != Some(&via.label));
        flags.retain(|flag| !effect::is_heeded(flag, &cell));
        if !ids.insert(cell.id.clone()) || !picker.picks(&cell.id) {
            continue;
        }
        let resolved = if cell.skip.is_none() && !releases.0.is_empty() {
            lower(scenario, &combination, releases)
        } else {
            Ok(cell)
        };
        errors.note(resolved).into_iter().for_each(|cell| take(combination.clone(), cell));
    }
    errors.finish()?;
    if expansion.wants.iter().all(|want| releases.0.contains_key(&want.listing)) {
        let of_vias = expansion.vias.iter().map(|via| {
            via.node
                .place
                .error(format!("no upgrade would be sent by the via {}", via.label))
                .help("each names its own, or there is none; remove those, or this one")
        });
        let of_flags = flags
            .iter()
            .map(|flag| flag.place.error("no cell makes use of this").help("correct its name, or leave it out"));
        let idle = picker.idle(&ids).into_iter().map(|text| {
            InputError::new(format!("the filter `{text}` picks no cell")).help("`harness list` shows their ids")
        });
        Errors::collect::<(), ()>(of_vias.chain(of_flags).chain(idle).map(Err))?;
    }
    Ok(Plan {
        has_ranges: !expansion.wants.is_empty(),
        matrix_wants: expansion.wants,
        matrix_warnings: expansion.warnings,
        ..Plan::default()
    })
}
