//! Operating systems: the catalogue, and commands and parsers for their package and service managers.
//! Nothing here does I/O or knows an agent.

mod apt;
mod catalogue;
mod dnf;
pub(crate) mod facts;
pub(crate) mod linux;

use std::fmt;
use std::str::FromStr;

use crate::yaml::{self, decode_from_str};

pub(crate) use catalogue::{Catalogue, Entry, Platform};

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
}

impl Manager {
    pub(crate) fn format(self) -> Format {
        match self {
            Self::Apt => Format::Deb,
            Self::Dnf => Format::Rpm,
        }
    }

    /// The package manager's own logs, which are kept with a cell's results.
    pub(crate) fn logs(self) -> &'static [&'static str] {
        match self {
            Self::Apt => &["/var/log/dpkg.log", "/var/log/apt/history.log", "/var/log/apt/term.log"],
            Self::Dnf => &["/var/log/dnf.log", "/var/log/dnf.rpm.log"],
        }
    }

    fn folder(self) -> &'static str {
        match self {
            Self::Apt => "apt",
            Self::Dnf => "dnf",
        }
    }
}
