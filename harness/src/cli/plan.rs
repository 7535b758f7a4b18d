//! `harness plan`

use std::path::PathBuf;

use super::engine;
use super::exit::{Exit, Failure};
use super::selection::Target;
use crate::plan::{PlanFile, Releases};
use crate::session::resolve;
use crate::state::write_atomically;
use crate::words::counted;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The file to write
    #[arg(long, short, value_name = "FILE", default_value = "harness-plan.json")]
    output: PathBuf,
    /// Plan the cells' trials, for `harness explore`
    #[arg(long)]
    explore: bool,
}

pub(super) async fn run(Arguments { target, output, explore }: &Arguments) -> Result<Exit, Failure> {
    let mut selection = target.load()?;
    selection.scenario.is_for_other_hosts = true;
    selection.scenario.explores = explore.then(Vec::new);
    let plan = |releases: &Releases| selection.plan(&target.filters, releases);
    engine::in_session_for(&plan(&Releases::default())?, target.overrides.offline, async |session| {
        let (plan, releases) = resolve::from_sources(session, plan).await?;
        if plan.cells.is_empty() {
            return Err(Failure::new(Exit::NOTHING_RAN, selection.nothing_matches()));
        }
        // A run goes on without a source that it cannot list. A plan would leave its versions open.
        if let Some(error) = plan.wants().find_map(|want| session.store.why_unlisted(&want.listing)) {
            return Err(error.into());
        }
        let text = serde_json::to_vec_pretty(&PlanFile::new(&selection.scenario.name, &plan, &releases))
            .map_err(Failure::testbed)?;
        let write = || write_atomically(&std::path::absolute(output)?, &text);
        write().map_err(|cause| Failure::testbed(format!("cannot write {}: {cause}", output.display())))?;
        super::print(&format!("Wrote {} to {}", counted(plan.cells.len(), "cell"), output.display()))
            .map(|()| Exit::SUCCESS)
    })
    .await
}
