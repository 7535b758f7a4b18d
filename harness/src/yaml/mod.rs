//! Files that people type, read into a tree that remembers where each value stood.
//!
//! A scalar stays the text that was typed until a field asks for something else, so an unquoted
//! `3006.10` can never become `3006.1`.

mod decode;
mod error;
mod extends;
mod parse;
mod quotes;
mod record;
mod write;

use std::sync::Arc;

use serde_json::Value;

pub(crate) use decode::{Decode, decode_from_str, decode_variants, keyword, variant};
pub(crate) use error::{Errors, InputError, Located, Place, suggest};
pub(crate) use extends::{EXTENDS, extended, overlay};
pub(crate) use parse::{load, parse, read_text};
pub(crate) use quotes::refuse_curly_quotes;
pub(crate) use record::{Fields, record, record_schema};
pub(crate) use write::{key, quoted, to_text};

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub(crate) kind: Kind,
    pub(crate) place: Place,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Null,
    /// Looks like a number or a boolean, and was not quoted.
    Bare(Arc<str>),
    Text(Arc<str>),
    /// Text with a `${{ }}` whose value is known only later.
    Pending(Arc<str>),
    List(Arc<[Node]>),
    Map(Arc<[(Located<String>, Node)]>),
}

impl Node {
    pub(crate) fn text(text: &str, place: Place) -> Self {
        Self { kind: Kind::Text(text.into()), place }
    }

    pub(crate) fn scalar(&self) -> Option<&str> {
        match &self.kind {
            Kind::Bare(text) | Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    /// The items of a list. One value stands for a list of one.
    pub(crate) fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::Null => &[],
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn entries(&self) -> Result<&[(Located<String>, Node)], InputError> {
        match &self.kind {
            Kind::Null => Ok(&[]),
            Kind::Map(entries) => Ok(entries),
            _ => Err(self.expected("keys and values")),
        }
    }

    pub(crate) fn decode<T: Decode>(&self) -> Result<T, InputError> {
        T::decode(self)
    }

    pub(crate) fn expected(&self, what: &str) -> InputError {
        let found = match &self.kind {
            Kind::Null => "nothing".into(),
            Kind::Bare(text) | Kind::Text(text) => format!("`{}`", text.lines().next().unwrap_or_default()),
            Kind::Pending(_) => {
                return self.place.error("`upgrade.*` and `node.*` are known only inside a `via`");
            }
            Kind::List(_) => "a list".into(),
            Kind::Map(_) => "keys and values".into(),
        };
        self.place.error(format!("expected {what}, found {found}"))
    }

    pub(crate) fn from_json(value: &Value, place: &Place) -> Self {
        let kind = match value {
            Value::Null => Kind::Null,
            Value::Bool(_) | Value::Number(_) => Kind::Bare(value.to_string().into()),
            Value::String(text) => Kind::Text(text.as_str().into()),
            Value::Array(items) => Kind::List(items.iter().map(|item| Self::from_json(item, place)).collect()),
            Value::Object(map) => Kind::Map(
                map.iter().map(|(key, item)| (place.holds(key.clone()), Self::from_json(item, place))).collect(),
            ),
        };
        Self { kind, place: place.clone() }
    }
}
