//! What `when` and `exclude` compare an axis with: its text, a glob, or a range of versions.

use globset::{GlobBuilder, GlobMatcher};

use super::UpgradePath;
use crate::version::Range;
use crate::yaml::decode_from_str;

#[derive(Debug, Clone)]
pub(crate) enum Pattern {
    Text(String),
    Glob(GlobMatcher),
    Range(Range),
}

impl Pattern {
    pub(crate) fn matches(&self, text: &str) -> bool {
        let version = text.split('@').next().unwrap_or_default();
        match self {
            Self::Text(wanted) => {
                let in_line = || {
                    wanted.ends_with(".x")
                        && version.parse().is_ok_and(|version| Range::line(wanted).contains(&version))
                };
                wanted.eq_ignore_ascii_case(text) || in_line()
            }
            Self::Glob(glob) => glob.is_match(text),
            Self::Range(range) => version.parse().is_ok_and(|version| range.contains(&version)),
        }
    }
}

impl std::str::FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.replace('→', "->").split("->").map(str::trim).collect::<Vec<_>>().join(UpgradePath::ARROW);
        if Range::is_comparison(&text) {
            text.parse().map(Self::Range)
        } else if text.contains(['*', '?', '[']) {
            let glob = GlobBuilder::new(&text).case_insensitive(true).build().map_err(|error| error.to_string())?;
            Ok(Self::Glob(glob.compile_matcher()))
        } else {
            Ok(Self::Text(text))
        }
    }
}

decode_from_str!(Pattern);
