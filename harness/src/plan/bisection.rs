//! The search for the release at which a cell's verdict turns.

use crate::version::Version;

/// Releases in order, of which the first and last are known to differ.
#[derive(Debug)]
pub(crate) struct Bisection {
    /// The newest that behaves as the oldest does.
    pub(crate) older: Version,
    /// The oldest that behaves as the newest does.
    pub(crate) newer: Version,
    untried: Vec<Version>,
    /// Releases between the two that could not be tested.
    pub(crate) hidden: Vec<Version>,
}

impl Bisection {
    pub(crate) fn new(older: Version, newer: Version, releases: &[Version]) -> Self {
        let mut untried: Vec<_> = releases
            .iter()
            .filter(|release| older < **release && **release < newer && !release.is_prerelease())
            .cloned()
            .collect();
        untried.sort();
        untried.dedup();
        Self { older, newer, untried, hidden: Vec::new() }
    }

    pub(crate) fn next_to_try(&self) -> Option<Version> {
        self.untried.get(self.untried.len() / 2).cloned()
    }

    /// `like_older` is `None` for a release that could not be tested.
    pub(crate) fn record(&mut self, release: Version, like_older: Option<bool>) {
        self.untried.retain(|other| *other != release);
        match like_older {
            Some(true) => self.older = release,
            Some(false) => self.newer = release,
            None => self.hidden.push(release),
        }
        for list in [&mut self.untried, &mut self.hidden] {
            list.retain(|other| self.older < *other && *other < self.newer);
            list.sort();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::version::tests::seeded())]
        #[test]
        fn it_closes_in_on_the_turn_and_names_what_hides_it(turn in 1..=20usize, broken in prop::collection::btree_set(1..20usize, 0..8)) {
            let releases: Vec<Version> = (0..=20).map(|minor| format!("1.{minor}").parse().unwrap()).collect();
            let mut search = Bisection::new(releases[0].clone(), releases[20].clone(), &releases);
            while let Some(release) = search.next_to_try() {
                let minor = releases.iter().position(|other| *other == release).unwrap();
                search.record(release, (!broken.contains(&minor)).then_some(minor < turn));
            }
            let older = (0..turn).rev().find(|minor| !broken.contains(minor)).unwrap();
            let newer = (turn..=20).find(|minor| !broken.contains(minor)).unwrap();
            prop_assert_eq!((&search.older, &search.newer), (&releases[older], &releases[newer]));
            prop_assert_eq!(&search.hidden[..], &releases[older + 1..newer]);
        }
    }
}
