//! A folder of package files in the cache, and what is known of each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::OUT;
use crate::command::{Command, Os};
use crate::image::{BuildError, Builder};
use crate::platform::{Manager, linux};
use crate::version::Version;

const MANIFEST: &str = "manifest.json";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct PackageSet {
    packages: Vec<PackageFile>,
    /// How they differ from the vendor's packages.
    pub(super) notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct PackageFile {
    /// Relative to the entry in the manifest, and whole once opened.
    file: PathBuf,
    name: String,
    version: String,
    /// In the package manager's own syntax, each starting with a name.
    requires: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct Selection {
    pub(super) files: Vec<PathBuf>,
    pub(super) pins: Vec<(String, String)>,
    /// Requirements that the set itself does not meet.
    pub(super) outside: BTreeSet<String>,
}

impl PackageSet {
    /// Copies what a builder has made into `folder`, with a manifest.
    pub(super) async fn collect(builder: &Builder<'_>, folder: &Path) -> Result<(), BuildError> {
        let packages = match builder.manager.os() {
            Os::Linux => parse_descriptions(&builder.run(linux::describe_packages(OUT)).await?)?,
            _ => {
                let names = builder.run(Command::argv(["ls", OUT])).await?;
                Self::of_installers(
                    names.lines().filter(|name| !name.contains('/')).map(PathBuf::from),
                    builder.manager,
                )
                .packages
            }
        };
        for package in &packages {
            builder.get(&format!("{OUT}/{}", package.file.display()), &folder.join(&package.file)).await?;
        }
        let notes = builder.run(Command::sh(&format!("[ ! -e {OUT}/notes.txt ] || cat {OUT}/notes.txt"))).await?;
        let set = Self { packages, notes: notes.lines().map(Into::into).collect() };
        let save = || fs::write(folder.join(MANIFEST), serde_json::to_vec_pretty(&set)?);
        save().map_err(|cause| BuildError::Failed(format!("cannot write to {}: {cause}", folder.display())))
    }

    /// An EXE says nothing of itself, so every installer is known by its file's name: `NAME-RELEASE…`.
    pub(super) fn of_installers(files: impl IntoIterator<Item = PathBuf>, manager: Manager) -> Self {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(.*?)[-_ ]v?(\d+(?:\.\d+)+(?:rc\d+)?)").expect("a valid pattern"));
        let describe = |file: PathBuf| {
            let whole = file.file_name()?.to_string_lossy().to_lowercase();
            let stem =
                manager.installer().traits().extensions.iter().find_map(|extension| whole.strip_suffix(extension))?;
            let [name, version] = NAME.captures(stem).map_or([stem, "0"], |found| found.extract().1).map(Into::into);
            Some(PackageFile { file, name, version, requires: Vec::new() })
        };
        Self { packages: files.into_iter().filter_map(describe).collect(), notes: Vec::new() }
    }

    /// Gives `name` to the installers that are of that product: those named like it, or all if they are named alike.
    pub(super) fn called(mut self, name: &str, manager: Manager) -> Self {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let are_alike = self.packages.iter().all(|package| package.name == self.packages[0].name);
        for package in self.packages.iter_mut().filter(|_| !manager.os().is_linux()) {
            if are_alike || letters(&package.name) == letters(name) {
                package.name = name.into();
            }
        }
        self
    }

    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        let mut set: Self = serde_json::from_slice(&fs::read(folder.join(MANIFEST))?)?;
        set.packages.iter_mut().for_each(|package| package.file = folder.join(&package.file));
        Ok(set)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.packages.extend(other.packages);
        self.notes.extend(other.notes);
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.packages.iter().map(|package| package.file.clone())
    }

    pub(super) fn required_names(&self) -> impl Iterator<Item = String> {
        self.packages.iter().flat_map(|package| &package.requires).map(|requirement| name_in(requirement).into())
    }

    pub(super) fn releases_of(&self, name: &str) -> impl Iterator<Item = Version> {
        self.packages
            .iter()
            .filter(move |package| package.name == name)
            .map(|package| Version::of_package(&package.version))
    }

    /// The packages `names` of one release and those of the set that they require, and no other
    /// release's. The error is a name that the set lacks.
    pub(super) fn select(&self, names: &[String], release: &Version) -> Result<Selection, String> {
        let of_release = |package: &PackageFile| release.names_package(&package.version);
        let best = |name: &str| {
            let candidates = self.packages.iter().filter(|package| package.name == name);
            candidates.max_by_key(|package| {
                (of_release(package), Version::of_package(&package.version), package.version.parse::<Version>().ok())
            })
        };
        let mut selection = Selection::default();
        let mut queue = Vec::new();
        for name in names {
            let package = best(name).filter(|package| of_release(package)).ok_or(name)?;
            selection.pins.push((package.name.clone(), package.version.clone()));
            queue.push(package);
        }
        while let Some(package) = queue.pop() {
            let path = package.file.clone();
            if selection.files.contains(&path) {
                continue;
            }
            selection.files.push(path);
            for requirement in &package.requires {
                match best(name_in(requirement)) {
                    Some(own) => queue.push(own),
                    None => drop(selection.outside.insert(requirement.clone())),
                }
            }
        }
        Ok(selection)
    }
}

fn name_in(requirement: &str) -> &str {
    requirement.split([' ', '(', ':']).next().unwrap_or_default()
}

fn parse_descriptions(text: &str) -> Result<Vec<PackageFile>, BuildError> {
    let parse = |line: &str| match &line.split('\t').map(str::trim).collect::<Vec<_>>()[..] {
        // The file's name becomes a path on the host, so it must be a name and nothing more.
        [file, name, version, requires @ ..]
            if !name.is_empty() && Path::new(file).file_name() == Some(file.as_ref()) =>
        {
            Ok(PackageFile {
                file: (*file).into(),
                name: (*name).into(),
                version: (*version).into(),
                requires: requires.iter().filter(|text| !text.is_empty()).map(|text| (*text).into()).collect(),
            })
        }
        _ => Err(BuildError::Failed(format!(
            "`{}` is not a readable package",
            line.split('\t').next().unwrap_or_default()
        ))),
    };
    text.lines().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_holds_one_release_and_names_what_must_come_from_outside() {
        let text = "a1.deb\tagent\t3.1-1\t\tlib (= 3.1-1)\tjq\na10.deb\tagent\t3.10-1\t\tlib (= 3.10-1)\n\
                    l1.deb\tlib\t3.1-1\truntime\nl10.deb\tlib\t3.10-1\nr.deb\truntime\t2.7\tlibc6 (>= 2.17)";
        let set = PackageSet { packages: parse_descriptions(text).unwrap(), notes: vec![] };
        let selection = set.select(&["agent".into()], &"3.1".parse().unwrap()).unwrap();
        assert_eq!(selection.files, ["a1.deb", "l1.deb", "r.deb"].map(PathBuf::from));
        assert_eq!(selection.pins, [("agent".into(), "3.1-1".into())]);
        assert_eq!(Vec::from_iter(selection.outside), ["jq", "libc6 (>= 2.17)"]);
        assert_eq!(set.select(&["agent".into()], &"3.2".parse().unwrap()).unwrap_err(), "agent");
    }

    #[test]
    fn an_installer_is_known_by_its_name_and_needs_to_resemble_its_product_only_among_others() {
        let releases = |files: &[&str], name: &str| {
            let set =
                PackageSet::of_installers(files.iter().map(PathBuf::from), Manager::Msi).called(name, Manager::Msi);
            set.releases_of(name).map(|release| release.to_string()).collect::<Vec<_>>()
        };
        let files =
            ["Our-Agent-3006.10-Py3-AMD64.MSI", "our_agent_3008.0rc1-Setup.exe", "other-2.0.msi", "notes-1.0.txt"];
        assert_eq!(releases(&files, "Our Agent"), ["3006.10", "3008.0rc1"]);
        assert_eq!([releases(&["setup.exe"], "dotnet"), releases(&files, "dotnet")], [vec!["0"], vec![]]);
    }

    #[test]
    fn a_builder_cannot_name_a_file_outside_the_cache_entry() {
        assert!(parse_descriptions("../x.deb\tx\t1").is_err());
    }
}
