//! A cell's folder of logs, with secrets masked.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::Abort;
use crate::command::{Command, Output};
use crate::secrets;

pub(super) struct Transcript {
    folder: PathBuf,
    commands: File,

    started: Instant,
}

fn unwritable(folder: &Path) -> impl FnOnce(io::Error) -> Abort {
    move |cause| {
        Abort::Testbed(format!(
            "cannot write logs to {}: {cause}; free some space or choose another --output",
            folder.display()
        ))
    }
}

impl Transcript {
    /// Replaces the logs of an earlier run of the same cell.
    pub(super) fn create(folder: PathBuf) -> Result<Self, Abort> {
        let emptied = if folder.exists() { fs::remove_dir_all(&folder) } else { Ok(()) };
        let commands =
            emptied.and_then(|()| fs::create_dir_all(&folder)).and_then(|()| File::create(folder.join("commands.log")));
        Ok(Self { commands: commands.map_err(unwritable(&folder))?, folder, started: Instant::now() })
    }

    pub(super) fn note(&self, text: &str) -> Result<(), Abort> {
        let entry = format!("[{:7.2}] {}\n", self.started.elapsed().as_secs_f64(), secrets::mask(text.trim_end()));
        (&self.commands).write_all(entry.as_bytes()).map_err(unwritable(&self.folder))
    }

    pub(super) fn command(&self, node: &str, command: &Command, output: &Output, since: Instant) -> Result<(), Abort> {
        let cut = if output.truncated { ", output cut at the limit" } else { "" };
        self.note(&format!(
            "{node}$ {command}\n  ({} after {:.2} s{cut})",
            output.exit,
            since.elapsed().as_secs_f64()
        ))?;
        let input = String::from_utf8_lossy(&command.stdin).replace('\0', "\n");
        let write = || {
            let mut file = io::BufWriter::new(&self.commands);
            for (mark, text) in [("<", &*input), ("|", &*output.text()), ("!", &*output.stderr)] {
                secrets::mask(text).lines().try_for_each(|line| writeln!(file, "  {mark} {line}"))?;
            }
            file.flush()
        };
        write().map_err(unwritable(&self.folder))
    }

    /// `name` is a path on the node; only its letters reach the host's file name.
    pub(super) fn save(&self, node: &str, name: &str, text: &str) -> Result<(), Abort> {
        let name: String = name
            .trim_start_matches("/var/log/")
            .trim_end_matches(".log")
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        let path = self.folder.join(format!("{node}.{}.log", name.trim_matches('-')));
        fs::write(path, secrets::mask(text)).map_err(unwritable(&self.folder))
    }
}
