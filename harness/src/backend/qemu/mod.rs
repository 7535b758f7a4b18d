//! The QEMU backend. It needs no root: disks are files, and networks are sockets in the group's folder.

mod arguments;
mod monitor;
mod seed;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::folders::Folders;
use super::{Access, Availability, Backend, BackendError, Group, Origin, SnapshotVerb, borrowed, failed};
use crate::command::Os;
use crate::host::{self, Daemon};
use crate::transport::{Ssh, Transport};
use arguments::Machine;

const EMULATED_SLOWDOWN: u32 = 6;
/// Set, it rules out an accelerator that starts a guest and then hangs.
const EMULATE: &str = "HARNESS_QEMU_EMULATE";
const DISK_SIZE: u64 = 16 << 30;
const START: Duration = Duration::from_secs(120);
/// A process's command line, in its folder, for starting it again.
const ARGV: &str = "qemu.json";

pub(super) struct Qemu {
    folders: Folders,
    architecture: String,
    machine: OnceCell<Machine>,
}

fn process(folder: &Path) -> Daemon {
    Daemon::new(folder, "qemu")
}

impl Qemu {
    pub(super) fn new(folders: Folders, architecture: &str) -> Self {
        Self { folders, architecture: architecture.into(), machine: OnceCell::new() }
    }

    async fn machine(&self) -> &Machine {
        let find = async || {
            let accelerator = Some(if cfg!(target_os = "macos") { "hvf" } else { "kvm" });
            let machine = Machine { architecture: self.architecture.clone(), accelerator };
            let may_work = std::env::var_os(EMULATE).is_none_or(|value| value.is_empty())
                && !fs::read_to_string("/proc/cpuinfo").is_ok_and(|text| lacks_virtualisation(&text));
            let works = may_work && starts(&machine).await.unwrap_or(false);
            if works { machine } else { Machine { accelerator: None, ..machine } }
        };
        self.machine.get_or_init(find).await
    }

    async fn create_node(&self, group: &Group, node: usize) -> io::Result<()> {
        let (machine, spec) = (self.machine().await, &group.nodes[node]);
        let folder = self.folders.of(&group.id).join(&spec.name);
        let base = match &spec.origin {
            Origin::BuiltDisk(folder) => folder.join("root.img"),
            Origin::CloudImage(file) => std::path::absolute(file)?,
            _ => unreachable!("a guest starts from a disk"),
        };
        let info: Value = serde_json::from_str(
            &host::run(Command::new("qemu-img").args(["info", "--output=json"]).arg(&base)).await?,
        )?;
        let size = info["virtual-size"].as_u64().unwrap_or_default().max(DISK_SIZE);
        let mut create = Command::new("qemu-img");
        create.args(["create", "-f", "qcow2", "-F", info["format"].as_str().unwrap_or("raw"), "-b"]).arg(&base);
        host::run(create.args([arguments::DISK, &size.to_string()]).current_dir(&folder)).await?;
        seed::write(&folder, group, node).await?;
        fs::write(folder.join(ARGV), serde_json::to_vec(&machine.guest(group, node))?)?;
        start_guest(&folder).await
    }
}

/// Without these x86 flags a /dev/kvm is a software one, such as PVM, on which an ordinary kernel never boots.
fn lacks_virtualisation(cpuinfo: &str) -> bool {
    let flags = cpuinfo.lines().find(|line| line.starts_with("flags"));
    flags.is_some_and(|line| !line.split_whitespace().any(|flag| ["vmx", "svm"].contains(&flag)))
}

/// Whether QEMU can really make such a machine: a /dev/kvm may exist and still be of no use.
async fn starts(machine: &Machine) -> io::Result<bool> {
    let argv = machine.bare();
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).args(["-S", "-monitor", "stdio"]).kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    child.stdin.as_mut().expect("it is piped").write_all(b"quit\n").await?;
    Ok(tokio::time::timeout(START, child.wait()).await??.success())
}

/// Returns whether it had to be started. A folder without a command line has nothing to start.
async fn start(folder: &Path, socket: &str) -> io::Result<bool> {
    let (process, socket) = (process(folder), folder.join(socket));
    if process.is_running() || !folder.join(ARGV).exists() {
        return Ok(false);
    }
    fs::remove_file(&socket).ok();
    let argv: Vec<String> = serde_json::from_slice(&fs::read(folder.join(ARGV))?)?;
    process.start(|command| command.args(argv))?;
    process.await_ready(START, || socket.exists()).await.map(|()| true)
}

async fn start_hub(folder: &Path) -> io::Result<()> {
    start(folder, ".hub0").await.map(drop)
}

