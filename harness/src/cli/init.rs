//! `harness init`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::exit::{Exit, Failure};
use crate::agent::is_package_name;
use crate::yaml::InputError;

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// The scenario's name under ./scenarios, or a path that ends in .yaml [default: my-upgrade, or the package's name]
    name: Option<String>,
    /// The package to test: a name in Debian's archive, or a .deb or .rpm file
    #[arg(long, value_name = "NAME_OR_FILE")]
    package: Option<String>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let package = arguments.package.as_deref().map(Package::find).transpose()?;
    let name = arguments.name.as_ref().or(package.as_ref().map(|it| &it.name)).map_or("my-upgrade", String::as_str);
    let is_path = name.ends_with(".yaml") || name.ends_with(".yml");
    let path = PathBuf::from(if is_path { name.into() } else { format!("scenarios/{name}.yaml") });
    if path.exists() {
        return Err(InputError::new(format!("{} already exists", path.display()))
            .help("give another name: `harness init NAME`")
            .into());
    }
    let write = || {
        let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        std::fs::create_dir_all(&folder)?;
        let text = match &package {
            Some(package) => package.scenario(&folder.canonicalize()?),
            None => include_str!("starter.yaml").into(),
        };
        std::fs::File::create_new(&path)?.write_all(text.as_bytes())
    };
    write().map_err(|cause| Failure::testbed(format!("cannot write {}: {cause}", path.display())))?;
    super::print(&format!("Wrote {}. Run it with: harness run {}", path.display(), crate::shell::quote(name)))
        .map(|()| Exit::SUCCESS)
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
                let packages = file.parent().unwrap_or(file);
                let relative = packages.canonicalize().ok().and_then(|packages| pathdiff::diff_paths(packages, folder));
                let dir = Path::new(".").join(relative.as_deref().unwrap_or(packages));
                let is_rpm = file.extension().is_some_and(|extension| extension == "rpm");
                (format!("{{dir: {}}}", json!(dir.to_string_lossy())), if is_rpm { "rocky-9" } else { "debian-12" })
            }
        };
        let text = include_str!("starter-package.yaml").replace("@NAME@", &self.name);
        text.replace("@PLATFORM@", platform).replace("@SOURCE@", &source)
    }
}
