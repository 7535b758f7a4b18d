//! `harness init`

use std::io::Write;
use std::path::PathBuf;

use super::exit::{Exit, Failure};
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// The scenario's name under ./scenarios, or a path that ends in .yaml
    #[arg(default_value = "my-upgrade")]
    name: String,
}

pub(super) fn run(Arguments { name }: &Arguments) -> Result<Exit, Failure> {
    let is_path = name.ends_with(".yaml") || name.ends_with(".yml");
    let path = PathBuf::from(if is_path { name.clone() } else { format!("scenarios/{name}.yaml") });
    if path.exists() {
        return Err(InputError::new(format!("{} already exists", path.display()))
            .help("give another name: `harness init NAME`")
            .into());
    }
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::File::create_new(&path)?.write_all(include_bytes!("starter.yaml"))
    };
    write().map_err(|cause| Failure::testbed(format!("cannot write {}: {cause}", path.display())))?;
    super::print(&format!("Wrote {}. Run it with: harness run {}", path.display(), crate::shell::quote(name)))
        .map(|()| Exit::SUCCESS)
}
