//! The binary, used as people use it. All but `action`, `architecture`, `documents`, `guest_scripts` and
//! `scenario_files` need a Docker engine, and fail without one.

mod action;
mod agents;
mod apply;
mod architecture;
mod bisect;
mod borrowed;
mod checks;
mod cleanup;
mod doctor;
mod documents;
mod engines;
mod faithful;
mod faults;
mod flags;
mod fleet;
mod guest_scripts;
mod load;
mod long_lived;
mod nightly;
mod node_snapshots;
mod output;
mod platforms;
mod project;
mod salt;
mod scenario_files;
mod secrets;
mod server;
mod sources;
mod steps;
mod stored;
mod testbed;
mod verdicts;
mod whole_machine;
mod windows;
