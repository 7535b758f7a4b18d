//! Tree to typed values. Each type also describes itself, so the JSON Schema cannot drift.

use std::time::Duration;

use indexmap::IndexMap;
use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::Errors;
use super::Located;
use super::{InputError, Kind, Node};
use crate::location::Location;
use crate::version::Version;

pub(crate) trait Decode: Sized {
    /// The help for a required key of this type that was left out.
    const IF_MISSING: Option<&str> = None;

    fn decode(node: &Node) -> Result<Self, InputError>;

    fn schema() -> Value;

    /// The value of a key that was left out; `None` makes the key required.
    fn absent() -> Option<Self> {
        None
    }
}

/// Decodes a type through its `FromStr`, whose error is the message.
macro_rules! decode_from_str {
    ($($type:ty),+) => {$(
        impl $crate::yaml::Decode for $type {
            fn decode(node: &$crate::yaml::Node) -> Result<Self, $crate::yaml::InputError> {
                node.decode::<String>()?.parse().map_err(|problem: String| node.place.error(problem))
            }

            fn schema() -> serde_json::Value {
                <String as $crate::yaml::Decode>::schema()
            }
        }
    )+};
}
pub(crate) use decode_from_str;

decode_from_str!(Version);

impl<T: Decode> Decode for Located<T> {
    fn decode(node: &Node) -> Result<Self, InputError> {
        Ok(node.place.holds(node.decode()?))
    }

    fn schema() -> Value {
        T::schema()
    }
}

impl Decode for Node {
    fn decode(node: &Node) -> Result<Self, InputError> {
        Ok(node.clone())
    }

    fn schema() -> Value {
        json!({})
    }
}

impl Decode for String {
    fn decode(node: &Node) -> Result<Self, InputError> {
        node.scalar().map(Into::into).ok_or_else(|| node.expected("text"))
    }

    fn schema() -> Value {
        json!({"type": ["string", "number", "boolean"]})
    }
}

impl Decode for bool {
    fn decode(node: &Node) -> Result<Self, InputError> {
        match node.scalar().map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "on") => Ok(true),
            Some("false" | "no" | "off") => Ok(false),
            _ => Err(node.expected("true or false")),
        }
    }

    fn schema() -> Value {
        json!({"type": ["boolean", "string"]})
    }

    fn absent() -> Option<Self> {
        Some(false)
    }
}

macro_rules! whole_numbers {
    ($($type:ty),+) => {$(
        impl Decode for $type {
            fn decode(node: &Node) -> Result<Self, InputError> {
                node.scalar().and_then(|text| text.parse().ok()).ok_or_else(|| node.expected("a whole number"))
            }

            fn schema() -> Value {
                json!({"type": ["integer", "string"]})
            }
        }
    )+};
}
whole_numbers!(u16, u32);

impl Decode for f64 {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let number = node.scalar().and_then(|text| text.parse().ok()).filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| node.expected("a number"))
    }

    fn schema() -> Value {
        json!({"type": ["number", "string"]})
    }
}

impl Decode for jiff::civil::Date {
    fn decode(node: &Node) -> Result<Self, InputError> {
        node.scalar().and_then(|text| text.parse().ok()).ok_or_else(|| node.expected("a date such as 2030-12-31"))
    }

    fn schema() -> Value {
        String::schema()
    }
}

impl Decode for Duration {
    fn decode(node: &Node) -> Result<Self, InputError> {
        const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
        node.scalar()
            .and_then(|text| humantime::parse_duration(text).ok())
            .filter(|time| !time.is_zero() && *time <= WEEK)
            .ok_or_else(|| node.expected("a time of at most a week, with its unit, such as 90s or 2m"))
    }

    fn schema() -> Value {
        json!({"type": "string", "examples": ["90s", "2m"]})
    }
}

impl Decode for Regex {
    fn decode(node: &Node) -> Result<Self, InputError> {
        RegexBuilder::new(&node.decode::<String>()?).multi_line(true).build().map_err(|error| {
            let error = error.to_string();
            node.place.error("this is not a regular expression").help(error.lines().last().unwrap_or_default())
        })
    }

    fn schema() -> Value {
        String::schema()
    }
}

/// A file or folder that exists, relative to the file that names it.
impl Decode for Location {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let location = node.place.resolve(&node.decode::<String>()?);
        if location.is_file() || location.is_dir() {
            return Ok(location);
        }
        Err(node
            .place
            .error(format!("{location} does not exist"))
            .help("a path starts at the folder of the file that names it"))
    }

    fn schema() -> Value {
        json!({"type": "string"})
    }
}

/// Free-form data. A bare scalar is a number only where the number prints as the same text.
impl Decode for Value {
    fn decode(node: &Node) -> Result<Self, InputError> {
        Ok(match &node.kind {
            Kind::Null => Value::Null,
            Kind::Text(text) => text.as_ref().into(),
            Kind::Bare(text) => {
                let typed = text.to_lowercase();
                let parsed = serde_json::from_str(&typed).ok().map(|value: Value| (value.to_string(), value));
                parsed.filter(|(printed, _)| *printed == typed).map_or_else(|| text.as_ref().into(), |(_, value)| value)
            }
            Kind::Pending(_) => return Err(node.expected("a value")),
            Kind::List(_) => Value::Array(node.decode()?),
            Kind::Map(_) => Value::Object(node.decode::<IndexMap<String, Value>>()?.into_iter().collect()),
        })
    }

    fn schema() -> Value {
        json!({})
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(node: &Node) -> Result<Self, InputError> {
        node.decode().map(Some)
    }

    fn schema() -> Value {
        T::schema()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn decode(node: &Node) -> Result<Self, InputError> {
        Errors::collect(node.items().iter().map(T::decode))
    }

    fn schema() -> Value {
        json!({"anyOf": [{"type": "array", "items": T::schema()}, T::schema()]})
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

impl<T: Decode> Decode for IndexMap<String, T> {
    fn decode(node: &Node) -> Result<Self, InputError> {
        Errors::collect(node.entries()?.iter().map(|(key, value)| Ok((key.value.clone(), value.decode()?))))
    }

    fn schema() -> Value {
        json!({"type": "object", "additionalProperties": T::schema()})
    }

    fn absent() -> Option<Self> {
        Some(IndexMap::new())
    }
}

/// Reads one of a fixed set of words.
pub(crate) fn keyword<T: Clone>(what: &str, text: &str, words: &[(&str, T)]) -> Result<T, String> {
    match words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)) {
        Some((_, value)) => Ok(value.clone()),
        None => Err(format!("unknown {what} `{text}`; {}", super::suggest(text, words.iter().map(|(word, _)| word)))),
    }
}

/// Reads a variant of an enum by its name.
pub(crate) fn variant<T: IntoEnumIterator + Copy + Into<&'static str>>(what: &str, text: &str) -> Result<T, String> {
    keyword(what, text, &T::iter().map(|variant| (variant.into(), variant)).collect::<Vec<_>>())
}

/// Parses and decodes an enum by its variants' names. `$what` is what a message calls one.
macro_rules! decode_variants {
    ($type:ty, $what:literal) => {
        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $crate::yaml::variant($what, text)
            }
        }

        $crate::yaml::decode_from_str!($type);
    };
}
pub(crate) use decode_variants;
