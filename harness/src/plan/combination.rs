//! One value for each axis, and the id that names it.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::agent::Via;
use crate::scenario::{Matrix, Pick, PlatformPath, Scenario, UpgradePath};
use crate::template::as_text;
use crate::yaml::{InputError, Node};
use crate::{cache, shell};

const MAX_VALUE: usize = 64 << 10;

#[derive(Debug, Clone)]
pub(crate) struct AxisValue {
    /// The value in one spelling, whichever way it was typed.
    pub(crate) label: String,
    pub(crate) node: Node,
}

impl AxisValue {
    pub(super) fn new(axis: &str, node: &Node) -> Result<Arc<Self>, InputError> {
        let label: String = match axis {
            "platform" => node.decode::<PlatformPath>()?.to_string(),
            "backend" => node.decode::<String>()?.to_lowercase(),
            "path" => node.decode::<UpgradePath>()?.to_string(),
            "from" | "to" => node.decode::<Pick>()?.to_string(),
            "via" => node.decode::<Via>()?.name.value,
            "packages" | "controller" if node.is_map() => {
                let parts = node.entries()?.iter().map(|(key, value)| {
                    let value = as_text(&value.decode()?);
                    Ok(if ["version", "name"].contains(&key.as_str()) {
                        value
                    } else {
                        format!("{}:{value}", key.value)
                    })
                });
                parts.collect::<Result<Vec<_>, InputError>>()?.join(",")
            }
            _ => node.decode()?,
        };
        if label.len() > MAX_VALUE {
            return Err(node
                .place
                .error(format!("this value is longer than an axis's limit of {} KiB", MAX_VALUE >> 10)));
        }
        Ok(Arc::new(Self { label, node: node.clone() }))
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Combination(pub(crate) IndexMap<String, Arc<AxisValue>>);

impl Combination {
    /// Also answers for `from` and `to`, the two ends of the path.
    pub(crate) fn label(&self, axis: &str) -> Option<&str> {
        let path = || Some(self.0.get("path")?.label.split(UpgradePath::ARROW));
        match axis {
            "from" => path()?.next(),
            "to" => path()?.last(),
            _ => self.0.get(axis).map(|value| value.label.as_str()),
        }
    }

    /// Whether the axis `path` or `platform` has more than one stop.
    pub(super) fn has_hop(&self, axis: &str) -> bool {
        self.label(axis).is_some_and(|path| path.contains(UpgradePath::ARROW))
    }

    pub(crate) fn labels(&self) -> IndexMap<String, String> {
        let axes = self.0.keys().map(String::as_str).chain(["from", "to"]);
        axes.filter_map(|axis| Some((axis.into(), self.label(axis)?.into()))).collect()
    }

    pub(crate) fn set(&mut self, axis: &str, node: &Node) -> Result<(), InputError> {
        self.0.insert(axis.into(), AxisValue::new(axis, node)?);
        Ok(())
    }

    pub(crate) fn id(&self, scenario: &Scenario) -> String {
        let mut parts: Vec<String> = scenario.name.split('/').map(id_part).collect();
        let paths = ["platform", "path"].into_iter().filter_map(|axis| self.label(axis));
        parts.extend(paths.map(|path| id_part(&path.replace(UpgradePath::ARROW, ".."))));
        parts.extend(self.label("via").map(id_part));
        let mut others: Vec<_> =
            self.0.iter().filter(|(axis, _)| !Matrix::AXES[..5].contains(&axis.as_str())).collect();
        others.sort_by_key(|(axis, _)| *axis);
        parts.extend(others.into_iter().map(|(axis, value)| id_part(&format!("{axis}={}", value.label))));
        parts.join("/")
    }
}

/// An id needs no shell quoting and is a safe relative path. Text that had to change gets a hash of
/// the original, so that two values never share an id.
fn id_part(text: &str) -> String {
    let plain: String = crate::secrets::mask_logins(text)
        .chars()
        .take(80)
        .map(|c| if shell::is_plain(c) && !"/:".contains(c) { c } else { '_' })
        .collect();
    if plain == text && !text.trim_matches('.').is_empty() && !text.starts_with('-') {
        return plain;
    }
    format!("{}_{}", plain.trim_start_matches('-'), &cache::key([text])[..6])
}
