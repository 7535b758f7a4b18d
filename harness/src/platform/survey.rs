//! One look at a node: a single command whose output has a framed section for each probe.

use std::collections::HashMap;

use super::facts::{Facts, Probe, Process, Scope, Subject, Transaction};
use super::{Code, Manager, linux_facts, macos, windows};
use crate::command::{Command, Os, Output, tail};

pub(crate) struct Survey<'a> {
    pub(crate) command: Command,
    manager: Manager,
    subject: &'a Subject,
    /// Random, so that nothing a node logs can pass for the end of a section.
    pub(super) frame: String,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(manager: Manager, subject: &'a Subject, scope: Scope) -> Self {
        let frame = crate::command::random_mark();
        let framed = |(name, line): (String, String)| match manager.os() {
            Os::Windows => format!("echo {frame} {name}\n{line} 2>&1\necho {frame} %errorlevel%\n"),
            _ => format!("echo '{frame}' {}; {line} 2>&1; echo \"{frame} $?\"\n", crate::shell::quote(&name)),
        };
        let script = |sections: Vec<_>| Command::sh(&sections.into_iter().map(framed).collect::<String>());
        let command = match manager.os() {
            Os::Linux => linux_facts::command(subject, scope).env("FRAME", &frame),
            Os::Windows => script(windows::sections(subject, scope)),
            Os::MacOs => script(macos::sections(subject, scope)),
        };
        Self { command, manager, subject, frame }
    }

    /// On Windows and macOS, files come without their digests, and logs without their text.
    pub(crate) fn parse(&self, output: &Output) -> Facts {
        let (frame, mut found) = (format!("{} ", self.frame), HashMap::new());
        let mut parts = output.stdout.split(&frame).skip(1);
        while let (Some(part), Some(code)) = (parts.next(), parts.next()) {
            let (name, body) = part.split_once('\n').unwrap_or((part, ""));
            found.insert(name.trim(), (body.trim_end_matches('\n'), code.trim()));
        }
        let sections = Sections { found, output };
        match self.manager.os() {
            Os::Linux => linux_facts::parse(self.manager, &sections),
            Os::Windows => windows::parse(self.subject, &sections),
            Os::MacOs => macos::parse(self.subject, &sections),
        }
    }
}

pub(super) struct Sections<'a> {
    /// Each one's output and exit code.
    found: HashMap<&'a str, (&'a str, &'a str)>,
    output: &'a Output,
}

impl<'a> Sections<'a> {
    pub(super) fn text(&self, name: &str) -> Probe<&'a str> {
        self.unless(name, &[]).map(Option::unwrap_or_default)
    }

    /// `None` if the probe exited with a code that says "there is no such thing".
    pub(super) fn unless(&self, name: &str, absent: &[&str]) -> Probe<Option<&'a str>> {
        match self.found.get(name) {
            Some((body, "0")) => Ok(Some(*body)),
            Some((_, code)) if absent.contains(code) => Ok(None),
            Some((body, code)) => Err(format!("the probe `{name}` exited with {code}: {}", tail(body, 3).join("; "))),
            None if self.output.truncated => {
                Err(format!("the probe `{name}` is past the output limit of {} MiB", Output::LIMIT >> 20))
            }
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

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// From each section's name, output and exit code.
    pub(crate) fn facts_of(manager: Manager, subject: &Subject, sections: &[(&str, &str, u32)]) -> Facts {
        let survey = Survey::new(manager, subject, Scope::All);
        let stdout = sections
            .iter()
            .map(|(name, text, code)| format!("{0} {name}\n{text}\n{0} {code}\n", survey.frame))
            .collect();
        survey.parse(&Output {
            exit: crate::command::Exit::Code(0),
            stdout,
            bytes: Vec::new(),
            stderr: String::new(),
            truncated: false,
        })
    }
}
