//! Versions are text from end to end. This module orders them and selects among them.

mod package;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

pub(crate) use package::{PackageVersion, Scheme};

const DEV: &str = "dev";

/// A release, by the name that a scenario calls it.
#[derive(Debug, Clone)]
pub(crate) struct Version {
    name: String,
    /// The package that holds it, where its source is a list of packages. Two such are ordered as their packages are.
    package: Option<Box<PackageVersion>>,
}

/// The order of the variants is the order of versions: `1.0rc1 < 1.0 < 1.0-1 < 1.0p1 < 1.0.1`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Token<'a> {
    PreRelease(&'a str),
    End,
    Revision,
    Word(&'a str),
    Number(u128),
    WorkingTree,
}

/// How well a package's version fits a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    OtherRelease,
    OtherRevision,
    Exact,
}

impl Version {
    fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), package: None }
    }

    /// What a path calls a working tree. It is newer than every release.
    pub(crate) fn dev() -> Self {
        Self::named(DEV)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.name
    }

    /// Stands for a version that has not been looked up, in a cell that will not run.
    pub(crate) fn unresolved(wanted: &Wanted) -> Self {
        Self::named(wanted.to_string())
    }

    /// The release that a package holds, named without epoch and revision.
    pub(crate) fn of_package(package: PackageVersion) -> Self {
        Self { name: package.upstream(), package: Some(package.into()) }
    }

    /// A release for each version of one package. Where several hold the same release, a revision other than 0
    /// becomes a part of the name.
    pub(crate) fn of_packages(packages: impl Iterator<Item = PackageVersion>) -> Vec<Self> {
        let packages = std::collections::BTreeSet::from_iter(packages);
        let upstreams: Vec<_> = packages.iter().map(PackageVersion::upstream).collect();
        let release = |package: PackageVersion| {
            let upstream = package.upstream();
            let is_shared = upstreams.iter().filter(|other| **other == upstream).count() > 1;
            match package.revision().filter(|revision| is_shared && *revision != "0") {
                Some(revision) => Self { name: format!("{upstream}-{revision}"), package: Some(package.into()) },
                None => Self::of_package(package),
            }
        };
        packages.into_iter().map(release).collect()
    }

    /// A line of a stored list: the name, and where there is a package, its scheme and version.
    pub(crate) fn to_line(&self) -> String {
        let package = self.package.as_ref().map(|package| format!(" {} {}", package.scheme, package.as_str()));
        format!("{}{}", self.name, package.unwrap_or_default())
    }

    pub(crate) fn from_line(line: &str) -> Option<Self> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name] => name.parse().ok(),
            [name, scheme, text] => Some(Self {
                package: Some(PackageVersion::new(scheme.parse().ok()?, text).into()),
                ..name.parse().ok()?
            }),
            _ => None,
        }
    }

    pub(crate) fn fit(&self, package: &PackageVersion) -> Fit {
        match self.package.as_deref() {
            Some(own) if own == package => Fit::Exact,
            None if package.without_epoch() == self.name => Fit::Exact,
            own if package.upstream() == own.map_or(self.name.clone(), PackageVersion::upstream) => Fit::OtherRevision,
            _ => Fit::OtherRelease,
        }
    }

    /// Some agents count their package's revision as a part of their version, and most do not.
    pub(crate) fn is_called(&self, text: &str) -> bool {
        self.name == text || self.package.as_ref().is_some_and(|package| package.without_epoch() == text)
    }

    pub(crate) fn is_prerelease(&self) -> bool {
        let release = Self::named(self.name.split('+').next().unwrap_or_default()).without_revision();
        release.tokens().any(|token| matches!(token, Token::PreRelease(_)))
    }

    fn in_line(&self, line: &str) -> bool {
        self.name.strip_prefix(line).is_some_and(|rest| rest.starts_with('.'))
    }

    /// A revision is what follows the last hyphen, if that starts with a digit.
    fn split_revision(&self) -> (&str, Option<&str>) {
        let parts = self.name.rsplit_once('-').filter(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()));
        parts.map_or((&self.name, None), |(release, revision)| (release, Some(revision)))
    }

    pub(crate) fn without_revision(&self) -> Self {
        Self::named(self.split_revision().0)
    }

    fn tokens(&self) -> impl Iterator<Item = Token<'_>> {
        let (release, revision) = self.split_revision();
        let revision = revision.into_iter().flat_map(|text| [Token::Revision].into_iter().chain(tokens_of(text)));
        tokens_of(release).chain(revision).chain([Token::End])
    }
}

