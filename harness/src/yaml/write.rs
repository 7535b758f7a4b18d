//! A tree as YAML again, with each number and boolean as it was typed.

use super::{Kind, Node};

/// On one line, in the style with brackets.
pub(crate) fn to_text(node: &Node) -> String {
    match &node.kind {
        Kind::Null => "null".into(),
        Kind::Bare(text) => text.to_string(),
        // An unquoted `yes` is text to us, and a boolean to most other readers.
        Kind::Text(text) if is_word(text) && node.place.width == text.len() => text.to_string(),
        Kind::Text(text) | Kind::Pending(text) => quoted(text),
        Kind::List(items) => format!("[{}]", items.iter().map(to_text).collect::<Vec<_>>().join(", ")),
        Kind::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", self::key(key), to_text(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

pub(crate) fn key(text: &str) -> String {
    if is_word(text) { text.into() } else { quoted(text) }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::yaml;

    #[test]
    fn what_is_written_reads_back_with_the_same_types() {
        let text = r#"{mode: 0640, version: 1.10, quoted: "1.10", 80: [true, null, yes, "no"], "*": "a: \"b\"\n"}"#;
        assert_eq!(super::to_text(&yaml(text)), text);
    }
}
