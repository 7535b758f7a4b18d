//! Scenario to cells. Pure: the lists of releases are handed in.

mod actions;
mod bisection;
mod cell;
mod combination;
mod effect;
mod equipment;
mod expand;
mod file;
mod filter;
mod flow;
mod known;
mod lint;
pub(crate) mod long_lived;
mod lower;
mod nodes;
mod placement;
mod releases;
mod select;
mod shard;
pub(crate) mod sharing;
pub(crate) mod stages;
mod step;
mod systems;
#[cfg(test)]
pub(crate) mod tests;
mod topology;
pub(crate) mod trial;
#[cfg(test)]
mod trial_tests;
mod variables;

pub(crate) use bisection::Bisection;
pub(crate) use cell::{Cell, NodePlan, Skip, Trial};
pub(crate) use combination::Combination;
pub(crate) use effect::is_heeded;
pub(crate) use expand::Setting;
pub(crate) use file::PlanFile;
pub(crate) use filter::Filters;
pub(crate) use lint::lint;
pub(crate) use releases::{Releases, Want};
pub(crate) use select::{Plan, each_cell, plan};
pub(crate) use shard::{deal, starting_point};
pub(crate) use step::{Action, Application, Delivery, Manner, Part, Probe, Recall, Script, Software, Step};
