//! A log that was fetched from a node, and what is new in it since an earlier copy.

use std::fs::File;
use std::io::{self, Read, Seek};

use crate::cache;
use crate::command::{self, Output};

/// A log as it once was.
#[derive(Clone)]
pub(super) struct Mark {
    size: u64,
    digest: String,
}

impl Mark {
    pub(super) fn of(log: &mut File) -> io::Result<Self> {
        Ok(Self { size: log.metadata()?.len(), digest: cache::digest(log)? })
    }

    /// Whether the log has only grown since.
    pub(super) fn is_start_of(&self, log: &mut File) -> io::Result<bool> {
        log.rewind()?;
        Ok(cache::digest(&mut log.take(self.size))? == self.digest)
    }
}

/// What was added since the mark, or all of a log that was written anew.
pub(super) fn new_text(log: &mut File, mark: Option<&Mark>) -> io::Result<String> {
    let old = match mark {
        Some(mark) if mark.is_start_of(log)? => mark.size,
        _ => 0,
    };
    // The byte order mark at its start says how the rest is encoded.
    let mut bytes = Vec::new();
    log.rewind()?;
    log.take(old.min(3)).read_to_end(&mut bytes)?;
    bytes.truncate(encoding_rs::Encoding::for_bom(&bytes).map_or(0, |(_, length)| length));
    log.seek(io::SeekFrom::Start(old))?;
    match log.take(Output::LIMIT as u64 + 1).read_to_end(&mut bytes)? {
        0..=Output::LIMIT => Ok(command::text(&bytes).replace("\r\n", "\n")),
        _ => Err(io::Error::other(format!("it is past the limit of {} MiB", Output::LIMIT >> 20))),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn utf16(text: &str) -> File {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
            .unwrap();
        file.rewind().unwrap();
        file
    }

    #[test]
    fn the_end_of_a_utf16_log_is_decoded_and_a_log_that_was_written_anew_is_read_whole() {
        let mark = Mark::of(&mut utf16("old\r\n")).unwrap();
        assert_eq!(new_text(&mut utf16("old\r\nPANIC\r\n"), Some(&mark)).unwrap(), "PANIC\n");
        assert_eq!(new_text(&mut utf16("PANIC, and more"), Some(&mark)).unwrap(), "PANIC, and more");
    }
}
