//! The binary, used as people use it. All but `architecture`, `documents` and `scenario_files` need a
//! Docker engine, and fail without one.

mod agents;
mod apply;
mod architecture;
mod beginnings;
mod bisect;
mod borrowed;
mod checks;
mod cleanup;
mod documents;
mod faults;
mod flags;
mod fleet;
mod lasting;
mod load;
mod nightly;
mod platforms;
mod project;
mod salt;
mod scenario_files;
mod server;
mod sources;
mod steps;
mod stored;
mod testbed;
mod windows;
