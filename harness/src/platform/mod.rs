//! Operating systems: the catalogue, and commands and parsers for their package and service managers.
//! Nothing here does I/O or knows an agent.

mod apt;
mod catalogue;
mod codes;
mod dnf;
pub(crate) mod facts;
pub(crate) mod linux;
mod linux_facts;
mod macos;
mod survey;
pub(crate) mod system;
mod windows;

use std::fmt;
use std::str::FromStr;

use crate::command::Os;
use crate::yaml::{self, decode_from_str};

pub(crate) use catalogue::{Catalogue, Entry, Platform};
pub(crate) use codes::{Code, Codes, Meaning};
pub(crate) use macos::parse_install_log;
pub(crate) use survey::Survey;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Manager {
    Apt,
    Dnf,
    Msi,
    Pkg,
}

impl Manager {
    pub(crate) fn format(self) -> Format {
        match self {
            Self::Apt => Format::Deb,
            Self::Dnf => Format::Rpm,
            Self::Msi => Format::Msi,
            Self::Pkg => Format::Pkg,
        }
    }

    pub(crate) fn os(self) -> Os {
        match self {
            Self::Apt | Self::Dnf => Os::Linux,
            Self::Msi => Os::Windows,
            Self::Pkg => Os::MacOs,
        }
    }

    /// How the names of its package files end.
    pub(crate) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Apt => &[".deb"],
            Self::Dnf => &[".rpm"],
            Self::Msi => &[".msi", ".exe"],
            Self::Pkg => &[".pkg"],
        }
    }

    /// The package manager's own logs, which are kept with a cell's results.
    pub(crate) fn logs(self) -> &'static [&'static str] {
        match self {
            Self::Apt => &["/var/log/dpkg.log", "/var/log/apt/history.log", "/var/log/apt/term.log"],
            Self::Dnf => &["/var/log/dnf.log", "/var/log/dnf.rpm.log"],
            Self::Msi => &[r"C:\ProgramData\harness\marks\installer.log"],
            Self::Pkg => &["/var/log/install.log", "/var/lib/harness/marks/installer.log"],
        }
    }

    /// Of its scripts under `guest`.
    fn folders(self) -> &'static [&'static str] {
        match self {
            Self::Apt => &["linux", "apt"],
            Self::Dnf => &["linux", "dnf"],
            Self::Msi => &["windows"],
            Self::Pkg => &["macos"],
        }
    }
}