fn tokens_of(text: &str) -> impl Iterator<Item = Token<'_>> {
    let are_alike =
        |a: &u8, b: &u8| a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic();
    let mut end = 0;
    text.as_bytes().chunk_by(are_alike).filter_map(move |chunk| {
        end += chunk.len();
        // `1.0b1` is a beta. `3.3a` is a later release, and `1.0+b1` a rebuild.
        let is_letter_of_prerelease = end < text.len() && !text.get(..end)?.contains('+');
        match std::str::from_utf8(chunk).ok()? {
            _ if text == DEV => Some(Token::WorkingTree),
            word @ ("~" | "alpha" | "beta" | "rc" | "dev" | "pre") => Some(Token::PreRelease(word)),
            word @ ("a" | "b") if is_letter_of_prerelease => Some(Token::PreRelease(word)),
            word if word.starts_with(char::is_alphabetic) => Some(Token::Word(word)),
            word => word.parse().ok().map(Token::Number),
        }
    })
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let well_formed = text.starts_with(|c: char| c.is_ascii_digit())
            && text.ends_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || ".+~-_".contains(c))
            && !text.contains("..");
        if well_formed || text == DEV {
            Ok(Self::named(text))
        } else {
            Err(format!("`{text}` is not a version, such as 3006.28"))
        }
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.package, &other.package) {
            (Some(own), Some(theirs)) if self != other && own.scheme == theirs.scheme => own.cmp(theirs),
            _ => self.tokens().cmp(other.tokens()).then_with(|| self.name.cmp(&other.name)),
        }
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// One version, named outright or as the newest of some.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Wanted {
    Exact(Version),
    NewestOf(String),
    Latest,
}

impl Wanted {
    pub(crate) fn pick<'a>(&self, releases: &'a [Version]) -> Option<&'a Version> {
        let fits = |release: &&Version| match self {
            Self::Exact(version) => release.is_called(version.as_str()),
            Self::NewestOf(line) => release.in_line(line) && !release.is_prerelease(),
            Self::Latest => !release.is_prerelease(),
        };
        // A name without a revision stands for the newest revision of that release.
        let has_revisions = |release: &&Version| *self == Self::Exact(release.without_revision());
        releases.iter().filter(fits).max().or_else(|| releases.iter().filter(has_revisions).max())
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("latest") {
            return Ok(Self::Latest);
        }
        let version: Version = text.parse().map_err(|problem| format!("{problem}, 3006.x or latest"))?;
        Ok(match text.strip_suffix(".x").or(text.strip_suffix(".X")) {
            Some(line) => Self::NewestOf(line.into()),
            None => Self::Exact(version),
        })
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(version) => version.fmt(f),
            Self::NewestOf(line) => write!(f, "{line}.x"),
            Self::Latest => f.write_str("latest"),
        }
    }
}

/// A set of versions: `3006.*`, `>=3006.20`, or several such terms that must all hold.
#[derive(Debug, Clone)]
pub(crate) struct Range(Vec<Term>);

