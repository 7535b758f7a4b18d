//! A package's version, which has an epoch and a revision beside the release that it holds.

use std::cmp::Ordering;

use rpm_version::Evr;

/// Whose rules order a package's versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Scheme {
    Dpkg,
    Rpm,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PackageVersion {
    pub(super) scheme: Scheme,
    text: String,
}

impl PackageVersion {
    pub(crate) fn new(scheme: Scheme, text: &str) -> Self {
        Self { scheme, text: text.into() }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn without_epoch(&self) -> &str {
        self.text.split_once(':').map_or(&self.text, |(_, rest)| rest)
    }

    pub(super) fn revision(&self) -> Option<&str> {
        self.without_epoch().rsplit_once('-').map(|(_, revision)| revision)
    }

    /// The release that it holds, as its makers write it.
    pub(crate) fn upstream(&self) -> String {
        let rest = self.without_epoch();
        rest.rsplit_once('-').map_or(rest, |(upstream, _)| upstream).replace('~', "")
    }
}

impl Ord for PackageVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        let for_dpkg = |version: &Self| version.text.parse::<debversion::Version>().ok();
        let order = match self.scheme {
            Scheme::Dpkg => for_dpkg(self).cmp(&for_dpkg(other)),
            Scheme::Rpm => Evr::parse(&self.text).cmp(&Evr::parse(&other.text)),
        };
        order.then_with(|| self.text.cmp(&other.text))
    }
}

impl PartialOrd for PackageVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_own_order_and_an_epoch_comes_first() {
        let are_sorted = |scheme, texts: &str| texts.split(' ').map(|it| PackageVersion::new(scheme, it)).is_sorted();
        assert!(are_sorted(Scheme::Dpkg, "2.0~rc1-1 2.0-1~bpo12+1 2.0-1 2.0-1+b1 2.0-2 2.0-10 2.0a-1 2.0.1-1 1:1.0-1"));
        assert!(are_sorted(Scheme::Rpm, "2.0~rc1-1 2.0-1.el9 2.0-1.el9_2 2.0-10.el9 2.0^git1-1 2.0.1-1 1:1.0-1"));
    }
}
