//! Scenario to cells. Pure: the lists of releases are handed in.

mod actions;
mod beginning;
mod bisection;
mod cell;
mod combination;
mod expand;
mod filter;
mod flow;
mod known;
mod lasting;
mod lower;
mod nodes;
mod placement;
mod record;
mod releases;
mod select;
mod shard;
mod sharing;
mod systems;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use bisection::Bisection;
pub(crate) use cell::{Action, Application, Cell, Delivery, NodePlan, Probe, Script, Software, Step};
pub(crate) use combination::Combination;
pub(crate) use expand::Setting;
pub(crate) use filter::Filters;
pub(crate) use record::Record;
pub(crate) use releases::{Releases, Want};
pub(crate) use select::{Plan, plan};