#[derive(Debug, Clone)]
enum Term {
    Line(String),
    Compare(&'static [Ordering], Version),
}

const OPERATORS: [(&str, &[Ordering]); 6] = [
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("==", &[Ordering::Equal]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
];

impl Range {
    pub(crate) fn line(line: &str) -> Self {
        Self(vec![Term::Line(line.trim_end_matches(['x', '*']).trim_end_matches('.').into())])
    }

    pub(crate) fn is_comparison(text: &str) -> bool {
        text.contains(['<', '>', '=']) && !text.contains("->")
    }

    pub(crate) fn contains(&self, version: &Version) -> bool {
        self.0.iter().all(|term| match term {
            Term::Line(line) => version.in_line(line),
            Term::Compare(accepted, bound) if bound.split_revision().1.is_some() => {
                accepted.contains(&version.cmp(bound))
            }
            Term::Compare(accepted, bound) => accepted.contains(&version.without_revision().cmp(bound)),
        })
    }

    /// The final releases in the range, oldest first.
    pub(crate) fn select(&self, releases: &[Version]) -> Vec<Version> {
        let mut chosen: Vec<_> = releases.iter().filter(|v| self.contains(v) && !v.is_prerelease()).cloned().collect();
        chosen.sort();
        chosen
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("`{text}` is not a range, such as 3006.* or '>=3006.20, <3007'");
        let mut words = text.split([',', ' ']).filter(|word| !word.is_empty());
        let mut terms = Vec::new();
        while let Some(word) = words.next() {
            let operator = OPERATORS.iter().find_map(|(sign, order)| Some((word.strip_prefix(sign)?, *order)));
            terms.push(match operator {
                Some((rest, accepted)) => {
                    let bound = if rest.is_empty() { words.next().unwrap_or_default() } else { rest };
                    Term::Compare(accepted, bound.parse().map_err(|_| invalid())?)
                }
                None => Term::Line(word.strip_suffix(".*").ok_or_else(invalid)?.into()),
            });
        }
        if terms.is_empty() { Err(invalid()) } else { Ok(Self(terms)) }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    pub(crate) fn versions(text: &str) -> Vec<Version> {
        text.split(' ').map(|word| word.parse().unwrap()).collect()
    }

    pub(crate) fn seeded() -> ProptestConfig {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
    }

    /// One seeded value, for a test in which each case would start a slow program.
    pub(crate) fn sample<S: Strategy>(strategy: S) -> S::Value {
        proptest::strategy::ValueTree::current(
            &strategy.new_tree(&mut proptest::test_runner::TestRunner::new(seeded())).unwrap(),
        )
    }

    #[test]
    fn versions_sort_by_number_with_prereleases_first() {
        assert!(
            versions(
                "2015.8.3 3006.1 3006.9 3006.10 3008.0rc1 3008.0rc2 3008.0 3008.0-2 3008.0-2+b1 3008.0a 3008.0.1 dev"
            )
            .is_sorted()
        );
    }

    #[test]
    fn the_newest_of_a_line_is_never_a_prerelease() {
        let releases = versions("3006.9 3006.10 30061.0 3007.1 3008.0rc1");
        let pick = |text: &str| text.parse::<Wanted>().unwrap().pick(&releases).map(Version::as_str);
        assert_eq!(pick("3006.x"), Some("3006.10"));
        assert_eq!(pick("3008.x"), None);
        assert_eq!(pick("3008.0rc1"), Some("3008.0rc1"));
        assert_eq!(pick("3006.1"), None);
    }

    #[test]
    fn every_term_of_a_range_must_hold() {
        let releases = versions("3007.1 3006.10 3006.9 3006.8 3006.11rc1");
        let select = |text: &str| text.parse::<Range>().unwrap().select(&releases);
        assert_eq!(select("3006.*"), versions("3006.8 3006.9 3006.10"));
        assert_eq!(select(">= 3006.9, <3007"), versions("3006.9 3006.10"));
        assert!(">=".parse::<Range>().is_err());
    }

    #[test]
    fn each_version_of_a_package_is_a_release_that_can_be_named_and_stored() {
        let pick = |packages: &str, wanted: &str| {
            let listed = Version::of_packages(packages.split(' ').map(|text| PackageVersion::new(Scheme::Dpkg, text)));
            let stored: Vec<_> = listed.iter().filter_map(|release| Version::from_line(&release.to_line())).collect();
            wanted.parse::<Wanted>().unwrap().pick(&stored).map(Version::to_line).unwrap_or_default()
        };
        assert_eq!(pick("1:3008.0~rc1-0", "3008.0rc1"), "3008.0rc1 dpkg 1:3008.0~rc1-0");
        assert_eq!(pick("2.0-2 2.0-1", "2.0-1"), "2.0-1 dpkg 2.0-1");
        assert_eq!(pick("2.0-2 2.0-1", "2.0"), "2.0-2 dpkg 2.0-2");
        assert_eq!(pick("2.0-2", "2.0-2"), "2.0 dpkg 2.0-2");
        assert_eq!(pick("2.0-2", "2.0-1"), "");
        assert_eq!(pick("3008.1 3008.1-1", "3008.1"), "3008.1 dpkg 3008.1");
        assert_eq!(pick("3008.1-0 3008.1-1", "3008.1"), "3008.1 dpkg 3008.1-0");
        assert_eq!(pick("3008.1 3008.1-1", "3008.x"), "3008.1-1 dpkg 3008.1-1");
        assert_eq!(pick("9.0-1 1:1.0-1", "latest"), "1.0 dpkg 1:1.0-1");
    }

    #[test]
    fn a_rebuild_or_a_backport_is_no_prerelease() {
        let are_final = versions("6.0.14+dfsg-1+b1 2.0-1~bpo12+1 1.0+b1 3.3a").iter().all(|it| !it.is_prerelease());
        assert!(are_final && versions("1.0b1 1.0~rc1-1 1.0-rc1").iter().all(Version::is_prerelease));
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn dotted_numbers_order_as_their_numbers(a in prop::collection::vec(0..30u32, 1..4), b in prop::collection::vec(0..30u32, 1..4)) {
            let version = |parts: &[u32]| Version::named(parts.iter().map(u32::to_string).collect::<Vec<_>>().join("."));
            prop_assert_eq!(version(&a).cmp(&version(&b)), a.cmp(&b));
        }
    }
}
