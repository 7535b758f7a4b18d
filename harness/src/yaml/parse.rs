//! Text to tree. serde-saphyr does the YAML: anchors, merge keys, duplicate keys and size limits.

use std::fmt;
use std::io::Read;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::error::Document;
use super::{InputError, Kind, Node, Place};
use crate::location::Location;

const MAX_BYTES: u64 = 1 << 20;

pub(crate) fn read_text(location: &Location) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    location
        .open()
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| InputError::new(format!("cannot read {location}: {cause}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(InputError::new(format!("{location} is larger than the limit of 1 MiB")));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(InputError::new(format!("{location} is not UTF-8 text")).help("save it as UTF-8")),
    }
}

pub(crate) fn load(location: &Location) -> Result<Node, InputError> {
    parse(&location.to_string(), location.clone(), read_text(location)?)
}

pub(crate) fn parse(name: &str, location: Location, text: String) -> Result<Node, InputError> {
    let document = Arc::new(Document { name: name.into(), location, text });
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_depth: 32 },
    };
    match serde_saphyr::from_str_with_options(&document.text, options) {
        Ok(raw) => Ok(to_node(raw, &document)),
        Err(error) => {
            let message = error.render_with_formatter(&UserMessageFormatter);
            Err(match error.location() {
                Some(at) => {
                    let mistake = place(at, &document).error(message.split(" at line ").next().unwrap_or(&message));
                    usual_cause(&document.text, at.line() as usize).into_iter().fold(mistake, InputError::help)
                }
                None => InputError::new(format!("{name}: {message}")),
            })
        }
    }
}

/// Causes of a syntax error that the parser's words and a look at the line do not give away.
fn usual_cause(text: &str, line: usize) -> Option<String> {
    let lines: Vec<_> = text.lines().take(line).collect();
    if let Some(index) = lines.iter().rposition(|line| line.contains('\u{a0}')) {
        return Some(format!(
            "line {} has a no-break space, as text from a web page often does; type a plain one",
            index + 1
        ));
    }
    lines.last()?.contains("${{").then(|| "inside [ ] or { }, put quotes round a value with `${{ }}`".into())
}

fn place(at: serde_saphyr::Location, document: &Arc<Document>) -> Place {
    Place {
        document: document.clone(),
        line: at.line() as usize,
        column: at.column() as usize,
        width: at.span().len() as usize,
    }
}

fn to_node(raw: Spanned<Raw>, document: &Arc<Document>) -> Node {
    let kind = match raw.value {
        Raw::Null => Kind::Null,
        Raw::Text(text) => Kind::Text(text.into()),
        Raw::Bare => {
            let span = raw.defined.span();
            let start = span.byte_offset().unwrap_or_default() as usize;
            let typed = document.text.get(start..start + span.byte_len().unwrap_or_default() as usize);
            Kind::Bare(typed.unwrap_or_default().into())
        }
        Raw::List(items) => Kind::List(items.into_iter().map(|item| to_node(item, document)).collect()),
        Raw::Map(entries) => Kind::Map(
            entries
                .into_iter()
                .map(|(key, value)| (place(key.defined, document).holds(key.value), to_node(value, document)))
                .collect(),
        ),
    };
    Node { kind, place: place(raw.defined, document) }
}

enum Raw {
    Null,
    /// The parser made a number or boolean of it, so its text is read again from the source.
    Bare,
    Text(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Raw, E> {
        Ok(Raw::Bare)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Raw, E> {
        Ok(Raw::Bare)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Raw, E> {
        Ok(Raw::Bare)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Raw, E> {
        Ok(Raw::Bare)
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| seq.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Result<Value, InputError> {
        parse("test.yaml", Location::builtin("test.yaml"), text.into())?.decode()
    }

    #[test]
    fn a_bare_version_keeps_its_last_zero_through_anchors_and_merges() {
        let value = read("é: &a {v: 3006.10, w: &w 3.0}\r\nb: {<<: *a, n: 7}\r\nc: [*w, 0644, true, no]").unwrap();
        assert_eq!(value["b"], json!({"v": "3006.10", "w": 3.0, "n": 7}));
        assert_eq!(value["c"], json!([3.0, "0644", true, "no"]));
    }

    #[test]
    fn a_syntax_error_with_an_invisible_or_unexpected_cause_names_it() {
        assert!(read("a:\u{a0}1\nb: 2").unwrap_err().to_string().contains("line 1 has a no-break space"));
        assert!(read("a: {b: ${{ matrix.c }}}").unwrap_err().to_string().contains("put quotes round"));
    }

    #[test]
    fn nesting_and_aliases_past_their_limits_are_refused() {
        let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n}, ").repeat(9));
        assert!(read(&format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>())).is_err());
        assert!(read(&format!("{}{}", "[".repeat(40), "]".repeat(40))).is_err());
    }

    #[test]
    fn a_duplicate_key_or_a_tab_is_refused_with_its_line() {
        for text in ["a: 1\na: 2", "a:\n\tb: 1"] {
            assert!(read(text).unwrap_err().to_string().contains("test.yaml:2"), "{text}");
        }
    }
}
