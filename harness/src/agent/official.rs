//! A vendor's repositories, for `packages: official`.

use indexmap::IndexMap;

use crate::yaml::record;

record! {
    struct Official {
        /// What addresses are relative to. `HARNESS_OFFICIAL_URL` replaces it with a mirror.
        url: Option<String>,
        /// The signing key's address, or one for each of deb and rpm.
        key: ByFormat,
        deb: Option<String>,
        rpm: Option<String>,
        /// The address of a Windows installer, with `{release}` in it. Its checksum is at that address with `.sha256`.
        msi: Option<String>,
        /// The same for macOS, also with `{architecture}`.
        pkg: Option<String>,
        /// Default: stable.
        suite: Option<String>,
        /// Default: main.
        component: Option<String>,
        /// By a platform's name or a glob, where each has packages of its own.
        platforms: IndexMap<String, OfPlatform>,
    }
}

record! {
    struct OfPlatform {
        suite: Option<String>,
        rpm: Option<String>,
    }
}

record! {
    struct ByFormat | all {
        all: Option<String>,
        deb: Option<String>,
        rpm: Option<String>,
    }
}
