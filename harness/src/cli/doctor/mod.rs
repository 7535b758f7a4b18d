//! `harness doctor`

mod host;
mod platform;

use std::path::PathBuf;

use super::exit::{Exit, Failure};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Try this platform: test what the harness assumes of it, and upgrade a small agent there
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,
    /// The scenario that defines the platform, if it is one of your own
    #[arg(long, requires = "platform")]
    scenario: Option<String>,
    /// Try it on this machine of yours
    #[arg(long, value_name = "[USER@]HOST[:PORT]", requires = "platform")]
    host: Option<String>,
    /// Try it on this Vagrant box
    #[arg(long = "box", value_name = "BOX", requires = "platform", conflicts_with = "host")]
    vagrant_box: Option<String>,
    /// Try it on docker, qemu, vagrant, ssh or local
    #[arg(long, requires = "platform")]
    backend: Option<String>,
    /// Let the backend local change this very machine, as root
    #[arg(long, requires = "platform")]
    allow_local: bool,
    /// The folder for the results and logs of that try
    #[arg(long, short, value_name = "DIR", default_value = "harness-doctor")]
    output: PathBuf,
}

pub(super) async fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    match &arguments.platform {
        Some(name) => platform::run(name, arguments).await,
        None => host::run().await,
    }
}
