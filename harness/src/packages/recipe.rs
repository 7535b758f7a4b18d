//! Packages built from a release's source by a recipe's scripts, in a builder.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use super::{PackageSet, Recipe, Store};
use crate::cache::{self, Cache};
use crate::command::Command;
use crate::image::ShelfLife;
use crate::image::{BuildError, Builder};
use crate::location::Location;
use crate::platform::{Manager, Platform};
use crate::transport::Upload;
use crate::version::Version;

const BUILD_DEADLINE: Duration = Duration::from_secs(3600);
const RECENT: Duration = Duration::from_secs(3600);
/// In a recipe's environment, the platform of its builder where that is not the usual one.
const BUILT_ON: &str = "HARNESS_BUILDER";

/// The built-in ones are named by what they give, since their folders mean nothing to a user.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location::Builtin(path) = &self.folder else {
            return write!(f, "the recipe {}", self.folder.without_detours());
        };
        match Vec::from_iter(path.split('/'))[..] {
            [.., "debian"] => f.write_str("the distribution's archive"),
            ["agents", agent, ..] => write!(f, "the source code of {agent}"),
            _ => write!(f, "the built-in example {path}"),
        }
    }
}

impl Recipe {
    pub(crate) const SCRIPTS: [&str; 3] = ["setup.sh", "versions.sh", "build.sh"];

    /// The built-in recipe that downloads packages from the distribution's archive.
    pub(crate) const FROM_ARCHIVE: &str = "guest/debian";

    /// `is_apart` is for a controller whose versions are not the agent's.
    pub(super) fn for_node(&self, platform: &Platform, is_apart: bool) -> Self {
        let (mut recipe, for_format) = (self.clone(), self.folder.join(platform.format.to_string()));
        if is_apart {
            recipe.env.insert("ROLE".into(), "controller".into());
        } else if !platform.os().is_linux() && for_format.is_dir() {
            // Installers take other tools than packages do, so they may have a recipe of their own.
            recipe.folder = for_format;
        }
        if self.folder == Location::builtin(Self::FROM_ARCHIVE) {
            let root = platform.lineage().last().and_then(|root| Platform::builtin(&root.name));
            let root =
                root.filter(|root| root.manager() == Manager::Apt && root.name != Platform::default_linux().name);
            recipe.env.extend(root.map(|root| (BUILT_ON.into(), root.name)));
        }
        recipe
    }

    /// Each file's relative path and content.
    fn files(&self) -> Result<Vec<(OsString, Vec<u8>)>, BuildError> {
        let unreadable =
            |what: &Location, cause| BuildError::Failed(format!("cannot read {what}, of a recipe: {cause}"));
        let read = |name: OsString| {
            let file = self.folder.join(&name);
            Ok((name, file.read_script().map_err(|cause| unreadable(&file, cause))?))
        };
        self.folder.files().map_err(|cause| unreadable(&self.folder, cause))?.into_iter().map(read).collect()
    }

    /// Changes with anything that could change what the recipe makes.
    pub(super) fn key(&self) -> Result<String, BuildError> {
        let files = self.files()?;
        let files = files.iter().flat_map(|(name, content)| [name.as_encoded_bytes(), content]);
        Ok(cache::key(files.chain(self.env.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]))))
    }

    pub(super) fn command(&self, script: &str, arguments: &[&str]) -> Command {
        let argv = ["bash".into(), format!("/recipe/{script}")]
            .into_iter()
            .chain(arguments.iter().map(|word| word.to_string()));
        self.env
            .iter()
            .fold(Command::argv(argv).timeout(BUILD_DEADLINE), |command, (name, value)| command.env(name, value))
    }

    fn list_name(&self) -> Result<String, BuildError> {
        Ok(format!("releases-{}", self.key()?))
    }

    /// The list that a run stored within the last hour. Needs no engine.
    pub(crate) fn recent_releases(&self, cache: &Cache) -> Option<Vec<Version>> {
        cache.read_text(&self.list_name().ok()?).filter(|(_, age)| *age < RECENT).map(|(text, _)| parse_releases(&text))
    }
}

fn parse_releases(text: &str) -> Vec<Version> {
    text.lines().filter_map(Version::from_line).collect()
}

/// A release never changes, so a list of any age serves while it has all the `exact` versions.
pub(super) async fn recipe_releases(
    store: &Store,
    recipe: &Recipe,
    exact: Option<&[Version]>,
) -> Result<Vec<Version>, BuildError> {
    let serves = |text: &str, age| {
        exact.map_or(age < RECENT, |wanted| wanted.iter().all(|version| parse_releases(text).contains(version)))
    };
    let fetch = async {
        let builder = recipe_builder(store, recipe, Manager::Apt, format!("list the releases in {recipe}")).await?;
        builder.finish(builder.run(recipe.command("versions.sh", &[])).await).await
    };
    Ok(parse_releases(&store.cached_text(&recipe.list_name()?, serves, fetch).await?))
}

pub(super) async fn build(
    store: &Store,
    recipe: &Recipe,
    version: &Version,
    manager: Manager,
) -> Result<PackageSet, BuildError> {
    let format = manager.format().to_string();
    let name = format!("built-{version}-{format}-{}-{}", store.builds.engine.architecture, recipe.key()?);
    let start = recipe_builder(store, recipe, manager, format!("build {format} packages of {version} from {recipe}"));
    store
        .cached_set(&name, ShelfLife::Unlimited, start, async |builder| {
            builder.build(recipe.command("build.sh", &[version.as_str(), &format])).await
        })
        .await
}

pub(super) async fn recipe_builder<'a>(
    store: &'a Store,
    recipe: &Recipe,
    manager: Manager,
    work: String,
) -> Result<Builder<'a>, BuildError> {
    store.builds.require_network(&work)?;
    let files: Vec<_> = recipe
        .files()?
        .into_iter()
        .map(|(name, content)| Upload::bytes(Upload::below("/recipe", &name), content))
        .collect();
    let platform =
        recipe.env.get(BUILT_ON).and_then(|name| Platform::builtin(name)).unwrap_or_else(Platform::default_linux);
    let image = store.builds.builder_image(&platform, &recipe.folder.join("setup.sh")).await?;
    let builder = Builder::start(&store.builds, &image, manager, work).await?;
    builder.put(&files).await?;
    Ok(builder)
}
