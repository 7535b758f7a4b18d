//! The command line: a file for each verb.

mod bisect;
mod clean;
mod conclusion;
mod destroy;
mod doctor;
mod engine;
mod exit;
mod exploration;
mod explore;
mod export;
mod init;
mod kept;
mod kitchen;
mod list;
mod long_lived;
mod package_pair;
mod plan;
mod prove;
mod provision;
#[cfg(test)]
mod reference_tests;
mod report;
mod run;
mod selection;
mod shell;
mod snapshot;
mod status;
mod subset;
mod up;
mod validate;
mod variants;
mod versions_report;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::backend::relay;
use crate::secrets;
use exit::{Exit, Failure};

const EXAMPLES: &str = "\
Examples:
  harness run upgrade-matrix
  harness run upgrade-matrix --set platform=debian-12 --set 'path=3006.28 -> 3006.29'
  harness run bugs/dpkg-interrupted --shell-on-failure
  harness up managed-master
  harness bisect bugs/loader-virtualname 3006.27 --check loader --good 3006.25 --bad 3006.27";

const RUN_EXAMPLES: &str = "\
Examples:
  harness run upgrade-matrix debian-12 '!pkg.install'
  harness run my-upgrade --set 'path=3006.x -> 3007.x' --keep failed
  harness run upgrade-matrix windows --host windows-2022=admin@lab-3
  harness run nightly --plan harness-plan.json --shard 2/3 --output shard-2";

const EXPLORE_EXAMPLES: &str = "\
Examples:
  harness explore acme_1.0-1_amd64.deb acme_1.1-1_amd64.deb
  harness explore my-upgrade debian-12 --only 'service-*' --only purge
  harness explore my-upgrade --budget 10m --soak 30s";

const REPORT_EXAMPLES: &str = "\
Example:
  harness report shard-* --plan harness-plan.json --baseline last-night --require debian";

/// Upgrades an agent through its own remote channel and checks that the node is healthy afterwards.
#[derive(Parser)]
#[command(name = "harness", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Run a scenario's cells
    #[command(after_help = RUN_EXAMPLES)]
    Run(run::Arguments),
    /// Try an upgrade in the circumstances of real machines, to find the bugs that a clean node hides
    #[command(after_help = EXPLORE_EXAMPLES)]
    Explore(explore::Arguments),
    /// List the scenarios, or one scenario's cell ids
    List(list::Arguments),
    /// Resolve a scenario's versions once, into a file for shards and reruns
    Plan(plan::Arguments),
    /// Merge the results of shards, compare them with an earlier run, and write the reports
    #[command(after_help = REPORT_EXAMPLES)]
    Report(report::Arguments),
    /// Check scenario files for mistakes
    Validate(validate::Arguments),
    /// Find the first release or commit at which a cell fails, or stops failing
    Bisect(bisect::Arguments),
    /// Show that a cell fails on its release and passes on a working tree
    Prove(prove::Arguments),
    /// Write a scenario to start from
    Init(init::Arguments),
    /// Print the JSON Schema of scenario files, for editors
    Schema {
        /// The schema of agent definitions instead
        #[arg(long)]
        agent: bool,
    },
    /// Run the first cell that the filters pick, and leave its nodes up
    Up(up::Arguments),
    /// Sync the tree to nodes that are up, and apply it again
    Provision(provision::Arguments),
    /// List the nodes that are up or kept from this folder
    Status(status::Arguments),
    /// Open a shell on a kept node
    Shell(shell::ShellArguments),
    /// Run a command on a kept node, and exit as it does
    Exec(shell::ExecArguments),
    /// Save or restore the disk and memory of a kept virtual machine
    Snapshot(snapshot::Arguments),
    /// Write a scenario's nodes for another tool
    #[command(subcommand)]
    Export(export::Arguments),
    /// Remove kept nodes
    Destroy(destroy::Arguments),
    /// Check that this host, or a platform, can run scenarios
    Doctor(doctor::Arguments),
    /// Remove what dead runs left behind
    Clean(clean::Arguments),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(harness completions bash)")]
    Completions {
        /// The shell that the script is for
        shell: clap_complete::Shell,
    },
    #[command(name = relay::VERB, hide = true)]
    Relay,
}

