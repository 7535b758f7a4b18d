//! The files that a scenario names. They are read as it is decoded, so that planning touches no disk.

use std::ffi::OsString;

use serde_json::Value;

use crate::location::Location;
use crate::packages::Source;
use crate::transport::{Content, Upload};
use crate::yaml::{self, Decode, InputError, Node};

/// A file, or the files below a folder, to be copied to a node.
#[derive(Debug, Clone)]
pub(crate) struct LocalFiles {
    is_folder: bool,
    /// Each with its name, which for a folder is the path below it, and its mode.
    files: Vec<(OsString, Content, u32)>,
}

impl LocalFiles {
    fn read(from: &Location) -> std::io::Result<Self> {
        let describe = |name, file: &Location| {
            let content = match file {
                Location::Disk(path) => Content::HostFile(path.clone()),
                Location::Builtin(_) => Content::Bytes(file.read()?),
            };
            Ok((name, content, file.mode()?))
        };
        let files = match from.is_dir() {
            true => from.files()?.into_iter().map(|name| describe(name.clone(), &from.join(name))).collect(),
            false => describe(from.name().into(), from).map(|file| vec![file]),
        };
        files.map(|files| Self { is_folder: from.is_dir(), files })
    }

    /// A single file goes into `to` if that ends with a slash, and otherwise becomes `to`.
    pub(crate) fn uploads(&self, to: &str, mode: Option<u32>) -> Vec<Upload> {
        let folder = to.trim_end_matches(['/', '\\']);
        let upload = |(name, content, own_mode): &(OsString, Content, u32)| Upload {
            path: if self.is_folder || folder != to { Upload::below(folder, name) } else { to.into() },
            content: content.clone(),
            mode: mode.unwrap_or(*own_mode),
        };
        self.files.iter().map(upload).collect()
    }
}

impl Decode for LocalFiles {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let from: Location = node.decode()?;
        Self::read(&from).map_err(|cause| node.place.error(format!("cannot read {from}: {cause}")))
    }

    fn schema() -> Value {
        Location::schema()
    }
}

/// The text of a script.
#[derive(Debug, Clone)]
pub(crate) struct ScriptFile(pub(crate) String);

impl Decode for ScriptFile {
    fn decode(node: &Node) -> Result<Self, InputError> {
        // A script that was saved with CRLF would not even start.
        Ok(Self(yaml::read_text(&node.decode()?)?.replace("\r\n", "\n")))
    }

    fn schema() -> Value {
        Location::schema()
    }
}

/// A package or an installer on the host, or a folder of them.
#[derive(Debug, Clone)]
pub(crate) struct PackageFile(pub(crate) Source);

impl Decode for PackageFile {
    fn decode(node: &Node) -> Result<Self, InputError> {
        match node.decode()? {
            Location::Disk(path) => Ok(Self(Source::of_path(&path))),
            builtin => Err(node.place.error(format!("{builtin} is not a file on this host"))),
        }
    }

    fn schema() -> Value {
        Location::schema()
    }
}

/// An entry of `serve.wheels`.
#[derive(Debug, Clone)]
pub(crate) enum Wheel {
    Requirement(String),
    File(LocalFiles),
}

impl Decode for Wheel {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let text: String = node.decode()?;
        if text.ends_with(".whl") {
            node.decode().map(Self::File)
        } else if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains(['\n', '/']) {
            Ok(Self::Requirement(text))
        } else {
            Err(node.place.error("a wheel is a requirement, such as `pygit2==1.15.1`, or a `.whl` file"))
        }
    }

    fn schema() -> Value {
        String::schema()
    }
}
