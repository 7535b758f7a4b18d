//! Versions and paths as a scenario writes them: `3006.25 -> 3006.x -> 3006.30@rc`.

use std::fmt;

use serde_json::Value;

use crate::version::Wanted;
use crate::yaml::{Decode, InputError, Kind, Located, Node, decode_from_str};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pick {
    pub(crate) wanted: Wanted,
    /// The name of a source, when it is not the cell's own.
    pub(crate) source: Option<String>,
}

impl std::str::FromStr for Pick {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (version, source) =
            text.split_once('@').map_or((text, None), |(version, source)| (version, Some(source.trim().into())));
        Ok(Self { wanted: version.trim().parse()?, source })
    }
}

decode_from_str!(Pick);

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.wanted.fmt(f)?;
        self.source.iter().try_for_each(|source| write!(f, "@{source}"))
    }
}

/// Never empty.
#[derive(Debug, Clone)]
pub(crate) struct UpgradePath(pub(crate) Vec<Located<Pick>>);

impl UpgradePath {
    pub(crate) const ARROW: &str = " -> ";
}

impl Decode for UpgradePath {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let help = "write a path as `3006.28 -> 3006.29`";
        let picks: Vec<Located<Pick>> = match &node.kind {
            Kind::List(_) => node.decode()?,
            _ => {
                let text = node.decode::<String>()?.replace('→', "->").replace("..", "->");
                let parts = text
                    .split("->")
                    .map(|part| Node::text(part, node.place.clone()).decode().map_err(|mistake| mistake.help(help)));
                parts.collect::<Result<_, _>>()?
            }
        };
        if picks.is_empty() {
            return Err(node.place.error("this path has no version").help(help));
        }
        if let Some(pair) = picks.windows(2).find(|pair| pair[0].value == pair[1].value) {
            return Err(node
                .place
                .error(format!("this path goes from {0} to {0}", pair[0].value))
                .help("a path of one version tests the install"));
        }
        Ok(Self(picks))
    }

    fn schema() -> Value {
        Vec::<String>::schema()
    }
}

impl fmt::Display for UpgradePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|pick| pick.to_string()).collect::<Vec<_>>().join(Self::ARROW))
    }
}

/// A value of the axis `platform`: one name, or two for a new release of the system, as in `debian-12 -> debian-13`.
#[derive(Debug, Clone)]
pub(crate) struct PlatformPath {
    pub(crate) first: Located<String>,
    pub(crate) next: Option<Located<String>>,
}

impl Decode for PlatformPath {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let text = node.decode::<String>()?.to_lowercase().replace('→', "->").replace("..", "->");
        match &text.split("->").map(|name| node.place.holds(name.trim().to_owned())).collect::<Vec<_>>()[..] {
            [first] => Ok(Self { first: first.clone(), next: None }),
            [first, next] => Ok(Self { first: first.clone(), next: Some(next.clone()) }),
            _ => Err(node.place.error("a cell takes at most one new release of its system")),
        }
    }

    fn schema() -> Value {
        String::schema()
    }
}

impl fmt::Display for PlatformPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.first)?;
        self.next.iter().try_for_each(|next| write!(f, "{}{}", UpgradePath::ARROW, next.value))
    }
}
