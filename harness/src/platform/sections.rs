//! The output of one look at a node: a framed section for each probe.

use std::collections::HashMap;

use super::Code;
use super::facts::{Probe, Process, Transaction};
use crate::command::{Output, tail};

pub(crate) struct Sections<'a> {
    /// Each one's output and exit code.
    found: HashMap<&'a str, (&'a str, &'a str)>,
    output: &'a Output,
}

impl<'a> Sections<'a> {
    /// `text` is the standard output of `output`.
    pub(super) fn split(text: &'a str, frame: &str, output: &'a Output) -> Self {
        let (frame, mut found) = (format!("{frame} "), HashMap::new());
        let mut parts = text.split(&frame).skip(1);
        while let (Some(part), Some(code)) = (parts.next(), parts.next()) {
            let (name, body) = part.split_once('\n').unwrap_or((part, ""));
            found.insert(name.trim(), (body.trim_end_matches('\n'), code.trim()));
        }
        Self { found, output }
    }

    pub(super) fn text(&self, name: &str) -> Probe<&'a str> {
        self.unless(name, &[]).map(Option::unwrap_or_default)
    }

    /// `None` if the probe exited with a code that says "there is no such thing".
    pub(super) fn unless(&self, name: &str, absent: &[&str]) -> Probe<Option<&'a str>> {
        match self.found.get(name) {
            Some((body, "0")) => Ok(Some(*body)),
            Some((_, code)) if absent.contains(code) => Ok(None),
            Some((body, code)) => Err(format!("the probe `{name}` exited with {code}: {}", tail(body, 3).join("; "))),
            None if self.output.truncated => Err(format!("the probe `{name}` is past the limit for output")),
            None => {
                Err(format!("the probe `{name}` did not finish ({}) {}", self.output.exit, self.output.stderr.trim()))
            }
        }
    }
}

/// From the file that the installer's script writes.
pub(super) fn parse_record(record: Option<&str>) -> Transaction {
    match record.map(|text| text.trim().strip_prefix("exited ").and_then(|code| code.parse().ok())) {
        None => Transaction::NeverBegan,
        Some(None) => Transaction::Unfinished,
        Some(Some(Code(code))) => Transaction::Exited { code, errors: Vec::new() },
    }
}

/// Without control groups, a service is its main process and all below it. Each process comes with its parent.
pub(super) fn mark_family(mut table: Vec<(u32, Process)>, main: u32) -> Probe<Vec<Process>> {
    let mut parents = Vec::new();
    for (_, process) in table.iter_mut().filter(|(_, process)| main != 0 && process.pid == main) {
        process.in_service = true;
        parents.push((process.pid, process.started));
    }
    while let Some((pid, started)) = parents.pop() {
        // A parent's pid may since have gone to a younger process.
        for (_, child) in
            table.iter_mut().filter(|(parent, child)| *parent == pid && child.started >= started && !child.in_service)
        {
            child.in_service = true;
            parents.push((child.pid, child.started));
        }
    }
    if table.is_empty() {
        Err("the probe saw no process at all".into())
    } else {
        Ok(table.into_iter().map(|(_, process)| process).collect())
    }
}

/// From what `reg query` prints of one key.
pub(super) fn registry_value<'a>(key: &'a str, name: &str) -> Option<&'a str> {
    key.lines().find_map(|line| {
        let (found, rest) = line.strip_prefix("    ")?.split_once("    REG_")?;
        found.eq_ignore_ascii_case(name).then(|| rest.split_once("    ").map_or("", |(_, data)| data.trim()))
    })
}
