//! Versions are text from end to end. This module orders them and selects among them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

const DEV: &str = "dev";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Version(String);

/// The order of the variants is the order of versions: `1.0rc1 < 1.0 < 1.0p1 < 1.0.1`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Token<'a> {
    PreRelease(&'a str),
    End,
    Word(&'a str),
    Number(u128),
    WorkingTree,
}

impl Version {
    /// What a path calls a working tree. It is newer than every release.
    pub(crate) fn dev() -> Self {
        Self(DEV.into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Stands for a version that has not been looked up, in a cell that will not run.
    pub(crate) fn unresolved(wanted: &Wanted) -> Self {
        Self(wanted.to_string())
    }

    /// The release that a package holds: its version without epoch and revision.
    pub(crate) fn of_package(package_version: &str) -> Self {
        let upstream = package_version.split_once(':').map_or(package_version, |(_, rest)| rest);
        Self(upstream.rsplit_once('-').map_or(upstream, |(rest, _)| rest).replace('~', ""))
    }

    /// Whether this is the release in a package of that version, or that very version with its revision.
    pub(crate) fn names_package(&self, package_version: &str) -> bool {
        *self == Self::of_package(package_version) || package_version.rsplit(':').next() == Some(&self.0)
    }

    pub(crate) fn is_prerelease(&self) -> bool {
        self.tokens().any(|token| matches!(token, Token::PreRelease(_)))
    }

    fn in_line(&self, line: &str) -> bool {
        self.0.strip_prefix(line).is_some_and(|rest| rest.starts_with('.'))
    }

    fn tokens(&self) -> impl Iterator<Item = Token<'_>> {
        self.0
            .as_bytes()
            .chunk_by(|a, b| {
                a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
            })
            .filter_map(|chunk| std::str::from_utf8(chunk).ok())
            .filter_map(|chunk| match chunk {
                _ if self.0 == DEV => Some(Token::WorkingTree),
                "~" | "a" | "alpha" | "b" | "beta" | "rc" | "dev" | "pre" => Some(Token::PreRelease(chunk)),
                _ if chunk.starts_with(char::is_alphabetic) => Some(Token::Word(chunk)),
                _ => chunk.parse().ok().map(Token::Number),
            })
            .chain([Token::End])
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
            Ok(Self(text.into()))
        } else {
            Err(format!("`{text}` is not a version, such as 3006.28"))
        }
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.tokens().cmp(other.tokens()).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
            Self::Exact(version) => *release == version,
            Self::NewestOf(line) => release.in_line(line) && !release.is_prerelease(),
            Self::Latest => !release.is_prerelease(),
        };
        releases.iter().filter(fits).max()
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
            Term::Compare(accepted, bound) => accepted.contains(&version.cmp(bound)),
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
        assert!(versions("2015.8.3 3006.1 3006.9 3006.10 3008.0rc1 3008.0rc2 3008.0 3008.0.1 dev").is_sorted());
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
    fn a_package_version_names_its_release() {
        assert_eq!(Version::of_package("1:3008.0~rc1-0").as_str(), "3008.0rc1");
        assert_eq!(Version::of_package("3006.10").as_str(), "3006.10");
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn dotted_numbers_order_as_their_numbers(a in prop::collection::vec(0..30u32, 1..4), b in prop::collection::vec(0..30u32, 1..4)) {
            let version = |parts: &[u32]| Version(parts.iter().map(u32::to_string).collect::<Vec<_>>().join("."));
            prop_assert_eq!(version(&a).cmp(&version(&b)), a.cmp(&b));
        }
    }
}
