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
mod git;
mod guest;
mod host;
mod image;
mod location;
mod node;
mod observe;
mod outcome;
mod packages;
mod plan;
mod platform;
mod report;
mod results;
mod scenario;
mod schedule;
mod secrets;
mod session;
mod shell;
mod state;
mod step;
mod template;
mod testbed;
mod transport;
mod tree;
mod version;
mod words;
mod yaml;

pub use cli::main;
