//! `harness bisect`

mod commits;
mod releases;

use std::path::PathBuf;
use std::time::Instant;

use super::engine;
use super::exit::{Exit, Failure};
use super::run::DEFAULT_OUTPUT;
use super::selection::Target;
use super::variants::{self, Build, Judging, Variants};
use crate::report::{failure, inert};
use crate::results::CellResult;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// A release, or with --checkout a revision, at which the cell passes. If it is newer than --bad, the fix is found
    #[arg(long, value_name = "VERSION")]
    good: String,
    /// One at which it fails
    #[arg(long, value_name = "VERSION")]
    bad: String,
    /// Search the commits of this git checkout. Its working tree is left alone
    #[arg(long, value_name = "FOLDER")]
    checkout: Option<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    /// Which end of the cell's path to move
    #[arg(long = "move", value_enum, default_value = "target")]
    end: End,
    /// Each step's results go to bisect/VERSION in this folder
    #[arg(long, short, value_name = "DIR", default_value = DEFAULT_OUTPUT)]
    output: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum End {
    Target,
    Start,
}

pub(super) async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    variants::validate(&arguments.target, &arguments.judging)?;
    let ends = match &arguments.checkout {
        Some(folder) => Ends::Commits(commits::Ends::read(folder, &arguments)?),
        None => Ends::Releases(releases::ends(&arguments)?),
    };
    engine::in_session(arguments.target.overrides.offline, async |session| {
        let variants =
            Variants::of(&arguments.target, &arguments.judging, session, arguments.end == End::Start).await?;
        let search = Search { arguments: &arguments, variants, last_bad: None };
        match ends {
            Ends::Commits(ends) => commits::search(search, ends).await,
            Ends::Releases(ends) => releases::search(search, ends).await,
        }
    })
    .await
}

enum Ends {
    Releases([crate::version::Version; 2]),
    Commits(commits::Ends),
}

/// What both kinds of search do at each step.
struct Search<'a> {
    arguments: &'a Arguments,
    variants: Variants<'a>,
    last_bad: Option<CellResult>,
}

impl Search<'_> {
    /// Whether it is good; the inner error says why there is no telling. `name` is one word, and `label` is for people.
    async fn try_one(
        &mut self,
        build: &Build,
        name: &str,
        label: &str,
    ) -> Result<(Result<bool, String>, CellResult), Failure> {
        let (started, variant) = (Instant::now(), self.variants.at(build).await?);
        let results = self.variants.run(&[&variant], &self.arguments.output.join("bisect").join(name)).await?;
        let (good, result) = self.variants.judge(&variant, &results);
        let word = match &good {
            Ok(good) => if *good { "good" } else { "bad" }.into(),
            Err(why) => format!("cannot be tested: {}", why.lines().next().unwrap_or_default()),
        };
        let how = if variant.cell.path.len() == 1 { " (as an install)" } else { "" };
        super::print(&inert(&format!("{label}: {word}{how}, after {} s", started.elapsed().as_secs())))?;
        if good == Ok(false) {
            self.last_bad = Some(result.clone());
        }
        Ok((good, result.clone()))
    }

    async fn confirm(&mut self, build: &Build, name: &str, is_good: bool) -> Result<(), Failure> {
        let (flag, given, verb) = match is_good {
            true => ("--good", &self.arguments.good, "fails"),
            false => ("--bad", &self.arguments.bad, "does not fail"),
        };
        match self.try_one(build, name, given).await? {
            (Ok(good), _) if good == is_good => Ok(()),
            (Ok(_), result) => Err(Failure::new(
                Exit::FAILED,
                format!("{flag} {given} {verb}, so there is nothing to search for\n{}", failure::describe(&result)),
            )),
            (Err(why), _) => Err(Failure::testbed(format!("{given} cannot be tested: {why}"))),
        }
    }

    async fn conclude(&self, conclusion: &str, answer: &Build, name: &str) -> Result<Exit, Failure> {
        let findings = self.last_bad.as_ref().map(failure::describe).unwrap_or_default();
        let (conclusion, command) =
            (conclusion.lines().map(inert).collect::<Vec<_>>().join("\n"), self.variants.at(answer).await?.command);
        super::print(&format!("\n{findings}\n{conclusion}\nTo run {name}: {command}")).map(|()| Exit::SUCCESS)
    }
}
