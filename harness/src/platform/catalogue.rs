//! The platforms that a scenario can name: the built-in ones and its own.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;

use super::{Abilities, Format, Manager};
use crate::command::Os;
use crate::location::Location;
use crate::yaml::{self, InputError, Located, record};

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
        /// The platform that a node of this one can be upgraded to. Both name their suite under `bootstrap`.
        upgrades_to: Option<String>,
        /// A bash script that changes the image, with the network.
        prepare: Option<Location>,
        /// The Vagrant box.
        r#box: Option<String>,
        /// A disk image with cloud-init, for QEMU. Default: a disk that is built from the container image.
        cloud_image: Option<Located<Location>>,
        /// The ID and VERSION_ID that a virtual or borrowed machine must show in os-release, such as `debian 12`.
        os: Option<String>,
        /// The label of a CI runner that is such a machine, for `list --format github`.
        runner: Option<String>,
        /// The system that this one only resembles. Every report says so.
        stands_in_for: Option<String>,
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Platform {
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) entry: Arc<Entry>,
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

    pub(crate) fn with(own: &IndexMap<String, Located<Entry>>) -> Result<Self, InputError> {
        Self::builtin().clone().extended(own)
    }

    /// An entry may be based only on one before it, so there are no cycles.
    fn extended(mut self, entries: &IndexMap<String, Located<Entry>>) -> Result<Self, InputError> {
        for (name, entry) in entries {
            let name = name.to_lowercase();
            let is_plain = name.len() <= 60
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            if !is_plain || self.0.contains_key(&name) {
                return Err(entry
                    .place
                    .error(format!("a platform cannot be called `{name}`"))
                    .help("use a new name of letters, digits, dots and dashes"));
            }
            let base = entry.base.as_ref().map(|base| self.find(base)).transpose()?;
            let format = entry.packages.or(base.as_ref().map(|base| base.format));
            let format = format.ok_or_else(|| {
                entry.place.error("this platform has no package format").help("add `packages: deb` or `packages: rpm`")
            })?;
            let starts = [entry.image.is_some(), entry.dockerfile.is_some(), base.is_some()]
                .into_iter()
                .filter(|given| *given)
                .count();
            if starts != 1 && matches!(format, Format::Deb | Format::Rpm) {
                return Err(entry
                    .place
                    .error("a platform starts from exactly one of `image`, `dockerfile` and `base`"));
            }
            self.0.insert(
                name.clone(),
                Platform {
                    name,
                    format,
                    entry: Arc::new(entry.value.clone()),
                    base: base.map(Box::new),
                    architecture: None,
                },
            );
        }
        Ok(self)
    }

    pub(crate) fn set_box(&mut self, name: &Located<String>, vagrant_box: &str) -> Result<(), InputError> {
        let mut platform = self.find(name)?;
        Arc::make_mut(&mut platform.entry).r#box = Some(vagrant_box.into());
        self.0.insert(platform.name.clone(), platform);
        Ok(())
    }

    /// Has the script prepare the platform further, under the same name.
    pub(crate) fn add_script(&mut self, platform: &Platform, script: Location) {
        let entry = Arc::new(Entry { prepare: Some(script), ..Entry::clone(&platform.entry) });
        self.0
            .insert(platform.name.clone(), Platform { entry, base: Some(platform.clone().into()), ..platform.clone() });
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Platform> {
        self.0.values()
    }

    /// The platform `next`, if a node of the platform `from` can be upgraded to it.
    pub(crate) fn successor(&self, from: &Platform, next: &Located<String>) -> Result<Platform, InputError> {
        let (to, is_deb) = (self.find(next)?, from.format == Format::Deb);
        let is_next = from.lineage().any(|own| own.entry.upgrades_to.as_ref() == Some(&to.name));
        if is_next && is_deb && from.suite().is_some() && to.suite().is_some() {
            return Ok(to);
        }
        let known = self.all().filter_map(|it| Some(format!("{} -> {}", it.name, it.entry.upgrades_to.as_ref()?)));
        let mistake = next.place.error(format!("the harness cannot upgrade {} to {}", from.name, to.name));
        Err(mistake.help(format!("it can run {}", known.collect::<Vec<_>>().join(", "))))
    }

    pub(crate) fn find(&self, name: &Located<String>) -> Result<Platform, InputError> {
        let lower = name.to_lowercase();
        let tied = |(suffix, architecture): &(&str, &'static str)| {
            let base = self.0.get(lower.strip_suffix(suffix)?)?;
            let entry = Arc::new(Entry { prepare: None, ..Entry::clone(&base.entry) });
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

    pub(crate) fn builtin(name: &str) -> Option<Self> {
        Catalogue::builtin().0.get(name).cloned()
    }

    /// Itself, then what it is based on.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |platform| platform.base.as_deref())
    }

    /// Its name in Debian's archive.
    pub(crate) fn suite(&self) -> Option<&str> {
        self.lineage().find_map(|platform| platform.entry.bootstrap.as_deref())
    }

    pub(crate) fn stands_in_for(&self) -> Option<&str> {
        self.lineage().find_map(|platform| platform.entry.stands_in_for.as_deref())
    }

    /// A ready-made machine of its own or of a base, unless a `prepare` script lies between the two.
    fn ready_made<'a, T>(&'a self, field: impl Fn(&'a Entry) -> Option<T>) -> Option<T> {
        let nearest = |platform: &&'a Self| field(&platform.entry).is_some() || platform.entry.prepare.is_some();
        field(&self.lineage().find(nearest)?.entry)
    }

    pub(crate) fn vagrant_box(&self) -> Option<&str> {
        self.ready_made(|entry| entry.r#box.as_deref())
    }

    pub(crate) fn cloud_image(&self) -> Option<&Location> {
        self.ready_made(|entry| entry.cloud_image.as_deref())
    }

    /// A machine that the harness did not build could be anything, and must not be reported under this name.
    pub(crate) fn admits(&self, found: &str) -> Result<(), String> {
        let wanted = self.lineage().find_map(|platform| platform.entry.os.as_deref());
        match wanted.filter(|wanted| !format!("{found}.").starts_with(&format!("{wanted}."))) {
            Some(wanted) => Err(format!("it runs {found}, and {} is {wanted}", self.name)),
            None => Ok(()),
        }
    }

    pub(crate) fn manager(&self) -> Manager {
        match self.format {
            Format::Deb => Manager::Apt,
            Format::Rpm => Manager::Dnf,
            Format::Msi => Manager::Msi,
            Format::Pkg => Manager::Pkg,
        }
    }

    pub(crate) fn os(&self) -> Os {
        self.manager().os()
    }

    /// Whether it has a container image.
    pub(crate) fn has_image(&self) -> bool {
        self.lineage().any(|platform| platform.os().is_linux())
    }

    pub(crate) fn is_wine(&self) -> bool {
        self.os() == Os::Windows && self.has_image()
    }

    pub(crate) fn abilities(&self) -> Abilities {
        match self.os() {
            Os::Linux => Abilities { purges: self.format == Format::Deb, ..Abilities::LINUX },
            Os::MacOs => Abilities::MACOS,
            Os::Windows if self.is_wine() => Abilities::WINE,
            Os::Windows => Abilities::WINDOWS,
        }
    }

    /// As a Mac's installers are named for it. Without a suffix, a Mac is one of Apple's own processors.
    pub(crate) fn mac_architecture(&self) -> &str {
        self.architecture.filter(|name| *name == "x86_64").unwrap_or("arm64")
    }

    /// Under emulation, deadlines and process probes would mislead, so none is attempted.
    pub(crate) fn fits(&self, engine: &str) -> Result<(), String> {
        match self.architecture.filter(|wanted| *wanted != engine) {
            Some(wanted) => Err(format!("{} needs an engine on {wanted}, and this one is on {engine}", self.name)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_is_admitted_only_if_it_runs_the_platforms_release() {
        let systems = ["debian 12", "debian 12.4", "debian 120", "debian 1", "ubuntu 12", "debian"];
        let admitted = systems.map(|system| Platform::default_linux().admits(system).is_ok());
        assert_eq!(admitted, [true, true, false, false, false, false]);
    }
}
