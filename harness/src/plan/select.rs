//! The cells that a command line asks for.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::expand::expand;
use super::lower::lower;
use super::{Cell, Combination, Filters, Releases, Setting, Want};
use crate::packages::Listing;
use crate::scenario::Scenario;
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

/// Finds the mistakes of every cell, picked or not, but looks up versions only for cells that will run.
pub(crate) fn plan(
    scenario: &Scenario,
    settings: &[Setting],
    filters: &[String],
    releases: &Releases,
) -> Result<Plan, InputError> {
    let expansion = expand(scenario, settings, releases)?;
    let ids: HashSet<_> = expansion.combinations.iter().map(|(id, _)| id.as_str()).collect();
    let filters = Filters::new(filters, |text| ids.contains(text))?;
    let mut cells = Vec::new();
    for (id, combination) in expansion.combinations {
        let mut cell = lower(scenario, &combination, &Releases::default())?;
        if filters.picks(&id) {
            if cell.skip.is_none() && !releases.0.is_empty() {
                cell = lower(scenario, &combination, releases)?;
            }
            // A plan may hold thousands of cells, whose lists' spare room would outweigh the rest.
            cell.steps.shrink_to_fit();
            cell.nodes.shrink_to_fit();
            cell.wants.shrink_to_fit();
            cells.push((combination, cell));
        }
    }
    Ok(Plan {
        cells,
        has_ranges: !expansion.wants.is_empty(),
        matrix_wants: expansion.wants,
        matrix_warnings: expansion.warnings,
        settled: HashSet::new(),
    })
}
