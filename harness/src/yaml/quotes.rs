//! Curly quotes, as word processors and web pages give them. To YAML they are a part of the value, so a test for
//! an absent text would always pass.

use super::{Errors, InputError, Kind, Node};

const CURLY: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];
/// The values of these keys are only ever shown.
const PROSE: [&str; 3] = ["description", "reason", "says"];

pub(crate) fn refuse_curly_quotes(node: &Node) -> Result<(), InputError> {
    match &node.kind {
        Kind::Text(text)
            if text.starts_with(CURLY) && !text.contains('\n') && node.place.first_typed() == text.chars().next() =>
        {
            Err(node
                .place
                .error("this value is in curly quotes, which YAML takes for a part of it")
                .help("type straight quotes; if the curly ones are meant, put straight ones round them"))
        }
        Kind::List(items) => Errors::collect(items.iter().map(refuse_curly_quotes)),
        Kind::Map(entries) => {
            Errors::collect(entries.iter().filter(|(key, _)| !PROSE.contains(&key.as_str())).flat_map(
                |(key, value)| [refuse_curly_quotes(&Node::text(key, key.place.clone())), refuse_curly_quotes(value)],
            ))
        }
        _ => Ok(()),
    }
}
