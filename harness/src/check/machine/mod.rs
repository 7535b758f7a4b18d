//! The checks of the whole machine. They need nothing from an agent's definition but its packages.

mod changes;
pub(super) mod files_kept;
pub(crate) mod fresh;
pub(crate) mod growth;
pub(crate) mod leftovers;
pub(crate) mod listening;
pub(super) mod other_services;
pub(crate) mod own_files;
pub(super) mod owners;
pub(super) mod privileges;
pub(crate) mod resources;
mod rest;
mod state;
#[cfg(test)]
pub(super) mod tests;
mod whole;

pub(super) use changes::Changes;
pub(crate) use rest::Rest;
pub(crate) use whole::Whole;
