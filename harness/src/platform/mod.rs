//! Operating systems: the catalogue, and commands and parsers for their package and service managers.
//! Nothing here does I/O or knows an agent.

mod abilities;
mod apt;
mod catalogue;
mod codes;
mod dnf;
pub(crate) mod facts;
mod installer;
pub(crate) mod linux;
mod linux_facts;
pub(crate) mod listener;
pub(crate) mod machine;
mod macos;
mod sections;
pub(crate) mod service_events;
mod survey;
pub(crate) mod system;
mod windows;

use crate::command::Os;
use crate::version::PackageVersion;
use crate::yaml::decode_variants;

pub(crate) use abilities::{Abilities, Verification};
pub(crate) use catalogue::{Catalogue, Entry, Platform};
pub(crate) use codes::{Code, Codes, Meaning};
pub(crate) use installer::{Installation, Installer};
pub(crate) use macos::parse_install_log;
pub(crate) use survey::Survey;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumIter, strum::IntoStaticStr, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Format {
    Deb,
    Rpm,
    Msi,
    Pkg,
}

decode_variants!(Format, "package format");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Manager {
    Apt,
    Dnf,
    Msi,
    Pkg,
}

impl Manager {
    pub(crate) fn installer(self) -> &'static dyn Installer {
        match self {
            Self::Apt => &apt::Apt,
            Self::Dnf => &dnf::Dnf,
            Self::Msi => &windows::Msi,
            Self::Pkg => &macos::Pkg,
        }
    }

    pub(crate) fn format(self) -> Format {
        self.installer().traits().format
    }

    pub(crate) fn version(self, text: &str) -> PackageVersion {
        PackageVersion::new(self.installer().traits().versions, text)
    }

    pub(crate) fn os(self) -> Os {
        self.installer().traits().os
    }

    pub(crate) fn logs(self) -> &'static [&'static str] {
        self.installer().traits().logs
    }
}
