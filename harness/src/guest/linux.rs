//! Linux with systemd. The work is done inside the node, by the scripts under `guest/linux`.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::Guest;
use super::connection::Connection;
use super::surveyor::Surveyor;
use crate::command::{self, Command, Os, Output};
use crate::outcome::Abort;
use crate::platform::facts::{Facts, InstallerState, Look, Probe, Sample, Scope, Subject};
use crate::platform::{Manager, linux, system};
use crate::transport::Upload;

pub(super) struct Linux {
    pub(super) connection: Connection,
    pub(super) manager: Manager,
}

impl Linux {
    /// Its output is not copied into the transcript.
    async fn quietly(&self, command: &Command) -> Result<Output, Abort> {
        Ok(self.connection.transport.run(&self.connection.as_probe(command)).await?)
    }
}

#[async_trait]
impl Guest for Linux {
    async fn start(&self, files: &[Upload]) -> Result<String, Abort> {
        self.connection.put(files).await?;
        Ok(system::parse_release(Os::Linux, &self.connection.must("boot", &system::await_boot(Os::Linux)).await?))
    }

    async fn set_up_machine(&self, hosts: &[String]) -> Result<(), Abort> {
        self.connection.must("set the machine up", &linux::set_up_machine(hosts)).await.map(drop)
    }

    async fn persist(&self) -> Result<(), Abort> {
        self.connection.must("write its files to disk", &linux::persist()).await.map(drop)
    }

    async fn reboot(&self) -> Result<Option<String>, Abort> {
        self.connection.reboot(Os::Linux).await.map(Some)
    }

    async fn reboot_signs(&self) -> Result<Vec<String>, Abort> {
        Ok(self
            .connection
            .must("ask whether a reboot is due", &linux::why_reboot())
            .await?
            .lines()
            .map(Into::into)
            .collect())
    }

    async fn offer(&self, files: &[Upload], is_sealed: bool) -> Result<(), Abort> {
        self.connection.put(files).await?;
        let paths: Vec<_> = files.iter().map(Upload::name).collect();
        self.connection
            .must("index the repository", &linux::use_repository(is_sealed, paths.iter().map(String::as_str)))
            .await
            .map(drop)
    }

    async fn mark_logs(&self, _subject: &Subject, logs: &[String]) -> Result<(), Abort> {
        self.connection.must("mark the end of the logs", &linux::mark_logs(logs)).await.map(drop)
    }

    async fn survey(&self, subject: &Subject, scope: Scope) -> Result<Facts, Abort> {
        self.connection.survey(self.manager, subject, scope).await
    }

    fn surveyor(&self) -> Option<Surveyor<'_>> {
        Some(Surveyor(&self.connection))
    }

    async fn look_at_installer(&self, last: InstallerState, seconds: u32) -> Result<Look, Abort> {
        let output = self.connection.must("watch the installer", &linux::watch_installer(last, seconds)).await?;
        linux::parse_look(&output).ok_or_else(|| self.connection.broken("watch the installer", &output))
    }

    async fn sample_service(&self, subject: &Subject) -> Result<Probe<Sample>, Abort> {
        let output = self.quietly(&linux::sample_services(&subject.units())).await?;
        Ok(linux::parse_sample(&output.stdout)
            .ok_or_else(|| format!("cannot watch the service: {}", output.describe_failure())))
    }

    async fn read_text(&self, path: &str) -> Result<Option<String>, Abort> {
        let output = self.connection.probe(&linux::read_file(path)).await?;
        Ok((output.succeeded() && !output.truncated).then_some(output.stdout))
    }

    /// One command brings the ends of them all. Only a longer one is then fetched by itself.
    async fn save_logs(&self, subject: &Subject, whole: bool) -> Result<(), Abort> {
        const END: usize = 256 << 10;
        let (frame, files) = (
            command::random_mark(),
            subject.logs.iter().map(String::as_str).chain(self.manager.logs().iter().copied()),
        );
        let ends = self.quietly(&linux::read_logs(&frame, END, files)).await?.stdout;
        for (name, end) in ends.split(&format!("{frame} ")).filter_map(|part| part.split_once('\n')) {
            let text = match end.len() {
                ..END => end.into(),
                _ if !whole => format!("[only its end]\n{end}"),
                _ => {
                    let output = self
                        .quietly(&if name == "journal" { linux::read_journal() } else { linux::read_file(name) })
                        .await?;
                    output.stdout + if output.truncated { "\n[cut at the limit]\n" } else { "" }
                }
            };
            self.connection.transcript.save(&self.connection.name, name, &text)?;
        }
        Ok(())
    }

    async fn load(&self) -> Result<Option<f64>, Abort> {
        Ok(linux::parse_load_per_core(&self.connection.must("read the host's load", &linux::read_load()).await?))
    }

    async fn free_space(&self) -> Option<u64> {
        linux::parse_free_space(&self.connection.probe(&linux::free_space()).await.ok()?.stdout)
    }

    async fn knock(&self, address: &str, port: u16) -> Result<Option<Output>, Abort> {
        self.connection.probe(&linux::knock(address, port)).await.map(Some)
    }

    fn in_memory(&self, folders: Vec<String>) -> Vec<String> {
        Vec::from_iter(folders.into_iter().chain(linux::SCRATCH.map(Into::into)).collect::<BTreeSet<_>>())
    }
}
