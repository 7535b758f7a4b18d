//! The platforms that a scenario can name: the built-in ones and its own.

use std::sync::LazyLock;

use indexmap::IndexMap;

use super::{Format, Manager};
use crate::location::Location;
use crate::yaml::{self, Located, Mistake, record};

/// The suffix of a platform's name that ties it to an architecture, and what an engine calls that.
const ARCHITECTURES: [(&str, &str); 2] = [("-amd64", "x86_64"), ("-arm64", "aarch64")];

record! {
    struct Entry {
        /// The package format: deb, rpm, msi or pkg. Default: that of `base`.
        packages: Option<Format>,
        /// The container image to start from.
        image: Option<String>,
        /// A Dockerfile to start from. Its folder is the build's context.
        dockerfile: Option<Location>,
        /// Another platform to start from.
        base: Option<Located<String>>,
        /// The Debian suite that mmdebstrap builds when the image cannot be pulled.
        bootstrap: Option<String>,
        /// A bash script that changes the image, with the network.
        prepare: Option<Location>,
        /// The system that this one only resembles. Every report says so.
        stands_in_for: Option<String>,
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Platform {
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) entry: Entry,
    pub(crate) base: Option<Box<Platform>>,
    /// Without one it runs on whatever the engine has.
    architecture: Option<&'static str>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Catalogue(IndexMap<String, Platform>);

impl Catalogue {
    pub(crate) fn builtin() -> &'static Self {
        static BUILTIN: LazyLock<Catalogue> = LazyLock::new(|| {
            let load =
                || Catalogue::default().extended(&yaml::load(&Location::builtin("guest/platforms.yaml"))?.decode()?);
            load().expect("the built-in catalogue is valid")
        });
        &BUILTIN
    }

    pub(crate) fn with(own: &IndexMap<String, Located<Entry>>) -> Result<Self, Mistake> {
        Self::builtin().clone().extended(own)
    }

    /// An entry may be based only on one before it, so there are no cycles.
    fn extended(mut self, entries: &IndexMap<String, Located<Entry>>) -> Result<Self, Mistake> {
        for (name, entry) in entries {
            let name = name.to_lowercase();
            let is_plain = name.len() <= 60
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            if !is_plain || self.0.contains_key(&name) {
                return Err(entry
                    .place
                    .mistake(format!("a platform cannot be called `{name}`"))
                    .help("use a new name of letters, digits, dots and dashes"));
            }
            let base = entry.base.as_ref().map(|base| self.find(base)).transpose()?;
            let format = entry.packages.or(base.as_ref().map(|base| base.format));
            let format = format.ok_or_else(|| {
                entry
                    .place
                    .mistake("this platform has no package format")
                    .help("add `packages: deb` or `packages: rpm`")
            })?;
            let starts = [entry.image.is_some(), entry.dockerfile.is_some(), base.is_some()]
                .into_iter()
                .filter(|given| *given)
                .count();
            if starts != 1 && matches!(format, Format::Deb | Format::Rpm) {
                return Err(entry
                    .place
                    .mistake("a platform starts from exactly one of `image`, `dockerfile` and `base`"));
            }
            self.0.insert(
                name.clone(),
                Platform { name, format, entry: entry.value.clone(), base: base.map(Box::new), architecture: None },
            );
        }
        Ok(self)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Platform> {
        self.0.values()
    }

    pub(crate) fn find(&self, name: &Located<String>) -> Result<Platform, Mistake> {
        let lower = name.to_lowercase();
        let tied = |(suffix, architecture): &(&str, &'static str)| {
            let base = self.0.get(lower.strip_suffix(suffix)?)?;
            let entry = Entry { prepare: None, ..base.entry.clone() };
            Some(Platform {
                name: lower.clone(),
                format: base.format,
                entry,
                base: Some(Box::new(base.clone())),
                architecture: Some(architecture),
            })
        };
        self.0
            .get(&lower)
            .cloned()
            .or_else(|| ARCHITECTURES.iter().find_map(tied))
            .ok_or_else(|| name.place.unknown("platform", name, self.0.keys()))
    }
}

impl Platform {
    /// Where packages are built, and where the controller of an agent that is not on Linux runs.
    pub(crate) fn default_linux() -> Self {
        Catalogue::builtin().0["debian-12"].clone()
    }

    /// Itself, then what it is based on.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |platform| platform.base.as_deref())
    }

    pub(crate) fn stands_in_for(&self) -> Option<&str> {
        self.lineage().find_map(|platform| platform.entry.stands_in_for.as_deref())
    }

    /// The error says why no node of this platform can be had.
    pub(crate) fn manager(&self) -> Result<Manager, String> {
        match self.format {
            Format::Deb => Ok(Manager::Apt),
            Format::Rpm => Ok(Manager::Dnf),
            Format::Msi | Format::Pkg => Err(format!(
                "{} cannot run in a container, and this version of harness has no other backend",
                self.name
            )),
        }
    }

    /// Under emulation, deadlines and process probes would mislead, so none is attempted.
    pub(crate) fn fits(&self, engine: &str) -> Result<(), String> {
        match self.architecture.filter(|wanted| *wanted != engine) {
            Some(wanted) => Err(format!("{} needs an engine on {wanted}, and this one is on {engine}", self.name)),
            None => Ok(()),
        }
    }
}
