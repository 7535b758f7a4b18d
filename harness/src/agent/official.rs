//! A vendor's repositories, for `packages: official`.

use indexmap::IndexMap;

use crate::yaml::record;

record! {
    struct Official {
        /// The base of the other addresses. `HARNESS_OFFICIAL_URL` replaces it with a mirror.
        url: Option<String>,
        /// The signing key's address, or one for each of deb and rpm.
        key: ByFormat,
        /// The address of the apt repository.
        deb: Option<String>,
        /// The address of the dnf repository.
        rpm: Option<String>,
        /// The address of a Windows installer, with `{release}` in it. Its checksum is at that address with `.sha256`.
        msi: Option<String>,
        /// The same for macOS, also with `{architecture}`.
        pkg: Option<String>,
        /// The suite of the apt repository. Default: stable.
        suite: Option<String>,
        /// The component of the apt repository. Default: main.
        component: Option<String>,
        /// What differs for a platform that has packages of its own, by its name or a glob.
        platforms: IndexMap<String, OfPlatform>,
    }
}

record! {
    struct OfPlatform {
        /// Its apt suite.
        suite: Option<String>,
        /// The address of its dnf repository.
        rpm: Option<String>,
    }
}

record! {
    struct ByFormat | all {
        /// The value for every package format.
        all: Option<String>,
        /// The value for debs.
        deb: Option<String>,
        /// The value for RPMs.
        rpm: Option<String>,
    }
}
