//! A user's tree of states or data, read from folders and git revisions.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::sync::Arc;

use crate::git;
use crate::location::Location;
use crate::yaml::{InputError, Located};

const MAX_FILES: usize = 50_000;
const MAX_BYTES: u64 = 512 << 20;
/// Tools keep their own data in these, beside a tree's files.
const LEFT_OUT: [&str; 6] = [".git", ".hg", ".svn", ".vagrant", ".venv", "__pycache__"];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Root {
    pub(crate) source: Source,
    /// `None` for the files as they are now.
    pub(crate) rev: Option<String>,
    /// Its own path inside the tree, which is empty for a folder at the top.
    pub(crate) path: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Folder(Location),
    File(Location),
    Text { text: String, origin: String },
}

impl fmt::Display for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Folder(location) | Source::File(location) => f.write_str(&self.at_revision(location)),
            Source::Text { origin, .. } => f.write_str(origin),
        }
    }
}

#[derive(Debug)]
pub(crate) struct File {
    /// Where the user finds it.
    pub(crate) origin: String,
    pub(crate) content: Vec<u8>,
    pub(crate) mode: u32,
}

/// By path below the root.
pub(crate) type Files = BTreeMap<OsString, File>;

/// Each root is read once, so that every cell of a run sees the same files whatever is edited meanwhile.
#[derive(Debug, Default)]
pub(crate) struct Trees(HashMap<Root, Arc<Files>>);

impl Trees {
    pub(crate) fn read<'a>(roots: impl IntoIterator<Item = &'a Located<Root>>) -> Result<Self, InputError> {
        let mut trees = Self::default();
        for root in roots {
            if !trees.0.contains_key(&root.value) {
                let files =
                    root.read().map_err(|cause| root.place.error(format!("cannot read {}: {cause}", root.value)));
                trees.0.insert(root.value.clone(), Arc::new(files?));
            }
        }
        Ok(trees)
    }

    /// The roots as one tree, in which the first to have a path wins.
    pub(crate) fn merged(&self, roots: &[Located<Root>]) -> BTreeMap<&OsStr, &File> {
        let files = roots.iter().rev().flat_map(|root| self.0[&root.value].iter());
        files.map(|(path, file)| (path.as_os_str(), file)).collect()
    }
}

impl Root {
    fn at_revision(&self, location: &Location) -> String {
        format!("{}{location}", self.rev.as_ref().map(|rev| format!("{rev}:")).unwrap_or_default())
    }

    fn read(&self) -> io::Result<Files> {
        let (written, only) = match &self.source {
            Source::Folder(folder) => (folder.clone(), None),
            Source::File(file) => (file.beside("."), Some(OsString::from(file.name()))),
            Source::Text { text, origin } => {
                let file = File { origin: origin.clone(), content: text.clone().into(), mode: 0o644 };
                return Ok([(self.path.clone().into(), file)].into());
            }
        };
        let exported = self.rev.as_ref().map(|rev| git::export(&written, rev)).transpose()?;
        let folder = exported.as_ref().map_or_else(|| written.clone(), |export| Location::Disk(export.folder.clone()));
        let paths = match &only {
            Some(name) if folder.join(name).size()? > MAX_BYTES => return Err(past_the_limit()),
            Some(name) => vec![name.clone()],
            None if folder.is_dir() => list(&folder)?,
            None => return Err(io::Error::other("there is no such folder")),
        };
        let shown = written.without_detours();
        let read = |name: OsString| {
            let (file, origin) = (folder.join(&name), self.at_revision(&shown.join(&name)));
            let parts = [OsStr::new(&self.path), if only.is_some() { OsStr::new("") } else { &name }];
            let path = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/".as_ref());
            Ok((path, File { origin, content: file.read()?, mode: file.mode()? }))
        };
        paths.into_iter().map(read).collect()
    }
}

fn past_the_limit() -> io::Error {
    io::Error::other(format!("it is past the limit of {MAX_FILES} files or {} MiB", MAX_BYTES >> 20))
}

fn list(folder: &Location) -> io::Result<Vec<OsString>> {
    let (mut paths, mut bytes) = (Vec::new(), 0);
    for path in folder.walk(|entry| !LEFT_OUT.contains(&entry.name().as_str()) && !is_output_folder(entry)) {
        let path = path?;
        // A link that leads nowhere, such as an editor's lock, is not a file.
        if folder.join(&path).is_file() {
            bytes += folder.join(&path).size()?;
            paths.push(path);
        }
        if paths.len() > MAX_FILES || bytes > MAX_BYTES {
            return Err(past_the_limit());
        }
    }
    Ok(paths)
}

/// With `tree: .`, the harness's own results lie inside the tree.
fn is_output_folder(folder: &Location) -> bool {
    ["results.json", "junit.xml"].iter().all(|name| folder.join(name).is_file())
}

#[cfg(test)]
mod tests;
