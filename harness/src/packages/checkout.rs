//! Packages built from a working tree, with its uncommitted changes.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::{Arc, PoisonError};

use super::recipe;
use super::{PackageSet, Recipe, Store};
use crate::cache;
use crate::command::Command;
use crate::git;
use crate::image::ShelfLife;
use crate::image::{BuildError, Builder};
use crate::location::Location;
use crate::platform::Manager;
use crate::transport::Upload;
use crate::version::Version;

const TREE: &str = "/build/checkout";
const KEPT: &str = "/build/kept";

pub(super) async fn build_checkout(
    store: &Store,
    recipe: &Recipe,
    tree: &Path,
    rev: Option<&str>,
    manager: Manager,
) -> Result<PackageSet, BuildError> {
    let (format, root, at) = (manager.format().to_string(), tree.to_owned(), rev.map(String::from));
    let build = async {
        let read = move || {
            let export = at.map(|rev| git::export(&Location::Disk(root.clone()), &rev)).transpose()?;
            contents(export.as_ref().map_or(&root, |export| &export.folder)).map(|contents| (contents, export))
        };
        let read = tokio::task::spawn_blocking(read).await.map_err(io::Error::other).flatten();
        let ((files, digest), _export) =
            read.map_err(|cause| BuildError::Failed(format!("cannot read {}: {cause}", tree.display())))?;
        let name = format!("checkout-{digest}-{format}-{}-{}", store.builds.engine.architecture, recipe.key()?);
        let start =
            recipe::recipe_builder(store, recipe, manager, format!("build {format} packages of {}", tree.display()));
        let command = recipe
            .command("build.sh", &[Version::dev().as_str(), &format])
            .env("CHECKOUT", TREE)
            .env("CHECKOUT_ID", &digest[..7]);
        store
            .cached_set(&name, ShelfLife::Unlimited, start, async |builder| {
                builder.put(&files).await?;
                match rev {
                    Some(_) => build_with_kept(store, builder, recipe.key()?, command).await,
                    None => builder.build(command).await,
                }
            })
            .await
    };
    store.sets.get(&format!("{format} of {} at {rev:?} by {recipe:?}", tree.display()), build).await
}

/// Commits are built one after another. So a recipe may write its costly parts to one file, which the next build gets.
async fn build_with_kept(
    store: &Store,
    builder: &Builder<'_>,
    recipe: String,
    command: Command,
) -> Result<(), BuildError> {
    let all = || store.kept.lock().unwrap_or_else(PoisonError::into_inner);
    let (earlier, stamp) =
        (all().get(&recipe).cloned(), Command::sh(&format!("stat -c %y {KEPT} 2>/dev/null || true")));
    builder.put(&Vec::from_iter(earlier.iter().map(|file| Upload::host_file(KEPT, file.to_path_buf())))).await?;
    let before = builder.run(stamp.clone()).await?;
    builder.build(command.env("KEPT", KEPT)).await?;
    if ![before, String::new()].contains(&builder.run(stamp).await?) {
        let file = tempfile::NamedTempFile::new().map_err(|cause| store.builds.cache.error(cause))?.into_temp_path();
        builder.get(KEPT, &file).await?;
        all().insert(recipe, Arc::new(file));
    }
    Ok(())
}

/// The tree's files, and a digest that changes with any of them.
fn contents(tree: &Path) -> io::Result<(Vec<Upload>, String)> {
    let (mut uploads, mut inputs) = (Vec::new(), Vec::new());
    for name in file_names(tree)? {
        let (path, mode) = (tree.join(&name), Location::Disk(tree.join(&name)).mode()?);
        inputs.push([name.as_encoded_bytes(), format!(" {mode} {}", cache::digest_of(&path)?).as_bytes()].concat());
        uploads.push(Upload::host_file(Upload::below(TREE, &name), path).mode(mode));
    }
    Ok((uploads, cache::key(inputs)))
}

/// In a git repository, what git tracks or would offer to add; elsewhere, everything.
fn file_names(tree: &Path) -> io::Result<Vec<OsString>> {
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
    let mut names: Vec<_> = listed.stdout.split(|byte| *byte == 0).map(crate::host::path_of).collect();
    // git still lists a file that was deleted and not yet committed.
    names.retain(|name| tree.join(name).is_file());
    names.sort();
    Ok(names)
}
