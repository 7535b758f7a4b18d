//! Where a file lives: on disk or inside the binary. Relative paths work the same in both.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

static EMBEDDED: [(&str, Dir<'_>); 4] = [
    ("agents", include_dir!("$CARGO_MANIFEST_DIR/agents")),
    ("fixtures", include_dir!("$SHARED_DIR/fixtures")),
    ("guest", include_dir!("$CARGO_MANIFEST_DIR/guest")),
    ("scenarios", include_dir!("$SHARED_DIR/scenarios")),
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    Disk(PathBuf),
    Builtin(String),
}

impl Location {
    pub(crate) fn builtin(path: &str) -> Self {
        Self::Builtin(String::new()).join(path)
    }

    pub(crate) fn join(&self, relative: impl AsRef<Path>) -> Self {
        let relative = relative.as_ref();
        match self {
            Self::Builtin(folder) if !relative.is_absolute() => {
                let (mut parts, relative) = (Vec::new(), relative.to_string_lossy());
                for part in folder.split('/').chain(relative.split('/')) {
                    match part {
                        "" | "." => {}
                        ".." => drop(parts.pop()),
                        name => parts.push(name),
                    }
                }
                Self::Builtin(parts.join("/"))
            }
            Self::Builtin(_) => Self::Disk(relative.into()),
            Self::Disk(folder) => Self::Disk(folder.join(relative).components().collect()),
        }
    }

    /// Resolves `relative` as it reads when written inside this file.
    pub(crate) fn beside(&self, relative: &str) -> Self {
        match self {
            Self::Disk(file) => Self::Disk(file.parent().unwrap_or(file).into()).join(relative),
            Self::Builtin(_) => self.join("..").join(relative),
        }
    }

    /// For showing: `a/../b` as `b`, unless `a` is a link.
    pub(crate) fn without_detours(&self) -> Self {
        let Self::Disk(path) = self else { return self.clone() };
        let mut direct = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir && direct.file_name().is_some() && !direct.is_symlink() {
                direct.pop();
            } else {
                direct.push(part);
            }
        }
        Self::Disk(direct)
    }

    /// `None` unless it exists on disk.
    pub(crate) fn full_path(&self) -> Option<PathBuf> {
        let Self::Disk(path) = self else { return None };
        std::path::absolute(path).ok().filter(|path| path.exists())
    }

    /// The last part of the path.
    pub(crate) fn name(&self) -> String {
        let path = match self {
            Self::Disk(path) => path,
            Self::Builtin(path) => Path::new(path),
        };
        name_of(path)
    }

    pub(crate) fn is_file(&self) -> bool {
        match self {
            Self::Disk(path) => path.is_file(),
            Self::Builtin(path) => embedded_file(path).is_some(),
        }
    }

    pub(crate) fn is_dir(&self) -> bool {
        match self {
            Self::Disk(path) => path.is_dir(),
            Self::Builtin(path) => embedded_dir(path).is_some(),
        }
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn Read>> {
        match self {
            Self::Disk(path) => Ok(Box::new(std::fs::File::open(path)?)),
            Self::Builtin(path) => Ok(Box::new(embedded_file(path).ok_or(io::ErrorKind::NotFound)?)),
        }
    }

    /// 755 for a file that is executable or starts with `#!`, else 644: the same on every host.
    pub(crate) fn mode(&self) -> io::Result<u32> {
        let mut start = Vec::new();
        self.open()?.take(2).read_to_end(&mut start)?;
        let is_executable = match self {
            Self::Disk(path) => crate::host::is_executable(path)?,
            Self::Builtin(_) => false,
        };
        Ok(if is_executable || start == b"#!" { 0o755 } else { 0o644 })
    }

    pub(crate) fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// For a file that a POSIX guest may run. Its shell would only say that something is "not found".
    pub(crate) fn read_script(&self) -> io::Result<Vec<u8>> {
        let bytes = self.read()?;
        let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
        if first_line.ends_with(b"\r") && (first_line.starts_with(b"#!") || self.name().ends_with(".sh")) {
            return Err(io::Error::other("it has CRLF line ends, which a script cannot run with; save it with LF"));
        }
        Ok(bytes)
    }

    pub(crate) fn size(&self) -> io::Result<u64> {
        match self {
            Self::Disk(path) => Ok(path.metadata()?.len()),
            Self::Builtin(path) => Ok(embedded_file(path).ok_or(io::ErrorKind::NotFound)?.len() as u64),
        }
    }

    /// What this folder holds.
    pub(crate) fn names(&self) -> io::Result<Vec<String>> {
        match self {
            Self::Disk(path) => std::fs::read_dir(path)?.map(|entry| Ok(name_of(&entry?.path()))).collect(),
            Self::Builtin(path) => {
                let folder = embedded_dir(path).ok_or(io::ErrorKind::NotFound)?;
                Ok(folder.entries().iter().map(|entry| name_of(entry.path())).collect())
            }
        }
    }

    /// Every file below this folder, as sorted relative paths with `/` between the parts.
    pub(crate) fn files(&self) -> io::Result<Vec<OsString>> {
        let mut files = self.walk(|_| true).collect::<io::Result<Vec<_>>>()?;
        files.sort();
        Ok(files)
    }

    /// The same in any order, without what `is_wanted` refuses and all below that. Links are followed. One that leads
    /// nowhere is listed, and a circle of them is an error.
    pub(crate) fn walk(&self, is_wanted: fn(&Self) -> bool) -> Box<dyn Iterator<Item = io::Result<OsString>> + '_> {
        match self {
            Self::Disk(root) => {
                let entries = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();
                let entries = entries.filter_entry(move |entry| is_wanted(&Self::Disk(entry.path().into())));
                Box::new(entries.filter_map(move |entry| match entry {
                    Ok(entry) => (!entry.file_type().is_dir()).then(|| Ok(below(root, entry.path()))),
                    Err(error) => match error.path().filter(|path| error.depth() > 0 && !path.exists()) {
                        Some(dangling) => Some(Ok(below(root, dangling))),
                        None => Some(Err(error.into())),
                    },
                }))
            }
            Self::Builtin(path) => match embedded_dir(path) {
                Some(folder) => Box::new(embedded_files(folder).into_iter().map(|file| Ok(below(folder.path(), file)))),
                None => Box::new(std::iter::once(Err(io::ErrorKind::NotFound.into()))),
            },
        }
    }
}

fn below(root: &Path, path: &Path) -> OsString {
    path.strip_prefix(root).unwrap_or(path).iter().collect::<Vec<_>>().join("/".as_ref())
}

fn embedded_files(folder: &'static Dir<'static>) -> Vec<&'static Path> {
    folder.files().map(|file| file.path()).chain(folder.dirs().flat_map(embedded_files)).collect()
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn embedded_root(path: &str) -> Option<(&'static Dir<'static>, &str)> {
    let (root, rest) = path.split_once('/').unwrap_or((path, ""));
    EMBEDDED.iter().find(|(name, _)| *name == root).map(|(_, folder)| (folder, rest))
}

fn embedded_file(path: &str) -> Option<&'static [u8]> {
    let (root, rest) = embedded_root(path)?;
    root.get_file(rest).map(|file| file.contents())
}

fn embedded_dir(path: &str) -> Option<&'static Dir<'static>> {
    let (root, rest) = embedded_root(path)?;
    if rest.is_empty() { Some(root) } else { root.get_dir(rest) }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk(path) => path.display().fmt(f),
            Self::Builtin(path) => write!(f, "built-in:{path}"),
        }
    }
}
