//! The Vagrant backend: the user's own `vagrant`, with whichever provider it picks.

mod file;
mod output;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use async_trait::async_trait;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::folders::Folders;
use super::{Access, Availability, Backend, BackendError, Group, SnapshotVerb, borrowed, failed};
use crate::command::Os;
use crate::host::{self, Daemon, Signal};
use crate::transport::{Ssh, Transport};
use output::Transcript;

pub(crate) use file::render;

const ENV: [(&str, &str); 2] = [("VAGRANT_CHECKPOINT_DISABLE", "1"), ("VAGRANT_VAGRANTFILE", "Vagrantfile")];
/// Downloading a box is a part of `up`.
const LIMIT: Duration = Duration::from_secs(3600);
/// For an interrupted Vagrant to undo what it was in the middle of.
const UNDO: Duration = Duration::from_secs(120);
/// For a machine to answer again after a snapshot.
const RESUME: Duration = Duration::from_secs(180);
/// The classes of error by which Vagrant says that a box or a provider cannot be had.
const UNAVAILABLE: [&str; 5] = ["BoxAdd", "BoxNotFound", "DownloaderError", "NoDefaultProvider", "ProviderNot"];

/// The one provider whose networks the Vagrantfile can close.
const SEALING: &str = "libvirt";

pub(super) struct Vagrant {
    folders: Folders,
    /// Vagrant refuses a second command while one is at work on a machine, or is adding a box.
    turn: Mutex<()>,
}

fn process(folder: &Path) -> Daemon {
    Daemon::new(folder, "vagrant")
}

fn split(handle: &str) -> (&str, &str) {
    handle.split_once('/').expect("a handle is a group and a node")
}

impl Vagrant {
    pub(super) fn new(folders: Folders) -> Self {
        Self { folders, turn: Mutex::new(()) }
    }

    async fn run(&self, group: &str, arguments: &[&str]) -> Result<Transcript, BackendError> {
        let (folder, operation) = (self.folders.of(group), format!("run `vagrant {}`", arguments.join(" ")));
        let (process, _turn) = (process(&folder), self.turn.lock().await);
        let run = async {
            // One whose caller was cancelled or killed may still be at work.
            process.signal(Signal::Interrupt)?;
            process.await_end(UNDO).await;
            process.kill().await?;
            let mut child = process.start(|command| {
                command.envs(ENV).env("VAGRANT_CWD", &folder).env("VAGRANT_DOTFILE_PATH", folder.join(".vagrant"));
                command.arg("vagrant").args(arguments).arg("--machine-readable")
            })?;
            let status = tokio::time::timeout(LIMIT, child.wait()).await??;
            let mut history = fs::File::options().create(true).append(true).open(folder.join("history.log"))?;
            io::copy(&mut fs::File::open(process.log())?, &mut history).map(|_| status)
        };
        let (status, said) = (run.await.map_err(failed(&operation))?, Transcript(process.output()));
        if status.success() {
            return Ok(said);
        }
        let (class, message) = said.error();
        let is_unavailable = UNAVAILABLE.iter().any(|part| class.contains(part));
        Err(BackendError { is_unavailable, ..BackendError::new(operation, message) })
    }

    /// Brings up the named machines, or all, and stores how each is reached now.
    async fn up(&self, group: &str, nodes: &[&str], flags: &[&str]) -> Result<(), BackendError> {
        self.run(group, &[&["up", "--no-provision"], flags, nodes].concat()).await?;
        for (node, config) in self.run(group, &[&["ssh-config"], nodes].concat()).await?.records("ssh-config") {
            let folder = self.folders.of(group).join(node);
            let save = || {
                fs::write(folder.join("ssh_config"), config.concat())?;
                Ssh::new(node).with("-F", "ssh_config").trusting(&folder, None)?.save(&folder)
            };
            save().map_err(failed(format!("record how to reach {node}")))?;
        }
        Ok(())
    }
}

/// Hyper-V ignores private networks and forwarded ports without a word. Only Vagrant knows which provider it picks.
fn refuse_hyper_v(folder: &Path, group: &Group) -> Result<(), BackendError> {
    let needs_network = group.nodes.len() > 1 || group.nodes.iter().any(|node| !node.ports.is_empty());
    if needs_network && folder.join(".vagrant/machines").join(&group.nodes[0].name).join("hyperv").exists() {
        return Err(BackendError::new(
            "use Hyper-V",
            "it has no private networks or forwarded ports; choose another provider with VAGRANT_DEFAULT_PROVIDER",
        ));
    }
    Ok(())
}

