//! Windows, Wine and macOS. What a script does inside a Linux node is done from here, by asking again and again and
//! by fetching files, so that the node needs only the tools that it came with.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tempfile::NamedTempFile;

use super::Guest;
use super::connection::Connection;
use super::log_copy::{Mark, new_text};
use super::surveyor::Surveyor;
use crate::command::{Os, Output};
use crate::outcome::Abort;
use crate::platform::facts::{
    Facts, FileState, InstallerState, Look, Package, Probe, Process, Sample, Scope, Subject, Transaction,
};
use crate::platform::{Manager, parse_install_log, system};
use crate::transport::{self, Transport, Upload};
use crate::{cache, host};

const POLL: Duration = Duration::from_millis(500);

pub(super) struct Desktop {
    connection: Connection,
    manager: Manager,
    below_wine: Option<Arc<dyn Transport>>,
    earlier: Mutex<Earlier>,
}

/// The node just before an installer runs.
#[derive(Clone, Default)]
struct Earlier {
    subject: Subject,
    /// Those of the subject.
    packages: Vec<Package>,
    /// By the log's path in lower case.
    logs: HashMap<String, Mark>,
    processes: Vec<Process>,
}

fn own(packages: &[Package], subject: &Subject) -> Vec<Package> {
    packages.iter().filter(|package| subject.packages.contains(&package.name)).cloned().collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

impl Earlier {
    /// Whether an installer must have run, and to its end.
    fn has_moved_on(&self, packages: &Probe<Vec<Package>>) -> bool {
        packages
            .as_ref()
            .is_ok_and(|now| own(now, &self.subject).iter().any(|package| !self.packages.contains(package)))
    }
}

impl Desktop {
    pub(super) fn new(connection: Connection, manager: Manager, below_wine: Option<Arc<dyn Transport>>) -> Self {
        Self { connection, manager, below_wine, earlier: Mutex::default() }
    }

    fn earlier(&self) -> MutexGuard<'_, Earlier> {
        self.earlier.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Copies a file to the host, and reads it there.
    async fn read<T>(&self, path: &str, read: impl FnOnce(&mut File) -> io::Result<T>) -> Probe<T> {
        let unreadable = |cause| format!("cannot read {path}: {cause}");
        let copy = NamedTempFile::new().map_err(unreadable)?.into_temp_path();
        self.connection.transport.get(path, &copy).await.map_err(|error| error.to_string())?;
        File::open(&copy).and_then(|mut file| read(&mut file)).map_err(unreadable)
    }

    async fn with_digests(&self, files: Probe<Vec<FileState>>) -> Probe<Vec<FileState>> {
        let mut files = files?;
        for file in &mut files {
            file.digest = self.read(&file.path, cache::digest).await?;
        }
        Ok(files)
    }

    /// What is new in these logs, and a line for each that could not be read whole.
    async fn read_logs(&self, facts: &Facts, logs: &[String], earlier: &Earlier) -> Probe<(String, Vec<String>)> {
        let (existing, mut text, mut gaps) = (facts.log_files.as_ref()?, String::new(), Vec::new());
        for log in logs {
            let mark = earlier.logs.get(&log.to_lowercase());
            let is_whole = match existing.iter().find(|file| file.path.eq_ignore_ascii_case(log)) {
                Some(file) => {
                    self.read(&file.path, |copy| {
                        text += &new_text(copy, mark)?;
                        mark.map_or(Ok(true), |mark| mark.is_start_of(copy))
                    })
                    .await?
                }
                None if mark.is_some() => false,
                // Logs with one file name are alternatives.
                None if existing.iter().any(|file| file_name(&file.path).eq_ignore_ascii_case(file_name(log))) => true,
                None => {
                    gaps.push(format!("the log {log} does not exist; correct the definition's `logs`"));
                    true
                }
            };
            gaps.extend((!is_whole).then(|| {
                format!("the log {log} was removed, replaced or cut short, so some of its lines could not be read")
            }));
        }
        Ok((text, gaps))
    }

    /// Adds what takes the logs' content, or the memory of an earlier look.
    async fn compare_with_earlier(&self, facts: &mut Facts, subject: &Subject) {
        let (earlier, logs) =
            (self.earlier().clone(), Vec::from_iter(self.manager.logs().iter().map(ToString::to_string)));
        // The installer's own log is the last.
        let (system_log, record) = logs.split_at(logs.len() - 1);
        let of_agent = self.read_logs(facts, &subject.logs, &earlier).await;
        (facts.agent_log, facts.log_gaps) = (of_agent.clone().map(|(text, _)| text), of_agent.map(|(_, gaps)| gaps));
        facts.installer_output = self.read_logs(facts, record, &earlier).await.map(|(text, _)| text);
        facts.package_log = self.read_logs(facts, system_log, &earlier).await.map(|(text, _)| text);
        if facts.transaction == Ok(Transaction::NeverBegan) {
            if self.manager.os() == Os::MacOs {
                facts.transaction = facts.package_log.clone().map(|text| parse_install_log(&text));
            } else if earlier.has_moved_on(&facts.packages) {
                facts.transaction = Ok(Transaction::Unrecorded);
            }
        }
        if let (Ok(problems), Ok(now)) = (&mut facts.database, &facts.packages) {
            let gone = earlier.packages.iter().filter(|old| now.iter().all(|package| package.name != old.name));
            problems.extend(
                gone.map(|old| format!("{} {} is gone, and no version has taken its place", old.name, old.version)),
            );
        }
        // A process whose parent has ended is no longer below the service.
        for process in facts.processes.iter_mut().flatten() {
            process.in_service |= earlier
                .processes
                .iter()
                .any(|old| old.in_service && (old.pid, old.started) == (process.pid, process.started));
        }
    }
}

#[async_trait]
impl Guest for Desktop {
    async fn start(&self, files: &[Upload]) -> Result<String, Abort> {
        if let Some(linux) = &self.below_wine {
            linux.put(&system::scripts(Manager::Apt)).await?;
            linux.run(&system::await_boot(Os::Linux)).await?;
        }
        self.connection.put(files).await?;
        let os = self.manager.os();
        Ok(system::parse_release(os, &self.connection.must("boot", &system::await_boot(os)).await?))
    }

    /// It gets its controller's address in its settings, and needs no hosts file.
    async fn set_up_machine(&self, _hosts: &[String]) -> Result<(), Abort> {
        Ok(())
    }

    /// Its marks are kept on the host, where a power cut does not reach them.
    async fn persist(&self) -> Result<(), Abort> {
        Ok(())
    }

    async fn reboot(&self) -> Result<Option<String>, Abort> {
        let Some(linux) = &self.below_wine else { return self.connection.reboot(self.manager.os()).await.map(Some) };
        let output = linux.run(&system::restart_wine()).await?;
        if output.succeeded() {
            Ok(None)
        } else {
            Err(self.connection.broken("restart Wine", output.describe_failure()))
        }
    }

    async fn reboot_signs(&self) -> Result<Vec<String>, Abort> {
        self.survey(&Subject::default(), Scope::Reboot)
            .await?
            .reboot
            .map_err(|cause| self.connection.broken("ask whether a reboot is due", cause))
    }

    async fn offer(&self, files: &[Upload], _is_sealed: bool) -> Result<(), Abort> {
        self.connection.must("empty the repository", &system::empty_folder(self.manager.os(), "repository")).await?;
        self.connection.put(files).await
    }

    async fn mark_logs(&self, subject: &Subject, _logs: &[String]) -> Result<(), Abort> {
        self.connection
            .must("remove the last installer's record", &system::empty_folder(self.manager.os(), "marks"))
            .await?;
        let (facts, mut logs) = (self.survey(subject, Scope::Installer).await?, HashMap::new());
        let unmarked = |cause| self.connection.broken("mark the end of the logs", cause);
        for file in facts.log_files.map_err(unmarked)? {
            logs.insert(file.path.to_lowercase(), self.read(&file.path, Mark::of).await.map_err(unmarked)?);
        }
        let (packages, mut earlier) = (own(&facts.packages.map_err(unmarked)?, subject), self.earlier());
        (earlier.subject, earlier.packages, earlier.logs) = (subject.clone(), packages, logs);
        Ok(())
    }

    async fn survey(&self, subject: &Subject, scope: Scope) -> Result<Facts, Abort> {
        let mut facts = self.connection.survey(self.manager, subject, scope).await?;
        (facts.config, facts.identity) =
            (self.with_digests(facts.config).await, self.with_digests(facts.identity).await);
        match scope {
            Scope::Baseline => self.earlier().processes = facts.processes.clone().unwrap_or_default(),
            Scope::All | Scope::Logs => self.compare_with_earlier(&mut facts, subject).await,
            _ => {}
        }
        Ok(facts)
    }

    fn surveyor(&self) -> Option<Surveyor<'_>> {
        None
    }

    async fn look_at_installer(&self, last: InstallerState, seconds: u32) -> Result<Look, Abort> {
        let (earlier, started) = (self.earlier().clone(), Instant::now());
        loop {
            let mut facts = self.survey(&earlier.subject, Scope::Installer).await?;
            if self.manager.os() == Os::MacOs && facts.transaction == Ok(Transaction::NeverBegan) {
                let log = self.read_logs(&facts, &[self.manager.logs()[0].into()], &earlier).await;
                facts.transaction = log.map(|(text, _)| parse_install_log(&text));
            }
            let unread = |cause| self.connection.broken("watch the installer", cause);
            let state = match (facts.transaction.map_err(unread)?, facts.database.map_err(unread)?.is_empty()) {
                (Transaction::Exited { .. }, _) => InstallerState::Ended,
                (Transaction::Unfinished, _) | (_, false) => InstallerState::Running,
                _ if last != InstallerState::Waiting || earlier.has_moved_on(&facts.packages) => InstallerState::Ended,
                _ => InstallerState::Waiting,
            };
            if state != last || started.elapsed().as_secs() >= seconds.into() {
                // Only Wine works on the cores of the harness's own host.
                return Ok(Look { state, is_idle: self.below_wine.is_none() });
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn sample_service(&self, subject: &Subject) -> Result<Probe<Sample>, Abort> {
        Ok(self.survey(subject, Scope::Service).await?.service.map(|service| Sample {
            state: format!("{} {}", service.active, service.enabled),
            main_pid: service.main_pid,
            is_active: service.is_active(),
            is_changing: service.active.ends_with("activating"),
            restarts: None,
        }))
    }

    async fn read_text(&self, path: &str) -> Result<Option<String>, Abort> {
        Ok(self.read(path, |copy| new_text(copy, None)).await.ok())
    }

    async fn save_logs(&self, subject: &Subject, _whole: bool) -> Result<(), Abort> {
        for file in self.survey(subject, Scope::Installer).await?.log_files.unwrap_or_default() {
            let text =
                self.read(&file.path, |copy| new_text(copy, None)).await.unwrap_or_else(|cause| format!("[{cause}]"));
            self.connection.transcript.save(&self.connection.name, file_name(&file.path), &text)?;
        }
        Ok(())
    }

    async fn load(&self) -> Result<Option<f64>, Abort> {
        Ok(host::Load::read().map(|load| load.last_minute))
    }

    async fn free_space(&self) -> Option<u64> {
        None
    }

    async fn knock(&self, _address: &str, _port: u16) -> Result<Option<Output>, Abort> {
        Ok(None)
    }

    fn in_memory(&self, folders: Vec<String>) -> Vec<String> {
        folders.iter().map(|folder| transport::path_below_wine(folder)).collect()
    }
}
