//! Packages built from a release's source by a recipe's scripts, in a builder.

use std::sync::Arc;
use std::time::Duration;

use super::{Freshness, PackageSet, Recipe, Store};
use crate::cache::{self, Cache};
use crate::command::Command;
use crate::image::{BuildError, Builder};
use crate::platform::{Manager, Platform};
use crate::state::write_atomically;
use crate::transport::Upload;
use crate::version::Version;

const BUILD_DEADLINE: Duration = Duration::from_secs(3600);
const RECENT: Duration = Duration::from_secs(3600);

impl Recipe {
    pub(crate) const SCRIPTS: [&str; 3] = ["setup.sh", "versions.sh", "build.sh"];

    /// Each file's relative path and content.
    fn files(&self) -> Result<Vec<(String, Vec<u8>)>, BuildError> {
        let read = || {
            self.folder
                .files()?
                .into_iter()
                .map(|name| Ok((name.clone(), self.folder.join(&name).read()?)))
                .collect::<std::io::Result<_>>()
        };
        read().map_err(|cause| BuildError::Failed(format!("cannot read the recipe {}: {cause}", self.folder)))
    }

    /// Changes with anything that could change what the recipe makes.
    fn key(&self) -> Result<String, BuildError> {
        let files = self.files()?;
        let files = files.iter().flat_map(|(name, content)| [name.as_bytes(), content]);
        Ok(cache::key(files.chain(self.env.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]))))
    }

    fn command(&self, script: &str, arguments: &[&str]) -> Command {
        let argv = ["bash".into(), format!("/recipe/{script}")]
            .into_iter()
            .chain(arguments.iter().map(|word| word.to_string()));
        self.env
            .iter()
            .fold(Command::argv(argv).timeout(BUILD_DEADLINE), |command, (name, value)| command.env(name, value))
    }

    /// The list that an earlier run stored, if it is fresh enough. Needs no engine.
    pub(crate) fn stored_releases(&self, cache: &Cache, freshness: Freshness) -> Option<Vec<Version>> {
        let path = cache.entry(&format!("releases-{}", self.key().ok()?));
        let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        let fresh = freshness == Freshness::Any || freshness == Freshness::Recent && age < RECENT;
        fresh.then(|| std::fs::read_to_string(path).ok().map(|text| parse_releases(&text)))?
    }
}

fn parse_releases(text: &str) -> Vec<Version> {
    text.lines().filter_map(|line| line.trim().parse().ok()).collect()
}

impl Store {
    pub(super) async fn recipe_releases(
        &self,
        recipe: &Recipe,
        freshness: Freshness,
    ) -> Result<Vec<Version>, BuildError> {
        let cache = &self.workshop.cache;
        if let Some(releases) = recipe.stored_releases(cache, freshness) {
            return Ok(releases);
        }
        let builder =
            self.recipe_builder(recipe, Manager::Apt, format!("list the releases of {}", recipe.folder)).await?;
        let list = builder.finish(builder.run(recipe.command("versions.sh", &[])).await).await?;
        write_atomically(&cache.entry(&format!("releases-{}", recipe.key()?)), list.as_bytes())
            .map_err(|cause| cache.error(cause))?;
        Ok(parse_releases(&list))
    }

    pub(super) async fn build(
        &self,
        recipe: &Recipe,
        version: &Version,
        manager: Manager,
    ) -> Result<Arc<PackageSet>, BuildError> {
        let format = manager.format().to_string();
        let architecture = &self.workshop.engine.architecture;
        let name = format!("built-{version}-{format}-{architecture}-{}", recipe.key()?);
        let start = self.recipe_builder(
            recipe,
            manager,
            format!("build {format} packages of {version} with {}", recipe.folder),
        );
        self.cached_set(&name, start, async |builder| {
            builder.run(recipe.command("build.sh", &[version.as_str(), &format])).await.map(drop)
        })
        .await
    }

    async fn recipe_builder(&self, recipe: &Recipe, manager: Manager, work: String) -> Result<Builder<'_>, BuildError> {
        let files: Vec<_> = recipe
            .files()?
            .into_iter()
            .map(|(name, content)| Upload::bytes(format!("/recipe/{name}"), content))
            .collect();
        let setup: Vec<_> = files.iter().filter(|file| file.path == "/recipe/setup.sh").cloned().collect();
        let base = self.workshop.node_image(&Platform::default_linux()).await?;
        let run_setup = Command::argv(["bash", "/recipe/setup.sh"]).timeout(BUILD_DEADLINE);
        let image = self.workshop.derive("builder", &base, Manager::Apt, &setup, run_setup).await?;
        let builder = Builder::start(&self.workshop, &image, manager, work).await?;
        builder.put(&files).await?;
        Ok(builder)
    }
}
