//! `harness prove`

use std::path::PathBuf;

use super::engine;
use super::exit::{Exit, Failure};
use super::run::DEFAULT_OUTPUT;
use super::selection::Target;
use super::variants::{self, Build, Judging, Variants};
use crate::report::{OutputFolder, inert, summary};
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The working tree with the fix. It takes the place of the path's last version
    #[arg(long, value_name = "FOLDER")]
    checkout: PathBuf,
    #[command(flatten)]
    judging: Judging,
    /// The folder for results, reports and logs
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    output: PathBuf,
}

pub(super) async fn run(Arguments { target, checkout, judging, output }: Arguments) -> Result<Exit, Failure> {
    OutputFolder::retire(&output)?;
    variants::validate(&target, &judging)?;
    let folder = checkout
        .canonicalize()
        .map_err(|cause| InputError::new(format!("cannot read {}: {cause}", checkout.display())))?;
    engine::in_session(target.overrides.offline, async |session| {
        let variants = Variants::of(&target, &judging, session, false).await?;
        let name = variants.path.0[variants.moving].to_string();
        let (release, tree) =
            (variants.at(&Build::Release(name.clone())).await?, variants.at(&Build::Checkout(folder, None)).await?);
        let results = variants.run(&[&release, &tree], &output).await?;
        let (exit, conclusion) = match [&release, &tree].map(|variant| variants.judge(variant, &results).0) {
            [Ok(false), Ok(true)] => {
                (Exit::SUCCESS, format!("The fix is proven: {name} fails, and the working tree passes."))
            }
            [Ok(true), _] => (
                Exit::FAILED,
                format!("Nothing is proven: {name} does not fail, so the scenario does not show the bug."),
            ),
            [_, Ok(false)] => (Exit::FAILED, "The fix is not proven: the working tree fails.".into()),
            [Err(why), _] | [_, Err(why)] => {
                (Exit::ERROR, format!("Nothing is proven, since one of the two cannot be tested: {why}"))
            }
        };
        super::print(&format!("{}\n{}", summary::render(&results, &output, summary::Detail::Full), inert(&conclusion)))
            .map(|()| exit)
    })
    .await
}
