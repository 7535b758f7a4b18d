//! One file laid over the one that it `extends`. Each value keeps its place, so its paths still start at its own file.

use super::{InputError, Kind, Located, Node};

pub(crate) const EXTENDS: &str = "extends";
const MAX_DEPTH: usize = 8;

type Reader<'a> = &'a dyn Fn(&Located<String>) -> Result<Node, InputError>;

/// `read` finds a file by its name. The keys in `unmerged` are replaced whole. `kind` is what a message calls the files.
pub(crate) fn extended(own: &Node, kind: &str, read: Reader<'_>, unmerged: &[&str]) -> Result<Node, InputError> {
    let mut chain = vec![own.clone()];
    while let Some((key, base)) = chain[chain.len() - 1].entries()?.iter().find(|(key, _)| key.value == EXTENDS) {
        if chain.len() > MAX_DEPTH {
            return Err(key.place.error(format!("these {kind} extend one another in a circle")));
        }
        let base = read(&base.decode()?)?;
        chain.push(base);
    }
    let bottom = chain.pop().expect("the chain starts with the file itself");
    chain.iter().rev().try_fold(bottom, |below, above| {
        let mut entries = below.entries()?.to_vec();
        for (key, _) in above.entries()?.iter().filter(|(key, _)| unmerged.contains(&key.as_str())) {
            entries.retain(|(other, _)| other.value != key.value);
        }
        overlay(&Node { kind: Kind::Map(entries.into()), ..below }, above)
    })
}

/// Mappings are merged key by key, an empty value removes its key, and anything else replaces.
pub(crate) fn overlay(base: &Node, own: &Node) -> Result<Node, InputError> {
    if !(base.is_map() && own.is_map()) {
        return Ok(own.clone());
    }
    let mut entries = base.entries()?.to_vec();
    for (key, value) in own.entries()?.iter().filter(|(key, _)| key.value != EXTENDS) {
        let below = entries.iter().position(|(other, _)| other.value == key.value).map(|at| entries.remove(at).1);
        if !matches!(value.kind, Kind::Null) {
            entries.push((key.clone(), below.map_or(Ok(value.clone()), |below| overlay(&below, value))?));
        }
    }
    Ok(Node { kind: Kind::Map(entries.into()), place: own.place.clone() })
}