#[async_trait]
impl Backend for Vagrant {
    async fn availability(&self) -> Result<Availability, String> {
        let version = host::run(Command::new("vagrant").envs(ENV).arg("--version")).await;
        let version = version.map_err(|cause| format!("{cause}; install Vagrant and a provider"))?;
        borrowed::require_ssh().await?;
        let provider = std::env::var("VAGRANT_DEFAULT_PROVIDER").ok();
        let cannot_seal = provider
            .as_ref()
            .filter(|name| *name != SEALING)
            .map(|name| format!("Vagrant can seal machines with {SEALING} only, and its provider is {name}"));
        let description =
            format!("{} with {}", version.trim(), provider.as_deref().unwrap_or("the provider that it picks"));
        Ok(Availability { description, slowdown: 1, cannot_seal })
    }

    async fn create_group(&self, group: &Group) -> Result<(), BackendError> {
        let write = || {
            self.folders
                .create(group)
                .and_then(|()| fs::write(self.folders.of(&group.id).join("Vagrantfile"), render(group)))
        };
        write().map_err(failed("write a Vagrantfile"))?;
        if group.is_open {
            self.up(&group.id, &[], &[]).await?;
            return refuse_hyper_v(&self.folders.of(&group.id), group);
        }
        self.up(&group.id, &[], &["--provider", SEALING]).await.map_err(|mut error| {
            if error.is_unavailable {
                error.cause += &format!("\nA sealed cell needs {SEALING}; for another provider, add `network: open`.");
            }
            error
        })
    }

    async fn start_node(&self, handle: &str) -> Result<(), BackendError> {
        let (group, node) = split(handle);
        self.up(group, &[node], &[]).await
    }

    fn transport(&self, handle: &str, os: Os) -> Arc<dyn Transport> {
        self.folders.ssh(handle, os)
    }

    fn access(&self, handle: &str) -> Access {
        Access::Ssh(self.folders.of(handle))
    }

    async fn is_running(&self, handle: &str) -> Result<bool, BackendError> {
        let (group, node) = split(handle);
        // Asking the machine is quicker than asking Vagrant, and disturbs no command that it is running.
        if Ssh::answers(&self.folders.of(handle)).await {
            return Ok(true);
        }
        Ok(self.folders.of(group).exists()
            && self.run(group, &["status", node]).await?.records("state").any(|(_, state)| state == ["running"]))
    }

    async fn cut_power(&self, handle: &str) -> Result<(), BackendError> {
        let (group, node) = split(handle);
        self.run(group, &["halt", "--force", node]).await.map(drop)
    }

    async fn snapshot(&self, handle: &str, verb: SnapshotVerb, name: &str) -> Result<(), BackendError> {
        let (group, node) = split(handle);
        match verb {
            SnapshotVerb::Save => self.run(group, &["snapshot", "save", "--force", node, name]).await?,
            SnapshotVerb::Restore => self.run(group, &["snapshot", "restore", "--no-provision", node, name]).await?,
        };
        // With libvirt, Vagrant returns before the machine can be reached again.
        let deadline = Instant::now() + RESUME;
        while !Ssh::answers(&self.folders.of(handle)).await && self.is_running(handle).await? {
            if Instant::now() > deadline {
                let cause = format!("it has not answered for {} s", RESUME.as_secs());
                return Err(BackendError::new(format!("reach {node} after the snapshot"), cause));
            }
        }
        Ok(())
    }

    fn log(&self, handle: &str) -> Option<PathBuf> {
        Some(self.folders.of(split(handle).0).join("history.log"))
    }

    async fn groups_of(&self, run: &str) -> Result<Vec<String>, BackendError> {
        self.folders.groups_of(run)
    }

    async fn destroy_group(&self, group: &str) -> Result<(), BackendError> {
        let (folder, operation) = (self.folders.of(group), format!("remove the folder of {group}"));
        self.folders.disconnect(group).await.map_err(failed(&operation))?;
        if process(&folder).log().exists() {
            match self.run(group, &["destroy", "--force"]).await {
                // Without a provider it cannot even find that there is nothing to destroy.
                Err(error) if has_machines(&folder) => return Err(error),
                _ => {}
            }
        }
        self.folders.remove(group).map_err(failed(&operation))
    }
}

/// Vagrant keeps the id of each machine that exists as .vagrant/machines/NAME/PROVIDER/id.
fn has_machines(folder: &Path) -> bool {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries(folder.join(".vagrant/machines")).flat_map(entries).any(|provider| provider.join("id").exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hyper_v_is_refused_where_machines_must_find_each_other() {
        let folder = tempfile::tempdir().unwrap();
        let is_refused = |count| {
            let nodes = vec![crate::backend::NodeSpec::new("a", crate::backend::Origin::VagrantBox("b".into())); count];
            refuse_hyper_v(folder.path(), &Group { id: "run-1".into(), is_open: true, nodes }).is_err()
        };
        assert!(!is_refused(2));
        fs::create_dir_all(folder.path().join(".vagrant/machines/a/hyperv")).unwrap();
        assert_eq!([1, 2].map(is_refused), [false, true]);
    }
}
