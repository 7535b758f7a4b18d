//! Packages built from a working tree, with its uncommitted changes.

use std::io;
use std::path::Path;

use super::{PackageSet, Recipe, Store};
use crate::cache;
use crate::image::BuildError;
use crate::location::Location;
use crate::platform::Manager;
use crate::transport::Upload;
use crate::version::Version;

const TREE: &str = "/build/checkout";

impl Store {
    pub(super) async fn build_checkout(
        &self,
        recipe: &Recipe,
        tree: &Path,
        manager: Manager,
    ) -> Result<PackageSet, BuildError> {
        let (format, root) = (manager.format().to_string(), tree.to_owned());
        let build = async {
            let read = tokio::task::spawn_blocking(move || contents(&root)).await.map_err(io::Error::other).flatten();
            let (files, digest) =
                read.map_err(|cause| BuildError::Failed(format!("cannot read {}: {cause}", tree.display())))?;
            let name = format!("checkout-{digest}-{format}-{}-{}", self.workshop.engine.architecture, recipe.key()?);
            let start = self.recipe_builder(recipe, manager, format!("build {format} packages of {}", tree.display()));
            let command = recipe
                .command("build.sh", &[Version::dev().as_str(), &format])
                .env("CHECKOUT", TREE)
                .env("CHECKOUT_ID", &digest[..7]);
            self.cached_set(&name, start, async |builder| {
                builder.put(&files).await?;
                builder.run(command).await.map(drop)
            })
            .await
        };
        self.sets.get(&format!("{format} of {} by {recipe:?}", tree.display()), build).await
    }
}

/// The tree's files, and a digest that changes with any of them.
fn contents(tree: &Path) -> io::Result<(Vec<Upload>, String)> {
    let (mut uploads, mut inputs) = (Vec::new(), Vec::new());
    for name in file_names(tree)? {
        let (path, mode) = (tree.join(&name), Location::Disk(tree.join(&name)).mode()?);
        inputs.push(format!("{name} {mode} {}", cache::digest_of(&path)?));
        uploads.push(Upload::host_file(format!("{TREE}/{name}"), path).mode(mode));
    }
    Ok((uploads, cache::key(inputs)))
}

/// In a git repository, what git tracks or would offer to add; elsewhere, everything.
fn file_names(tree: &Path) -> io::Result<Vec<String>> {
    if !tree.join(".git").exists() {
        return Location::Disk(tree.into()).files();
    }
    let listed = std::process::Command::new("git")
        .current_dir(tree)
        .args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        .output()?;
    if !listed.status.success() {
        return Err(io::Error::other(format!("git ls-files: {}", String::from_utf8_lossy(&listed.stderr).trim())));
    }
    let mut names: Vec<String> = String::from_utf8_lossy(&listed.stdout).split('\0').map(Into::into).collect();
    // git still lists a file that was deleted and not yet committed.
    names.retain(|name| tree.join(name).is_file());
    names.sort();
    Ok(names)
}
