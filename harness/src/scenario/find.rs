//! `SCENARIO` on the command line is a path, a name under `./scenarios`, or a built-in name.

use std::path::Path;

use crate::location::Location;
use crate::yaml::{self, InputError, Located, Node, suggest};

const EXTENSIONS: [&str; 2] = [".yaml", ".yml"];

#[derive(Debug, Clone)]
pub(crate) struct Found {
    pub(crate) name: String,
    pub(crate) location: Location,
}

fn folders() -> [Location; 2] {
    [Location::Disk("scenarios".into()), Location::builtin("scenarios")]
}

fn without_extension(file: &str) -> Option<&str> {
    EXTENSIONS.iter().find_map(|extension| file.strip_suffix(extension))
}

pub(crate) fn find(argument: &str) -> Result<Found, InputError> {
    let in_folders = folders().into_iter().flat_map(|folder| {
        ["", EXTENSIONS[0], EXTENSIONS[1]].map(|extension| folder.join(format!("{argument}{extension}")))
    });
    let direct = Location::Disk(argument.into());
    if direct.is_file() {
        return Ok(Found { name: name_of(Path::new(argument)), location: direct });
    }
    match in_folders.into_iter().find(Location::is_file) {
        Some(location) => Ok(Found { name: without_extension(argument).unwrap_or(argument).into(), location }),
        None => Err(InputError::new(format!("no scenario is called `{argument}`"))
            .help(suggest(argument, available().iter().map(|found| &found.name)))),
    }
}

/// What `extends` names: a file beside the one that has the key, or else a scenario as the command line finds it.
pub(super) fn read_base(name: &Located<String>) -> Result<Node, InputError> {
    let missing = |_| name.place.unknown("scenario", name, available().iter().map(|found| &found.name));
    match name.place.resolve(name) {
        beside if beside.is_file() => yaml::load(&beside),
        _ => yaml::load(&find(name).map_err(missing)?.location),
    }
}

/// A file has the same name, and so the same cell ids, whether it is given by path or by name.
fn name_of(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let last = parts.len() - 1;
    let start = parts[..last].iter().rposition(|part| part == "scenarios").map_or(last, |folder| folder + 1);
    let name = parts[start..].join("/");
    without_extension(&name).unwrap_or(&name).into()
}

/// The project's scenarios, then the built-in ones that they do not hide.
pub(crate) fn available() -> Vec<Found> {
    let mut all: Vec<Found> = Vec::new();
    for folder in folders() {
        for file in folder.files().unwrap_or_default().into_iter().filter_map(|file| file.into_string().ok()) {
            if let Some(name) = without_extension(&file).filter(|name| all.iter().all(|found| found.name != *name)) {
                all.push(Found { name: name.into(), location: folder.join(&file) });
            }
        }
    }
    all
}
