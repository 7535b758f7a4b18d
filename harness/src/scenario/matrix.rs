//! The `matrix` key, as written.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Controller, Pick, SourceSpec, UpgradePath};
use crate::agent::Via;
use crate::version::Range;
use crate::yaml::{Decode, InputError, Located, Node, record, record_schema};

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
        let (names, versions) = (Vec::<String>::schema, Vec::<Versions>::schema);
        let keys = [
            (
                "platform",
                "The platforms, such as debian-12, or `debian-12 -> debian-13` to upgrade the system.",
                names(),
            ),
            ("path", "The upgrade paths, each a list of versions joined by `->`.", Vec::<UpgradePath>::schema()),
            ("from", "In place of `path`: the versions or ranges to start from.", versions()),
            ("to", "In place of `path`: the versions or ranges to upgrade to.", versions()),
            ("downgrades", "Keeps the pairs of `from` and `to` that are downgrades.", bool::schema()),
            ("via", "The ways to send the upgrade. Default: the agent's first.", Vec::<Via>::schema()),
            ("packages", "Package sources, in place of the scenario's.", Vec::<SourceSpec>::schema()),
            ("controller", "Controllers, in place of the scenario's.", Vec::<Controller>::schema()),
            ("backend", "Backends, in place of the scenario's.", names()),
            ("trial", "Trials to run as `explore` would, but without a second run or a control.", names()),
            ("include", "Values to add to some cells, or more cells, as in GitHub Actions.", entries.clone()),
            ("exclude", "Combinations to leave out. Each value may be a glob or a range.", entries),
        ];
        let mut schema = record_schema(&keys.map(|(key, description, schema)| (key, description, schema, false)), &[]);
        schema["additionalProperties"] = names();
        schema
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
        /// A line of releases, such as 3006. Default: all releases.
        line: Option<String>,
        /// How many of its newest releases to take.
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
