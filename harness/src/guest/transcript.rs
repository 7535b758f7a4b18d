//! A cell's folder of logs, with secrets masked.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::command::{Command, Output};
use crate::outcome::Abort;
use crate::secrets;

/// Lists the logs in its folder that the harness wrote.
const SAVED: &str = ".saved";

pub(crate) struct Transcript {
    saved: File,
    folder: PathBuf,
    commands: File,

    started: Instant,
}

fn unwritable(folder: &Path) -> impl FnOnce(io::Error) -> Abort {
    move |cause| {
        Abort::testbed(format!(
            "cannot write logs to {}: {cause}; free some space or choose another --output",
            folder.display()
        ))
    }
}

impl Transcript {
    /// Replaces the logs of an earlier run of the same cell, and leaves any other file alone.
    pub(crate) fn create(folder: PathBuf) -> Result<Self, Abort> {
        let create = || {
            fs::create_dir_all(&folder)?;
            for name in fs::read_to_string(folder.join(SAVED)).unwrap_or_default().lines() {
                Path::new(name).file_name().into_iter().for_each(|name| drop(fs::remove_file(folder.join(name))));
            }
            Ok((File::create(folder.join("commands.log"))?, File::create(folder.join(SAVED))?))
        };
        let (commands, saved) = create().map_err(unwritable(&folder))?;
        Ok(Self { commands, saved, folder, started: Instant::now() })
    }

    pub(crate) fn note(&self, text: &str) -> Result<(), Abort> {
        let entry = format!("[{:7.2}] {}\n", self.started.elapsed().as_secs_f64(), secrets::mask(text.trim_end()));
        (&self.commands).write_all(entry.as_bytes()).map_err(unwritable(&self.folder))
    }

    pub(crate) fn command(&self, node: &str, command: &Command, output: &Output, since: Instant) -> Result<(), Abort> {
        let cut = if output.truncated { ", output cut at the limit" } else { "" };
        self.note(&format!(
            "{node}$ {command}\n  ({} after {:.2} s{cut})",
            output.exit,
            since.elapsed().as_secs_f64()
        ))?;
        let input = String::from_utf8_lossy(&command.stdin).replace('\0', "\n");
        let stdout = if command.is_private { "(not logged, since it may hold secrets)".into() } else { output.text() };
        let write = || {
            let mut file = io::BufWriter::new(&self.commands);
            for (mark, text) in [("<", &*input), ("|", &*stdout), ("!", &*output.stderr)] {
                secrets::mask(text).lines().try_for_each(|line| writeln!(file, "  {mark} {line}"))?;
            }
            file.flush()
        };
        write().map_err(unwritable(&self.folder))
    }

    /// `name` is a path on the node; only its letters reach the host's file name.
    pub(crate) fn save(&self, node: &str, name: &str, text: &str) -> Result<(), Abort> {
        let name: String = name
            .trim_start_matches("/var/log/")
            .trim_end_matches(".log")
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        let name = format!("{node}.{}.log", name.trim_matches('-'));
        let written =
            writeln!(&self.saved, "{name}").and_then(|()| fs::write(self.folder.join(&name), secrets::mask(text)));
        written.map_err(unwritable(&self.folder))
    }
}
