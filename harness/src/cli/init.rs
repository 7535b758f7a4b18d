//! `harness init`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::exit::{Exit, Failure};
use super::{kitchen, versions_report};
use crate::agent::is_package_name;
use crate::location::Location;
use crate::yaml::{self, InputError};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// The scenario's name under ./scenarios, or a path that ends in .yaml [default: my-upgrade, or the package's name]
    name: Option<String>,
    /// The package to test: a name in Debian's archive, or a .deb or .rpm file
    #[arg(long, value_name = "NAME_OR_FILE")]
    package: Option<String>,
    /// Test Kitchen's file, to write a scenario for each of its suites; NAME then starts their names
    #[arg(long, value_name = "KITCHEN_YML", conflicts_with = "package")]
    from: Option<PathBuf>,
    /// A bug report with the output of `--versions-report` in it, to take the platform and versions from
    #[arg(long, value_name = "FILE", conflicts_with_all = ["package", "from"])]
    from_report: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let package = arguments.package.as_deref().map(Package::find).transpose()?;
    let usual = arguments
        .from
        .as_ref()
        .map(|_| "kitchen")
        .or(arguments.from_report.as_ref().map(|_| "bug"))
        .unwrap_or("my-upgrade");
    let name = arguments.name.as_ref().or(package.as_ref().map(|it| &it.name)).map_or(usual, String::as_str);
    let folder = Path::new(".").join(path_of(name).parent().unwrap_or(Path::new("")));
    let unwritable = |cause| Failure::testbed(format!("cannot write to {}: {cause}", folder.display()));
    let (mut scenarios, mut left) = (Vec::new(), String::new());
    if let Some(file) = &arguments.from {
        let import = kitchen::import(file, &way(&folder, &Path::new(".").join(file).with_file_name("")))?;
        let stem = name.trim_end_matches(".yaml").trim_end_matches(".yml");
        for (suite, text) in import.scenarios {
            let suite = suite.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
            scenarios.push((format!("{stem}-{suite}{}", &name[stem.len()..]), text));
        }
        left = import.left.iter().map(|what| format!("\nNot carried over: {}", crate::report::inert(what))).collect();
    } else if let Some(file) = &arguments.from_report {
        let outline = versions_report::outline(&yaml::read_text(&Location::Disk(file.clone()))?)?;
        scenarios.push((name.into(), outline.scenario));
        left = outline.guesses.iter().map(|guess| format!("\n{guess}")).collect();
    } else {
        scenarios.push((
            name.into(),
            package.as_ref().map_or(include_str!("starter.yaml").into(), |it| it.scenario(&folder)),
        ));
    }
    if let Some(path) = scenarios.iter().map(|(name, _)| path_of(name)).find(|path| path.exists()) {
        return Err(InputError::new(format!("{} already exists", path.display()))
            .help("give another name: `harness init NAME`")
            .into());
    }
    std::fs::create_dir_all(&folder).map_err(unwritable)?;
    let mut said = Vec::new();
    for (name, text) in scenarios {
        let path = path_of(&name);
        std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(unwritable)?;
        said.push(format!("Wrote {}. Run it with: harness run {}", path.display(), crate::shell::quote(&name)));
    }
    super::print(&(said.join("\n") + &left)).map(|()| Exit::SUCCESS)
}

fn path_of(name: &str) -> PathBuf {
    PathBuf::from(if name.ends_with(".yaml") || name.ends_with(".yml") {
        name.into()
    } else {
        format!("scenarios/{name}.yaml")
    })
}

/// The path from one folder, which need not exist yet, to another.
fn way(from: &Path, to: &Path) -> PathBuf {
    let real = |path: &Path| {
        path.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)))
    };
    real(to).zip(real(from)).and_then(|(to, from)| pathdiff::diff_paths(to, from)).unwrap_or_else(|| to.into())
}

struct Package {
    name: String,
    /// `None` for a package of Debian's archive.
    file: Option<PathBuf>,
}

impl Package {
    /// A file is known by its name, as dpkg-deb and rpmbuild write it.
    fn find(argument: &str) -> Result<Self, InputError> {
        static FILE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:([^_]+)_.*\.deb|(.+)-\d[^-]*-[^-]+\.rpm|(.+?)(?:[-_]v?\d.*)?\.(?:deb|rpm))$")
                .expect("a valid pattern")
        });
        if is_package_name(argument) {
            return Ok(Self { name: argument.into(), file: None });
        }
        let file_name = Path::new(argument).file_name().unwrap_or_default().to_string_lossy();
        let name = FILE.captures(&file_name).and_then(|found| found.iter().skip(1).flatten().next());
        let Some(name) = name.map(|name| name.as_str()).filter(|name| is_package_name(name)) else {
            return Err(InputError::new(format!("`{argument}` is neither the name of a package nor that of its file"))
                .help("give a name such as nginx, or a file such as dist/acme_1.0-1_amd64.deb"));
        };
        let unreadable = |cause| InputError::new(format!("cannot read {argument}: {cause}"));
        std::fs::metadata(argument).map_err(unreadable)?;
        Ok(Self { name: name.into(), file: Some(std::path::absolute(argument).map_err(unreadable)?) })
    }

    /// For a file in `folder`.
    fn scenario(&self, folder: &Path) -> String {
        let (source, platform) = match &self.file {
            None => ("debian".into(), "debian-12"),
            Some(file) => {
                let dir = Path::new(".").join(way(folder, file.parent().unwrap_or(file)));
                let is_rpm = file.extension().is_some_and(|extension| extension == "rpm");
                (format!("{{dir: {}}}", json!(dir.to_string_lossy())), if is_rpm { "rocky-9" } else { "debian-12" })
            }
        };
        let text = include_str!("starter-package.yaml").replace("@NAME@", &self.name);
        text.replace("@PLATFORM@", platform).replace("@SOURCE@", &source)
    }
}
