//! How the system's ssh reaches one machine. It is stored in that machine's folder, where ssh also runs,
//! so every path in it is short and relative.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::command::Os;
use crate::host;

const FILE: &str = "ssh.json";
const KNOWN_HOSTS: &str = "known_hosts";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ssh {
    pub(crate) options: Vec<String>,
    pub(crate) destination: String,
}

impl Ssh {
    pub(crate) fn new(destination: &str) -> Self {
        Self { options: Vec::new(), destination: destination.into() }
    }

    pub(crate) fn with(mut self, flag: &str, value: impl ToString) -> Self {
        self.options.extend([flag.into(), value.to_string()]);
        self
    }

    /// Checks the host against the folder's own file. Without `key`, that is the one that it shows first.
    pub(crate) fn trusting(self, folder: &Path, key: Option<&str>) -> io::Result<Self> {
        if let Some(key) = key {
            std::fs::write(folder.join(KNOWN_HOSTS), format!("node {}\n", key.trim()))?;
        }
        let strictness = if key.is_some() { "yes" } else { "accept-new" };
        Ok(self
            .with("-o", format!("StrictHostKeyChecking={strictness}"))
            .with("-o", format!("UserKnownHostsFile={KNOWN_HOSTS}"))
            .with("-o", "GlobalKnownHostsFile=none")
            .with("-o", "HostKeyAlias=node"))
    }

    pub(crate) fn save(&self, folder: &Path) -> io::Result<()> {
        crate::state::write_atomically(&folder.join(FILE), &serde_json::to_vec_pretty(self)?)
    }

    pub(crate) fn load(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(folder.join(FILE))?)?)
    }

    /// For ssh the first value of an option counts, so `flags` win over the stored ones, and those over the rest.
    pub(crate) fn command(&self, folder: &Path, flags: &[&str]) -> Command {
        self.client("ssh", folder, flags)
    }

    /// The same connection as an entry of an ssh_config file, which works from any folder.
    pub(crate) async fn as_config(folder: &Path, alias: &str) -> io::Result<String> {
        const FILES: [&str; 4] = ["identityfile", "certificatefile", "userknownhostsfile", "globalknownhostsfile"];
        const PLAIN: [&str; 11] = [
            "hostname",
            "user",
            "port",
            "hostkeyalias",
            "stricthostkeychecking",
            "identitiesonly",
            "identityagent",
            "proxycommand",
            "proxyjump",
            "batchmode",
            "loglevel",
        ];
        let resolved = host::run(&mut Self::load(folder)?.command(folder, &["-G"])).await?;
        let line = |(key, value): (&str, &str)| match folder.join(value) {
            path if FILES.contains(&key) && path.exists() => Some(format!("  {key} \"{}\"\n", path.display())),
            _ => (FILES.contains(&key) || PLAIN.contains(&key)).then(|| format!("  {key} {value}\n")),
        };
        let lines = resolved.lines().filter_map(|it| it.split_once(' ')).filter_map(line);
        Ok(format!("Host {alias}\n{}", lines.collect::<String>()))
    }

    /// Reads its orders from standard input.
    pub(super) fn sftp(&self, folder: &Path) -> Command {
        self.client("sftp", folder, &["-b", "-"])
    }

    fn client(&self, program: &str, folder: &Path, flags: &[&str]) -> Command {
        const DEFAULTS: [&str; 11] = [
            "BatchMode=yes",
            "ControlMaster=auto",
            "ControlPath=ssh.sock",
            "ControlPersist=120",
            "ConnectTimeout=30",
            "ServerAliveInterval=15",
            "ServerAliveCountMax=8",
            "ForwardAgent=no",
            "ForwardX11=no",
            "RemoteCommand=none",
            "LogLevel=ERROR",
        ];
        let options = self.options.iter().map(|word| if program == "sftp" && word == "-p" { "-P" } else { word });
        // The client of Windows cannot share a connection.
        let defaults = DEFAULTS.iter().filter(|option| Os::HOST != Os::Windows || !option.starts_with("Control"));
        let mut command = Command::new(program);
        command.current_dir(folder).args(flags).args(options);
        command.args(defaults.flat_map(|option| ["-o", option])).args(["--", &self.destination]);
        command
    }

    /// Runs a line that every system's shell knows, or gives the connection an order.
    async fn tries(folder: &Path, flags: &[&str], line: Option<&str>) -> bool {
        let Ok(ssh) = Self::load(folder) else { return false };
        host::run(ssh.command(folder, flags).args(line)).await.is_ok()
    }

    pub(crate) async fn answers(folder: &Path) -> bool {
        Self::tries(folder, &["-T"], Some("exit 0")).await
    }

    /// Closes the connection that is kept open, if there is one.
    pub(crate) async fn hang_up(folder: &Path) {
        Self::tries(folder, &["-O", "exit"], None).await;
    }
}