async fn start_guest(folder: &Path) -> io::Result<()> {
    if !start(folder, arguments::MONITOR).await? {
        return Ok(());
    }
    // The socket exists a moment before QEMU listens, and before it has read the rest of its command line.
    let table = loop {
        match monitor::ask(folder, "info usernet").await {
            Ok(table) => break table,
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => return Err(cause),
            Err(_) if process(folder).await_end(Duration::from_millis(100)).await => {
                return Err(io::Error::other(process(folder).last_words()));
            }
            Err(_) => {}
        }
    };
    let port =
        monitor::forwarded_port(&table, "22").ok_or_else(|| io::Error::other(format!("no port for ssh in {table}")))?;
    let ssh = Ssh::new("root@127.0.0.1").with("-F", "none").with("-p", port).with("-i", seed::KEY);
    // The default exchange costs an emulated guest several seconds.
    let ssh = ssh.with("-o", "IdentitiesOnly=yes").with("-o", "KexAlgorithms=curve25519-sha256");
    ssh.trusting(folder, Some(&fs::read_to_string(folder.join(seed::HOST_KEY))?))?.save(folder)
}

#[async_trait]
impl Backend for Qemu {
    async fn availability(&self) -> Result<Availability, String> {
        let program = format!("qemu-system-{}", self.architecture);
        let missing = |cause| format!("{cause}; install QEMU 7.2 or newer");
        let banner = host::run(Command::new(&program).arg("--version")).await.map_err(missing)?;
        host::run(Command::new("qemu-img").arg("--version")).await.map_err(missing)?;
        borrowed::require_ssh().await?;
        let version = banner.split_whitespace().nth(3).unwrap_or_default();
        if version.split('.').map(|number| number.parse().unwrap_or(0)).lt([7, 2]) {
            return Err(format!("{program} is version {version}; install QEMU 7.2 or newer"));
        }
        Ok(match self.machine().await.accelerator {
            Some(name) => {
                Availability { description: format!("QEMU {version} with {name}"), slowdown: 1, cannot_seal: None }
            }
            None => Availability {
                description: format!(
                    "QEMU {version} in software emulation, with {EMULATED_SLOWDOWN} times the usual deadlines"
                ),
                slowdown: EMULATED_SLOWDOWN,
                cannot_seal: None,
            },
        })
    }

    async fn create_group(&self, group: &Group) -> Result<(), BackendError> {
        let create = async {
            let folder = self.folders.of(&group.id);
            self.folders.create(group)?;
            if group.nodes.len() > 1 {
                fs::write(folder.join(ARGV), serde_json::to_vec(&self.machine().await.hub(group))?)?;
            }
            start_hub(&folder).await?;
            try_join_all((0..group.nodes.len()).map(|node| self.create_node(group, node))).await
        };
        create.await.map(drop).map_err(failed("start the QEMU guests"))
    }

    async fn start_node(&self, handle: &str) -> Result<(), BackendError> {
        let folder = self.folders.of(handle);
        let start = async { start_hub(&folder.join("..")).await.and(start_guest(&folder).await) };
        start.await.map_err(failed(format!("start {handle} again")))
    }

    fn transport(&self, handle: &str, os: Os) -> Arc<dyn Transport> {
        self.folders.ssh(handle, os)
    }

    fn access(&self, handle: &str) -> Access {
        Access::Ssh(self.folders.of(handle))
    }

    async fn is_running(&self, handle: &str) -> Result<bool, BackendError> {
        Ok(process(&self.folders.of(handle)).is_running())
    }

    async fn set_link(&self, group: &str, node: &str, up: bool) -> Result<(), BackendError> {
        if !self.folders.of(group).join(ARGV).exists() {
            return Ok(());
        }
        let line = format!("set_link {} {}", arguments::LAN, if up { "on" } else { "off" });
        monitor::tell(&self.folders.of(group).join(node), &line)
            .await
            .map_err(failed(format!("set the link of {node}")))
    }

    async fn cut_power(&self, handle: &str) -> Result<(), BackendError> {
        process(&self.folders.of(handle)).kill().await.map_err(failed(format!("cut the power of {handle}")))
    }

    async fn snapshot(&self, handle: &str, verb: SnapshotVerb, name: &str) -> Result<(), BackendError> {
        let folder = self.folders.of(handle);
        // With a prefix, a name of digits is not taken for a snapshot's number.
        let line = format!("{} snapshot-{name}", if verb == SnapshotVerb::Save { "savevm" } else { "loadvm" });
        let outcome = monitor::tell(&folder, &line).await;
        // A failed `loadvm` leaves the guest paused.
        outcome
            .and(monitor::tell(&folder, "cont").await)
            .map_err(failed(format!("use the snapshot {name} of {handle}")))
    }

    fn log(&self, handle: &str) -> Option<PathBuf> {
        Some(self.folders.of(handle).join(arguments::SERIAL))
    }

    async fn groups_of(&self, run: &str) -> Result<Vec<String>, BackendError> {
        self.folders.groups_of(run)
    }

    async fn destroy_group(&self, group: &str) -> Result<(), BackendError> {
        let destroy = async {
            for name in self.folders.disconnect(group).await?.iter().map(String::as_str).chain([group]) {
                process(&self.folders.of(name)).kill().await?;
            }
            self.folders.remove(group)
        };
        destroy.await.map_err(failed(format!("remove the guests of {group}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_x86_processor_without_its_flag_rules_kvm_out() {
        let texts = ["flags\t: fpu hypervisor svm_lock", "flags\t: fpu vmx", "flags\t: svm", "Features\t: fp asimd"];
        assert_eq!(texts.map(lacks_virtualisation), [true, false, false, false]);
    }
}
