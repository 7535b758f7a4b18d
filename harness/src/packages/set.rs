//! A folder of package files in the cache, and what is known of each.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::command::{Command, Os};
use crate::image::{BuildError, Builder};
use crate::platform::{Manager, linux};
use crate::version::{Fit, Version};

const MANIFEST: &str = "manifest.json";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct PackageSet {
    packages: Vec<PackageFile>,
    /// How they differ from the vendor's packages.
    pub(super) notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PackageFile {
    /// Relative to the entry in the manifest, and whole once opened.
    pub(super) file: PathBuf,
    pub(super) name: String,
    pub(super) version: String,
    /// What it needs, provides and conflicts with, in the package manager's own syntax. Only that reads it.
    #[serde(rename = "requires")]
    pub(super) relations: Vec<String>,
}

/// What a source has for one release.
#[derive(Debug)]
pub(super) struct Selection {
    /// The packages that were asked for.
    pub(super) named: Vec<PackageFile>,
    /// Those that they may need.
    pub(super) others: Vec<PackageFile>,
}

impl PackageSet {
    /// Copies what a builder has made in `out` into `folder`, with a manifest.
    pub(super) async fn collect(builder: &Builder<'_>, out: &str, folder: &Path) -> Result<(), BuildError> {
        let packages = match builder.manager.os() {
            Os::Linux => parse_descriptions(&builder.run(linux::describe_packages(out)).await?)?,
            _ => {
                let names = builder.run(Command::argv(["ls", out])).await?;
                Self::of_installers(
                    names.lines().filter(|name| !name.contains('/')).map(PathBuf::from),
                    builder.manager,
                )
                .packages
            }
        };
        for package in &packages {
            builder.get(&format!("{out}/{}", package.file.display()), &folder.join(&package.file)).await?;
        }
        let notes = builder.run(Command::sh(&format!("[ ! -e {out}/notes.txt ] || cat {out}/notes.txt"))).await?;
        let set = Self { packages, notes: notes.lines().map(Into::into).collect() };
        let save = || fs::write(folder.join(MANIFEST), serde_json::to_vec_pretty(&set)?);
        save().map_err(|cause| BuildError::Failed(format!("cannot write to {}: {cause}", folder.display())))
    }

    /// An EXE says nothing of itself, so every installer is known by its file's name: `NAME-RELEASE…`.
    pub(super) fn of_installers(files: impl IntoIterator<Item = PathBuf>, manager: Manager) -> Self {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(.*?)[-_ ]v?(\d+(?:\.\d+)+(?:rc\d+|-\d\b)?)").expect("a valid pattern"));
        let describe = |file: PathBuf| {
            let whole = file.file_name()?.to_string_lossy().to_lowercase();
            let stem =
                manager.installer().traits().extensions.iter().find_map(|extension| whole.strip_suffix(extension))?;
            let [name, version] = NAME.captures(stem).map_or([stem, "0"], |found| found.extract().1).map(Into::into);
            Some(PackageFile { file, name, version, relations: Vec::new() })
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

    /// In the order of their names, whichever was ready first.
    pub(super) fn joined(sets: Vec<Self>) -> Self {
        let mut packages: Vec<_> = sets.into_iter().flat_map(|set| set.packages).collect();
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        Self { packages, notes: Vec::new() }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &PackageFile> {
        self.packages.iter()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.packages.iter().map(|package| package.file.clone())
    }

    pub(super) fn releases_of(&self, name: &str, manager: Manager) -> Vec<Version> {
        Version::of_packages(self.builds_of(name).map(|package| manager.version(&package.version)))
    }

    fn builds_of(&self, name: &str) -> impl Iterator<Item = &PackageFile> {
        self.packages.iter().filter(move |package| package.name == name)
    }

    /// A package that has a build of this release is offered in no other. The error is a name that has none.
    pub(super) fn select(&self, names: &[String], release: &Version, manager: Manager) -> Result<Selection, String> {
        let own_build = |name: &str| {
            let ranked = self.builds_of(name).map(|package| (manager.version(&package.version), package));
            let fitting = ranked.filter(|(version, _)| release.fit(version) > Fit::OtherRelease);
            fitting.max_by_key(|(version, _)| (release.fit(version), version.clone())).map(|(_, package)| package)
        };
        let named = names.iter().map(|name| own_build(name).cloned().ok_or(name)).collect::<Result<_, _>>()?;
        let is_offered = |package: &&PackageFile| {
            !names.contains(&package.name) && own_build(&package.name).is_none_or(|own| own.file == package.file)
        };
        Ok(Selection { named, others: self.packages.iter().filter(is_offered).cloned().collect() })
    }
}

fn parse_descriptions(text: &str) -> Result<Vec<PackageFile>, BuildError> {
    let parse = |line: &str| match &line.split('\t').map(str::trim).collect::<Vec<_>>()[..] {
        // The file's name becomes a path on the host, so it must be a name and nothing more.
        [file, name, version, relations @ ..]
            if !name.is_empty() && Path::new(file).file_name() == Some(file.as_ref()) =>
        {
            Ok(PackageFile {
                file: (*file).into(),
                name: (*name).into(),
                version: (*version).into(),
                relations: relations.iter().filter(|text| !text.is_empty()).map(|text| (*text).into()).collect(),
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
    fn a_selection_holds_one_build_of_each_package_that_has_the_release() {
        let text =
            "a1\tagent\t3.1-1\na2\tagent\t3.1-2\na10\tagent\t3.10-1\nl1\tlib\t3.1-1\nl10\tlib\t3.10-1\nr\truntime\t2.7";
        let set = PackageSet { packages: parse_descriptions(text).unwrap(), notes: vec![] };
        let select = |release: &Version| {
            let Selection { named, others } = set.select(&["agent".into()], release, Manager::Apt)?;
            Ok::<_, String>(
                [named, others].concat().iter().map(|it| it.file.display().to_string()).collect::<Vec<_>>().join(" "),
            )
        };
        let selected = set.releases_of("agent", Manager::Apt).iter().map(select).collect::<Result<Vec<_>, _>>();
        assert_eq!(selected.unwrap(), ["a1 l1 r", "a2 l1 r", "a10 l10 r"]);
        assert_eq!(select(&"3.2".parse().unwrap()).unwrap_err(), "agent");
    }

    #[test]
    fn an_installer_is_known_by_its_name_and_needs_to_resemble_its_product_only_among_others() {
        let releases = |files: &[&str], name: &str| {
            let set =
                PackageSet::of_installers(files.iter().map(PathBuf::from), Manager::Msi).called(name, Manager::Msi);
            set.releases_of(name, Manager::Msi).iter().map(|release| release.to_string()).collect::<Vec<_>>()
        };
        let files =
            ["Our-Agent-3006.10-Py3-AMD64.MSI", "our_agent_3008.0rc1-Setup.exe", "other-2.0.msi", "notes-1.0.txt"];
        assert_eq!(releases(&files, "Our Agent"), ["3006.10", "3008.0rc1"]);
        assert_eq!(releases(&["A-3008.1-Py3.msi", "A-3008.1-1-Py3.msi"], "A"), ["3008.1", "3008.1-1"]);
        assert_eq!([releases(&["setup.exe"], "dotnet"), releases(&files, "dotnet")], [vec!["0"], vec![]]);
    }

    #[test]
    fn a_builder_cannot_name_a_file_outside_the_cache_entry() {
        assert!(parse_descriptions("../x.deb\tx\t1").is_err());
    }
}
