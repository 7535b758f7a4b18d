//! Looking at Windows and macOS. What a script does inside a Linux node is done from here, by asking again and
//! again and by fetching files, so that the node needs only the tools that it came with.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::Abort;
use super::node::Node;
use crate::cache;
use crate::command::{self, Os, Output};
use crate::platform::facts::{Facts, FileState, Package, Probe, Scope, Subject, Transaction};
use crate::platform::linux::{Installer, Settled, Settling};
use crate::platform::{parse_install_log, system};

const POLL: Duration = Duration::from_millis(500);

/// A node just before an installer runs.
#[derive(Clone, Default)]
pub(super) struct Marks {
    subject: Subject,
    /// Those of the subject.
    packages: Vec<Package>,
    log_sizes: HashMap<String, u64>,
}

fn own(packages: &[Package], subject: &Subject) -> Vec<Package> {
    packages.iter().filter(|package| subject.packages.contains(&package.name)).cloned().collect()
}

impl Marks {
    /// Whether an installer must have run, and to its end.
    fn has_moved_on(&self, packages: &Probe<Vec<Package>>) -> bool {
        packages
            .as_ref()
            .is_ok_and(|now| own(now, &self.subject).iter().any(|package| !self.packages.contains(package)))
    }
}

impl Node {
    async fn fetch(&self, path: &str) -> Probe<NamedTempFile> {
        let copy = NamedTempFile::new().map_err(|cause| cause.to_string())?.into_temp_path();
        self.transport.get(path, &copy).await.map_err(|error| error.to_string())?;
        Ok(NamedTempFile::from_parts(std::fs::File::open(&copy).map_err(|cause| cause.to_string())?, copy))
    }

    /// What lies behind its first `old` bytes. A log that has been cut short is new as a whole.
    async fn read_log(&self, path: &str, old: u64) -> Probe<String> {
        let (mut copy, mut bytes) = (self.fetch(path).await?, Vec::new());
        let mut read = || {
            let size = copy.seek(SeekFrom::End(0))?;
            copy.seek(SeekFrom::Start(if size < old { 0 } else { old }))?;
            copy.by_ref().take(Output::LIMIT as u64 + 1).read_to_end(&mut bytes)
        };
        match read().map_err(|cause| cause.to_string())? {
            0..=Output::LIMIT => Ok(command::text(&bytes).replace("\r\n", "\n")),
            _ => Err(format!("{path} is past the output limit of {} MiB", Output::LIMIT >> 20)),
        }
    }

    async fn with_digests(&self, files: Probe<Vec<FileState>>) -> Probe<Vec<FileState>> {
        let mut files = files?;
        for file in &mut files {
            file.digest = cache::digest(&mut self.fetch(&file.path).await?).map_err(|cause| cause.to_string())?;
        }
        Ok(files)
    }

    /// What is new in those of these logs that exist.
    async fn new_text(&self, facts: &Facts, logs: &[impl AsRef<str>], marks: &Marks) -> Probe<String> {
        let mut text = String::new();
        for file in facts
            .log_files
            .as_ref()?
            .iter()
            .filter(|file| logs.iter().any(|log| log.as_ref().eq_ignore_ascii_case(&file.path)))
        {
            text += &self.read_log(&file.path, marks.log_sizes.get(&file.path).copied().unwrap_or(0)).await?;
        }
        Ok(text)
    }

    /// Adds what takes a file's content, or the memory of an earlier look.
    pub(super) async fn complete(&self, mut facts: Facts, subject: &Subject, scope: Scope) -> Facts {
        (facts.config, facts.identity) =
            (self.with_digests(facts.config).await, self.with_digests(facts.identity).await);
        if !matches!(scope, Scope::All) {
            return facts;
        }
        let (marks, before) = {
            let history = self.history();
            (history.marks.clone(), history.baseline.clone())
        };
        let (record, system_log) = self.manager.logs().split_last().expect("the installer's own log is the last");
        facts.agent_log = self.new_text(&facts, &subject.logs, &marks).await;
        facts.installer_output = self.new_text(&facts, &[record], &marks).await;
        facts.package_log = self.new_text(&facts, system_log, &marks).await;
        if facts.transaction == Ok(Transaction::NeverBegan) {
            if self.os() == Os::MacOs {
                facts.transaction = facts.package_log.clone().map(|text| parse_install_log(&text));
            } else if marks.has_moved_on(&facts.packages) {
                facts.transaction = Ok(Transaction::Unrecorded);
            }
        }
        if let (Ok(problems), Ok(now)) = (&mut facts.database, &facts.packages) {
            let gone = marks.packages.iter().filter(|old| now.iter().all(|package| package.name != old.name));
            problems.extend(
                gone.map(|old| format!("{} {} is gone, and no version has taken its place", old.name, old.version)),
            );
        }
        // A process whose parent has ended is no longer below the service.
        let earlier = before.and_then(|before| before.facts.processes.ok()).unwrap_or_default();
        for process in facts.processes.iter_mut().flatten() {
            process.in_service |=
                earlier.iter().any(|old| old.in_service && (old.pid, old.started) == (process.pid, process.started));
        }
        facts
    }

