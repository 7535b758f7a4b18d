//! Reads a git repository: a folder as it was at a revision, and its history. The user's index and working files are not touched.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::location::Location;

/// The mode by which git lists a submodule.
const SUBMODULE: &str = "160000 commit ";

pub(crate) struct Export {
    pub(crate) folder: PathBuf,
    _files: TempDir,
}

/// The whole repository is written out, since a link in the folder may lead to another part of it.
pub(crate) fn export(folder: &Location, rev: &str) -> io::Result<Export> {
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

/// The full name of the commit that `rev` stands for. A release may be given without the `v` of its tag.
pub(crate) fn commit(folder: &Path, rev: &str) -> io::Result<String> {
    git(folder, None, &["rev-parse", "--git-dir"])?;
    let find = |rev: &str| {
        git(folder, None, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{rev}^{{commit}}")])
    };
    let missing = |_| {
        io::Error::other(format!(
            "{} has no revision `{rev}`; a shallow clone needs a `git fetch` of it",
            folder.display()
        ))
    };
    Ok(find(rev).or_else(|_| find(&format!("v{rev}"))).map_err(missing)?.trim().into())
}

pub(crate) fn is_ancestor(folder: &Path, older: &str, newer: &str) -> io::Result<bool> {
    Ok(git(folder, None, &["rev-list", "--max-count=1", older, &format!("^{newer}")])?.is_empty())
}

/// A commit that a search may try.
pub(crate) struct Candidate {
    pub(crate) commit: String,
    pub(crate) tags: Vec<String>,
}

/// The commits of `newer` that none of `older` has. The one that halves them best comes first.
pub(crate) fn candidates(folder: &Path, newer: &str, older: &[String]) -> io::Result<Vec<Candidate>> {
    let arguments =
        [vec!["rev-list", "--bisect-all", newer, "--not"], older.iter().map(String::as_str).collect()].concat();
    let (listed, tags) = (
        git(folder, None, &arguments)?,
        git(folder, None, &["show-ref", "--tags", "--dereference"]).unwrap_or_default(),
    );
    let candidate = |commit: &str| {
        let own = tags.lines().filter_map(|line| line.strip_prefix(commit)?.strip_prefix(" refs/tags/"));
        Candidate { commit: commit.into(), tags: own.map(|tag| tag.trim_end_matches("^{}").into()).collect() }
    };
    Ok(listed.lines().filter_map(|line| line.split(' ').next()).map(candidate).collect())
}

/// Its short name and its subject.
pub(crate) fn describe(folder: &Path, commit: &str) -> io::Result<String> {
    Ok(git(folder, None, &["log", "--max-count=1", "--no-show-signature", "--format=%h %s", commit])?.trim().into())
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
