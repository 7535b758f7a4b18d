//! A folder as it was at a git revision. The user's index and working files are not touched.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::location::Location;

/// The mode by which git lists a submodule.
const SUBMODULE: &str = "160000 commit ";

pub(super) struct Export {
    pub(super) folder: PathBuf,
    _files: TempDir,
}

/// The whole repository is written out, since a link in the folder may lead to another part of it.
pub(super) fn export(folder: &Location, rev: &str) -> io::Result<Export> {
    let Location::Disk(folder) = folder else {
        return Err(io::Error::other("a built-in folder has no revisions"));
    };
    // The folder may have been renamed since that revision.
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(&folder);
    let top = PathBuf::from(git(existing, None, &["rev-parse", "--show-toplevel"])?.trim_end_matches('\n'));
    let below = Path::new(git(existing, None, &["rev-parse", "--show-prefix"])?.trim_end_matches('\n'))
        .join(folder.strip_prefix(existing).map_err(io::Error::other)?);
    let files = tempfile::tempdir()?;
    write_out(&top, rev, &below, files.path())?;
    Ok(Export { folder: files.path().join(below), _files: files })
}

/// Includes the submodules that lie in `wanted`.
fn write_out(repository: &Path, rev: &str, wanted: &Path, to: &Path) -> io::Result<()> {
    let tree =
        git(repository, None, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{rev}^{{tree}}")])
            .map_err(|_| {
                io::Error::other(format!(
                    "{} has no revision `{rev}`; a shallow clone needs a `git fetch` of it",
                    repository.display()
                ))
            })?;
    let scratch = tempfile::tempdir()?;
    let index = Some(scratch.path().join("index"));
    git(repository, index.as_deref(), &["read-tree", tree.trim()])?;
    git(repository, index.as_deref(), &["checkout-index", "--all", &format!("--prefix={}/", to.display())])?;

    let listing = git(repository, None, &["ls-tree", "-r", "-z", tree.trim()])?;
    let submodules = listing.split('\0').filter_map(|entry| entry.strip_prefix(SUBMODULE)?.split_once('\t'));
    for (commit, path) in submodules.filter(|(_, path)| Path::new(path).starts_with(wanted)) {
        if !repository.join(path).join(".git").exists() {
            return Err(io::Error::other(format!(
                "the submodule {path} is missing; run `git submodule update --init`"
            )));
        }
        write_out(&repository.join(path), commit, Path::new(""), &to.join(path))?;
    }
    Ok(())
}

fn git(folder: &Path, index: Option<&Path>, arguments: &[&str]) -> io::Result<String> {
    let mut command = Command::new("git");
    command.current_dir(folder).args(arguments).envs(index.map(|index| ("GIT_INDEX_FILE", index)));
    let output = command.output().map_err(|cause| io::Error::other(format!("cannot run git: {cause}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!("git: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
