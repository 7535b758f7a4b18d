//! Upgrades configuration agents through their own remote channel and checks that the node is
//! healthy afterwards.
//!
//! The product's interface is its command line, its scenario files and `results.json`. The library
//! offers only [`main`].

mod agent;
mod backend;
mod cache;
mod check;
mod cli;
mod command;
mod cores;
mod event;
mod host;
mod image;
mod location;
mod packages;
mod plan;
mod platform;
mod report;
mod results;
mod run;
mod scenario;
mod secrets;
mod shell;
mod state;
mod template;
mod transport;
mod tree;
mod version;
mod yaml;

pub use cli::main;
