//! `record!` declares a struct once and gives it strict decoding and a schema.

use serde_json::{Map, Value, json};

use super::Errors;
use super::{Decode, InputError, Node};

/// Declares a struct whose fields are the keys of a mapping. The comment on a field is its
/// description in the schema. `struct Name | field {` also takes that one field's value alone.
macro_rules! record {
    ($(#[$meta:meta])* struct $name:ident $(| $short:ident)? {
        $($(#[doc = $doc:literal])* $field:ident: $type:ty,)+
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone)]
        pub(crate) struct $name {
            $($(#[doc = $doc])* pub(crate) $field: $type,)+
        }

        impl $crate::yaml::Decode for $name {
            fn decode(node: &$crate::yaml::Node) -> Result<Self, $crate::yaml::InputError> {
                let mut fields = $crate::yaml::Fields::new(node, &[$(stringify!($field)),+], &[$(stringify!($short))?])?;
                $(let $field = fields.take(stringify!($field));)+
                fields.finish()?;
                Ok(Self { $($field: $field.expect("a field without a value has an error"),)+ })
            }

            fn schema() -> serde_json::Value {
                $crate::yaml::record_schema(
                    &[$((
                        stringify!($field),
                        concat!($($doc),*),
                        <$type as $crate::yaml::Decode>::schema(),
                        <$type as $crate::yaml::Decode>::absent().is_none(),
                    )),+],
                    &[$(stringify!($short))?],
                )
            }
        }
    };
}
pub(crate) use record;

pub(crate) struct Fields<'a> {
    node: &'a Node,
    entries: Vec<(&'a str, &'a Node)>,
    /// The keys that no field has.
    unknown: Vec<&'a str>,
    errors: Errors,
}

fn key_of(field: &str) -> &str {
    field.trim_start_matches("r#")
}

impl<'a> Fields<'a> {
    pub(crate) fn new(node: &'a Node, fields: &[&str], short: &[&'a str]) -> Result<Self, InputError> {
        if let [short] = short
            && !node.is_map()
        {
            return Ok(Self {
                node,
                entries: vec![(key_of(short), node)],
                unknown: Vec::new(),
                errors: Errors::default(),
            });
        }
        let keys = || fields.iter().map(|field| key_of(field));
        let (mut entries, mut unknown, mut errors) = (Vec::new(), Vec::new(), Errors::default());
        for (key, value) in node.entries()? {
            if keys().any(|known| known == key.value) {
                entries.push((key.as_str(), value));
            } else {
                unknown.push(key.as_str());
                errors.add(key.place.unknown("key", key, keys()));
            }
        }
        Ok(Self { node, entries, unknown, errors })
    }

    /// `None` after a mistake, which [`Self::finish`] reports.
    pub(crate) fn take<T: Decode>(&mut self, field: &str) -> Option<T> {
        let key = key_of(field);
        if let Some((_, value)) = self.entries.iter().find(|(name, _)| *name == key) {
            return self.errors.note(value.decode());
        }
        let absent = T::absent();
        // A key that is only misspelt has been reported as that.
        if absent.is_none() && !self.unknown.iter().any(|typed| strsim::damerau_levenshtein(typed, key) <= 2) {
            let help = T::IF_MISSING.map_or(format!("add `{key}:` here"), Into::into);
            self.errors.add(self.node.place.error(format!("the key `{key}` is missing")).help(help));
        }
        absent
    }

    pub(crate) fn finish(self) -> Result<(), InputError> {
        self.errors.finish()
    }
}

/// `fields` holds each field's name, description, schema and whether it is required.
pub(crate) fn record_schema(fields: &[(&str, &str, Value, bool)], short: &[&str]) -> Value {
    let mut properties = Map::new();
    for (field, description, schema, _) in fields {
        let mut schema = schema.clone();
        if !description.is_empty() {
            schema["description"] = description.trim().into();
        }
        properties.insert(key_of(field).into(), schema);
    }
    let required: Vec<_> = fields.iter().filter(|field| field.3).map(|field| key_of(field.0)).collect();
    let alone = short.first().map(|field| properties[key_of(field)].clone());
    let full = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    match alone {
        Some(alone) => json!({"anyOf": [full, {"allOf": [{"not": {"type": "object"}}, alone]}]}),
        None => full,
    }
}