/// Runs the command line of this process, and returns its exit code.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let given = std::env::args_os().chain(std::env::vars_os().map(|(_, value)| value));
    given.for_each(|text| secrets::remember_logins(&text.to_string_lossy()));
    let diagnostics = tracing_subscriber::fmt().with_env_filter(EnvFilter::from_env("HARNESS_LOG")).with_ansi(false);
    diagnostics.with_span_events(FmtSpan::CLOSE).with_writer(|| Masked).init();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let outcome = runtime.map_err(Failure::testbed).and_then(|runtime| runtime.block_on(dispatch(arguments.verb)));
    outcome.unwrap_or_else(|failure| failure.report()).into()
}

async fn dispatch(verb: Verb) -> Result<Exit, Failure> {
    if matches!(
        verb,
        Verb::Up(_)
            | Verb::Provision(_)
            | Verb::Status(_)
            | Verb::Shell(_)
            | Verb::Exec(_)
            | Verb::Destroy(_)
            | Verb::Snapshot(_)
    ) {
        engine::follow_kept_nodes()?;
    }
    match verb {
        Verb::Run(arguments) => run::run(arguments).await,
        Verb::Explore(arguments) => explore::run(arguments).await,
        Verb::List(arguments) => list::run(arguments).await,
        Verb::Plan(arguments) => plan::run(&arguments).await,
        Verb::Report(arguments) => report::run(&arguments),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "harness", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Exit::SUCCESS)
        }
        Verb::Validate(arguments) => validate::run(&arguments),
        Verb::Bisect(arguments) => bisect::run(arguments).await,
        Verb::Prove(arguments) => prove::run(arguments).await,
        Verb::Init(arguments) => init::run(&arguments),
        Verb::Schema { agent } => print(&format!("{:#}", crate::scenario::schema(agent))).map(|()| Exit::SUCCESS),
        Verb::Up(arguments) => up::run(arguments).await,
        Verb::Provision(arguments) => provision::run(arguments).await,
        Verb::Status(arguments) => status::run(&arguments).await,
        Verb::Shell(arguments) => shell::shell(&arguments).await,
        Verb::Exec(arguments) => shell::exec(&arguments).await,
        Verb::Destroy(arguments) => destroy::run(&arguments).await,
        Verb::Snapshot(arguments) => snapshot::run(&arguments).await,
        Verb::Export(arguments) => export::run(&arguments),
        Verb::Relay => relay::serve().map(|()| Exit::SUCCESS).map_err(Failure::testbed),
        Verb::Doctor(arguments) => doctor::run(&arguments).await,
        Verb::Clean(arguments) => clean::run(&arguments).await,
    }
}

/// Writes lines to standard output. A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), Failure> {
    let written = text.lines().try_for_each(|line| writeln!(std::io::stdout(), "{line}"));
    written.or_else(
        |cause| if cause.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(Failure::testbed(cause)) },
    )
}

/// Writes a message for the user to standard error, under a word such as "warning".
fn tell(kind: &str, message: &impl std::fmt::Display) {
    let lines: Vec<_> = secrets::mask(&message.to_string()).lines().map(crate::report::inert).collect();
    writeln!(std::io::stderr(), "{kind}: {}", lines.join("\n")).ok();
}

/// Standard error without secrets. Each record of the diagnostic log is written in one piece.
struct Masked;

impl Write for Masked {
    fn write(&mut self, record: &[u8]) -> std::io::Result<usize> {
        std::io::stderr().write_all(secrets::mask(&String::from_utf8_lossy(record)).as_bytes()).map(|()| record.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}
