//! Checksums of chosen files, or of their first bytes. The content itself stays on the node.

use std::collections::HashMap;

use crate::platform::facts::{Probe, number, unreadable};

/// How much of a file is hashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    Whole,
    /// This many bytes, which is more than none.
    Start(u64),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Digest {
    pub(crate) sum: String,
    /// Of the whole file, where only its start was hashed.
    pub(crate) size: u64,
}

pub(crate) type Digests = HashMap<(String, Extent), Digest>;

pub(super) fn request(wanted: &[(String, Extent)]) -> String {
    let entry = |(path, extent): &(String, Extent)| match extent {
        Extent::Whole => format!("0\0{path}\0"),
        Extent::Start(length) => format!("{length}\0{path}\0"),
    };
    wanted.iter().map(entry).collect()
}

pub(super) fn parse(text: &str) -> Probe<Digests> {
    let entry = |record: &str| {
        let [length, size, sum, path] = record.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err(unreadable(record));
        };
        let extent = if length == "0" { Extent::Whole } else { Extent::Start(number(length)?) };
        Ok(((path.into(), extent), Digest { sum: sum.into(), size: size.parse().unwrap_or_default() }))
    };
    text.split_terminator('\0').map(entry).collect()
}
