//! The `matrix` key, as written.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Controller, Pick, SourceSpec, UpgradePath};
use crate::agent::Via;
use crate::version::Range;
use crate::yaml::{Decode, InputError, Located, Node, record};

#[derive(Debug, Clone, Default)]
pub(crate) struct Matrix {
    pub(crate) axes: IndexMap<String, Located<Vec<Node>>>,
    pub(crate) include: Vec<Node>,
    pub(crate) exclude: Vec<Node>,
    pub(crate) downgrades: bool,
}

impl Matrix {
    /// The axes that mean something to the harness. Any other is free.
    pub(crate) const AXES: [&str; 9] =
        ["platform", "path", "from", "to", "via", "packages", "controller", "backend", "trial"];
}

impl Decode for Matrix {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let mut matrix = Self::default();
        for (key, value) in node.entries()? {
            match key.as_str() {
                "include" => matrix.include = value.decode()?,
                "exclude" => matrix.exclude = value.decode()?,
                "downgrades" => matrix.downgrades = value.decode()?,
                name if value.items().is_empty() => {
                    return Err(key
                        .place
                        .error(format!("the axis `{name}` has no values"))
                        .help("give it one, or remove it"));
                }
                name => drop(matrix.axes.insert(name.into(), key.place.holds(value.decode()?))),
            }
        }
        Ok(matrix)
    }

    fn schema() -> Value {
        let entries = Vec::<IndexMap<String, Node>>::schema();
        json!({
            "type": "object",
            "properties": {
                "platform": Vec::<String>::schema(),
                "path": Vec::<UpgradePath>::schema(),
                "from": Vec::<Versions>::schema(),
                "to": Vec::<Versions>::schema(),
                "downgrades": bool::schema(),
                "via": Vec::<Via>::schema(),
                "packages": Vec::<SourceSpec>::schema(),
                "controller": Vec::<Controller>::schema(),
                "backend": Vec::<String>::schema(),
                "trial": Vec::<String>::schema(),
                "include": entries,
                "exclude": entries,
            },
            "additionalProperties": Vec::<String>::schema(),
        })
    }
}

/// A value of the axes `from` and `to`.
#[derive(Debug, Clone)]
pub(crate) enum Versions {
    One(Pick),
    /// The `last` newest of the range, or all of it.
    Many {
        range: Range,
        last: Option<u32>,
    },
}

record! {
    struct Line {
        /// Such as 3006. Default: all releases.
        line: Option<String>,
        /// How many of its newest releases.
        last: Option<u32>,
    }
}

impl Decode for Versions {
    fn decode(node: &Node) -> Result<Self, InputError> {
        if node.is_map() {
            let Line { line, last } = node.decode()?;
            let all = || Node::text(">=0", node.place.clone()).decode();
            return Ok(Self::Many { range: line.map_or_else(all, |line| Ok(Range::line(&line)))?, last });
        }
        let text: String = node.decode()?;
        if Range::is_comparison(&text) || text.contains('*') {
            Ok(Self::Many { range: node.decode()?, last: None })
        } else {
            node.decode().map(Self::One)
        }
    }

    fn schema() -> Value {
        json!({"anyOf": [String::schema(), Line::schema()]})
    }
}
