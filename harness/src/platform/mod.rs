//! Operating systems: the catalogue, and commands and parsers for their package and service managers.
//! Nothing here does I/O or knows an agent.

mod apt;
pub(crate) mod facts;
pub(crate) mod linux;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use indexmap::IndexMap;

use crate::location::Location;
use crate::yaml::{self, decode_from_str, record};

record! {
    struct Entry {
        /// The package format: deb, rpm, msi or pkg.
        packages: Format,
        /// The container image to start from.
        image: Option<String>,
        /// The Debian suite that mmdebstrap builds when the image cannot be pulled.
        bootstrap: Option<String>,
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Platform {
    pub(crate) name: String,
    pub(crate) entry: Entry,
}

pub(crate) fn catalogue() -> &'static IndexMap<String, Entry> {
    static CATALOGUE: LazyLock<IndexMap<String, Entry>> = LazyLock::new(|| {
        yaml::load(&Location::builtin("guest/platforms.yaml"))
            .and_then(|node| node.decode())
            .expect("the built-in catalogue is valid")
    });
    &CATALOGUE
}

impl Platform {
    /// Where packages are built, and where a controller runs unless the scenario says otherwise.
    pub(crate) fn default_linux() -> Self {
        let name = "debian-12";
        Self { name: name.into(), entry: catalogue()[name].clone() }
    }

    /// The error says why no node of this platform can be had.
    pub(crate) fn manager(&self) -> Result<Manager, String> {
        let name = &self.name;
        match self.entry.packages {
            Format::Deb => Ok(Manager::Apt),
            Format::Rpm => Err(format!("{name} needs dnf, which this version of harness cannot drive")),
            Format::Msi | Format::Pkg => {
                Err(format!("{name} cannot run in a container, and this version of harness has no other backend"))
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Deb,
    Rpm,
    Msi,
    Pkg,
}

impl Format {
    const NAMES: [(&str, Self); 4] = [("deb", Self::Deb), ("rpm", Self::Rpm), ("msi", Self::Msi), ("pkg", Self::Pkg)];
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        yaml::keyword("package format", text, &Self::NAMES)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize].0)
    }
}

decode_from_str!(Format);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manager {
    Apt,
}

impl Manager {
    pub(crate) fn format(self) -> Format {
        match self {
            Self::Apt => Format::Deb,
        }
    }

    /// The package manager's own logs, which are kept with a cell's results.
    pub(crate) fn logs(self) -> &'static [&'static str] {
        match self {
            Self::Apt => &["/var/log/dpkg.log", "/var/log/apt/history.log", "/var/log/apt/term.log"],
        }
    }

    fn folder(self) -> &'static str {
        match self {
            Self::Apt => "apt",
        }
    }
}