    pub(super) async fn mark_from_outside(&self, subject: &Subject) -> Result<(), Abort> {
        self.must("remove the last installer's record", &system::empty_folder(self.os(), "marks")).await?;
        let facts = self.survey_of(subject, Scope::Installer).await?;
        let mark = async {
            let mut log_sizes = HashMap::new();
            for file in facts.log_files? {
                log_sizes.insert(
                    file.path.clone(),
                    self.fetch(&file.path).await?.seek(SeekFrom::End(0)).map_err(|cause| cause.to_string())?,
                );
            }
            Probe::Ok(Marks { subject: subject.clone(), packages: own(&facts.packages?, subject), log_sizes })
        };
        self.history().marks = mark.await.map_err(|cause| self.broken("mark the end of the logs", cause))?;
        Ok(())
    }

    /// Returns as soon as the installer's state is not `last`, or after `seconds`.
    pub(super) async fn poll_installer(&self, last: Installer, seconds: u32) -> Result<Installer, Abort> {
        let (marks, started) = (self.history().marks.clone(), Instant::now());
        loop {
            let facts = self.survey_of(&marks.subject, Scope::Installer).await?;
            let read = |cause| self.broken("watch the installer", cause);
            let state = match (facts.transaction.map_err(read)?, facts.database.map_err(read)?.is_empty()) {
                (Transaction::Exited { .. }, _) => Installer::Ended,
                (Transaction::Unfinished, _) | (_, false) => Installer::Running,
                _ if last != Installer::Waiting || marks.has_moved_on(&facts.packages) => Installer::Ended,
                _ => Installer::Waiting,
            };
            if state != last || started.elapsed().as_secs() >= seconds.into() {
                return Ok(state);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// As `settle.sh`: the service must keep one state for `quiet`.
    pub(super) async fn poll_service(&self, quiet: Duration, deadline: Duration) -> Result<Probe<Settled>, Abort> {
        let (started, mut changed, mut last, mut pids) = (Instant::now(), Instant::now(), None, Vec::new());
        loop {
            let service = match self.survey(Scope::Service).await?.service {
                Ok(service) => service,
                Err(cause) => return Ok(Err(cause)),
            };
            if last.as_ref() != Some(&service) {
                changed = Instant::now();
                pids.extend(Some(service.main_pid).filter(|pid| *pid != 0 && !pids.contains(pid)));
            }
            let outcome = match () {
                // One automatic restart is how some agents load their new code.
                () if pids.len() > 2 => Some(Settling::Crashing),
                () if !service.active.ends_with("activating") && changed.elapsed() >= quiet => Some(Settling::Settled),
                () => (started.elapsed() >= quiet + deadline).then_some(Settling::Unsettled),
            };
            if let Some(outcome) = outcome {
                return Ok(Ok(Settled { outcome, main_pid: service.main_pid }));
            }
            last = Some(service);
            tokio::time::sleep(POLL.min(quiet)).await;
        }
    }

    /// `None` if it cannot be read whole.
    pub(super) async fn fetch_text(&self, path: &str) -> Option<String> {
        self.read_log(path, 0).await.ok()
    }

    pub(super) async fn fetch_and_save_logs(&self) -> Result<(), Abort> {
        for file in self.survey(Scope::Installer).await?.log_files.unwrap_or_default() {
            let text = self.read_log(&file.path, 0).await.unwrap_or_else(|cause| format!("[{cause}]"));
            let name = file.path.rsplit(['/', '\\']).next().unwrap_or_default();
            self.transcript.save(&self.plan.name, name, &text)?;
        }
        Ok(())
    }
}
