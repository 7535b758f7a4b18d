//! `${{ name.part }}`: plain look-ups, with no expressions.

use std::marker::PhantomData;

use indexmap::IndexMap;
use serde_json::Value;

use crate::yaml::Errors;
use crate::yaml::{Decode, InputError, Kind, Node, Place};

const MAX_FILLED: usize = 4 << 20;

#[derive(Debug, Clone, Default)]
pub(crate) struct Variables {
    values: IndexMap<String, Value>,
    /// Prefixes of names that a later pass fills.
    deferred: &'static [&'static str],
}

impl Variables {
    pub(crate) fn deferring(deferred: &'static [&'static str]) -> Self {
        Self { values: IndexMap::new(), deferred }
    }

    pub(crate) fn with(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.values.insert(name.into(), value.into());
        self
    }

    pub(crate) fn fill(&self, node: &Node) -> Result<Node, InputError> {
        self.fill_within(node, &mut { MAX_FILLED })
    }

    /// `room` is how many more bytes look-ups may add.
    fn fill_within(&self, node: &Node, room: &mut usize) -> Result<Node, InputError> {
        let kind = match &node.kind {
            Kind::Text(text) | Kind::Pending(text) if text.contains("${{") => {
                // A value that is one look-up and nothing else keeps its shape: a list stays a list.
                let whole = text.strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
                if let Some(value) = whole.and_then(|name| self.values.get(name.trim())) {
                    return spend(room, &as_text(value), &node.place).map(|()| Node::from_json(value, &node.place));
                }
                self.fill_text(text, &node.place, room)?
            }
            Kind::List(items) => Kind::List(Errors::collect(items.iter().map(|item| self.fill_within(item, room)))?),
            Kind::Map(entries) => Kind::Map(Errors::collect(
                entries.iter().map(|(key, value)| Ok((key.clone(), self.fill_within(value, room)?))),
            )?),
            other => other.clone(),
        };
        Ok(Node { kind, place: node.place.clone() })
    }

    fn fill_text(&self, text: &str, place: &Place, room: &mut usize) -> Result<Kind, InputError> {
        let (mut filled, mut rest, mut pending) = (String::new(), text, false);
        while let Some((before, opened)) = rest.split_once("${{") {
            let (name, after) =
                opened.split_once("}}").ok_or_else(|| place.error("`${{` is not closed").help("end it with `}}`"))?;
            let name = name.trim();
            filled.push_str(before);
            if let Some(value) = self.values.get(name) {
                let value = as_text(value);
                spend(room, &value, place)?;
                filled.push_str(&value);
            } else if let Some(literal) = name.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
                filled.push_str(literal);
            } else if self.deferred.iter().any(|prefix| name.starts_with(prefix)) {
                pending = true;
                filled.push_str(&format!("${{{{ {name} }}}}"));
            } else {
                return Err(place.unknown("variable", name, self.values.keys()));
            }
            rest = after;
        }
        filled.push_str(rest);
        Ok(if pending { Kind::Pending(filled.into()) } else { Kind::Text(filled.into()) })
    }
}

fn spend(room: &mut usize, text: &str, place: &Place) -> Result<(), InputError> {
    let too_much =
        || place.error(format!("`${{{{ }}}}` adds more than the limit of {} MiB to this key", MAX_FILLED >> 20));
    room.checked_sub(text.len()).map(|left| *room = left).ok_or_else(too_much)
}

/// The names that the document looks up, such as `matrix.log`.
pub(crate) fn names_in(node: &Node) -> Vec<String> {
    match &node.kind {
        Kind::Text(text) => {
            text.split("${{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0.trim().into())).collect()
        }
        Kind::List(items) => items.iter().flat_map(names_in).collect(),
        Kind::Map(entries) => entries.iter().flat_map(|(_, value)| names_in(value)).collect(),
        _ => Vec::new(),
    }
}

/// Text as it is; anything else as JSON, which YAML readers take too.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A `T` that can be decoded once its variables are known.
#[derive(Debug, Clone)]
pub(crate) struct Template<T>(pub(crate) Node, PhantomData<fn() -> T>);

impl<T: Decode> Template<T> {
    pub(crate) fn new(node: Node) -> Self {
        Self(node, PhantomData)
    }

    pub(crate) fn fill(&self, variables: &Variables) -> Result<T, InputError> {
        variables.fill(&self.0)?.decode()
    }
}

impl<T: Decode> Decode for Template<T> {
    fn decode(node: &Node) -> Result<Self, InputError> {
        Ok(Self::new(node.clone()))
    }

    fn schema() -> Value {
        T::schema()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fill(text: &str) -> Result<Value, InputError> {
        let variables =
            Variables::deferring(&["upgrade."]).with("matrix.v", "3006.10").with("pins", json!([{"a": "1.0"}]));
        variables.fill(&Node::text(text, Place::argument("test", text)))?.decode()
    }

    #[test]
    fn a_lone_look_up_keeps_its_shape_and_one_inside_text_becomes_text() {
        assert_eq!(fill("${{ pins }}").unwrap(), json!([{"a": "1.0"}]));
        assert_eq!(fill("${{matrix.v}} ${{ pins }} ${{ '${{' }}").unwrap(), r#"3006.10 [{"a":"1.0"}] ${{"#);
    }

    #[test]
    fn a_name_that_is_unknown_or_not_yet_known_never_passes_as_text() {
        assert!(fill("${{ matrix.w }}").unwrap_err().to_string().contains("did you mean `matrix.v`?"));
        assert!(fill("echo ${{ upgrade.to }}").unwrap_err().to_string().contains("only inside a `via`"));
    }
}
