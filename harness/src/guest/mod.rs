//! A node's operating system. All that differs between systems while a cell runs is behind [`Guest`].

mod connection;
mod desktop;
mod linux;
mod loan;
mod log_copy;
mod surveyor;
mod transcript;

use std::sync::Arc;

use async_trait::async_trait;

use crate::command::{Os, Output};
use crate::outcome::Abort;
use crate::platform::Platform;
use crate::platform::facts::{Facts, InstallerState, Look, Probe, Sample, Scope, Subject};
use crate::transport::{Transport, Upload};

pub(crate) use connection::Connection;
pub(crate) use loan::Loan;
pub(crate) use surveyor::Surveyor;
pub(crate) use transcript::Transcript;

/// `connect` gives a transport to the node as the system that it is asked for, since Wine has a Linux below it.
pub(crate) fn of(
    platform: &Platform,
    connection: Connection,
    connect: impl FnOnce(Os) -> Arc<dyn Transport>,
) -> Box<dyn Guest> {
    match platform.os() {
        Os::Linux => Box::new(linux::Linux { connection, manager: platform.manager() }),
        _ => Box::new(desktop::Desktop::new(
            connection,
            platform.manager(),
            platform.is_wine().then(|| connect(Os::Linux)),
        )),
    }
}

#[async_trait]
pub(crate) trait Guest: Send + Sync {
    /// Writes the harness's own files and waits until the system has started. Returns its name and release.
    async fn start(&self, files: &[Upload]) -> Result<String, Abort>;

    /// For a new virtual machine. `hosts` are lines for its hosts file.
    async fn set_up_machine(&self, hosts: &[String]) -> Result<(), Abort>;

    /// Makes what the harness has written survive a power cut.
    async fn persist(&self) -> Result<(), Abort>;

    /// Begins a reboot and returns the old boot's id. `None` means that it is already over.
    async fn reboot(&self) -> Result<Option<String>, Abort>;

    /// The system's own signs that a reboot is due.
    async fn reboot_signs(&self) -> Result<Vec<String>, Abort>;

    /// Makes these files, which are in the folder `repository`, all that the node's repository offers.
    async fn offer(&self, files: &[Upload], is_sealed: bool) -> Result<(), Abort>;

    /// From now on, surveys see only what is new in the logs. `subject` is about to be installed.
    async fn mark_logs(&self, subject: &Subject, logs: &[String]) -> Result<(), Abort>;

    async fn survey(&self, subject: &Subject, scope: Scope) -> Result<Facts, Abort>;

    /// `None` on a system whose whole machine cannot be surveyed.
    fn surveyor(&self) -> Option<Surveyor<'_>>;

    /// Returns as soon as the installer's state is not `last`, or after `seconds`.
    async fn look_at_installer(&self, last: InstallerState, seconds: u32) -> Result<Look, Abort>;

    async fn sample_service(&self, subject: &Subject) -> Result<Probe<Sample>, Abort>;

    /// `None` if it cannot be read whole.
    async fn read_text(&self, path: &str) -> Result<Option<String>, Abort>;

    /// Saves these logs and the system's in the transcript. Unless `whole`, the end of a long one will do.
    async fn save_logs(&self, subject: &Subject, whole: bool) -> Result<(), Abort>;

    /// Runnable processes per core on the host that it shares its kernel with. `None` where that is unknown.
    async fn load(&self) -> Result<Option<f64>, Abort>;

    /// The bytes left on its root filesystem. `None` where that is unknown.
    async fn free_space(&self) -> Option<u64>;

    /// Tries a TCP connection. `None` where the system has no tool for that.
    async fn knock(&self, address: &str, port: u16) -> Result<Option<Output>, Abort>;

    /// Where the container below it has this folder, and what else it may keep in memory.
    fn in_memory(&self, folders: Vec<String>) -> Vec<String>;
}
