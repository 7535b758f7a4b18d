//! Commands that every operating system has, each in its own way.

use std::time::Duration;

use super::{Manager, linux, sections};
use crate::command::{Command, Os, Program};
use crate::location::Location;
use crate::transport::Upload;

/// A path in the harness's own folder on a node, from one with slashes.
pub(crate) fn path(os: Os, below: &str) -> String {
    match os {
        Os::Windows => format!(r"C:\ProgramData\harness\{}", below.replace('/', "\\")),
        _ => format!("/var/lib/harness/{below}"),
    }
}

pub(crate) fn scripts(manager: Manager) -> Vec<Upload> {
    let mut uploads = Vec::new();
    for folder in manager.installer().traits().scripts {
        let folder = Location::builtin("guest").join(folder);
        for name in folder.files().expect("the guest scripts are embedded") {
            let name = name.display().to_string();
            let text = crate::command::text(&folder.join(&name).read().expect("the guest scripts are embedded"));
            // cmd loses its place in a file with bare line feeds.
            let text = if name.ends_with(".cmd") { text.replace('\n', "\r\n") } else { text };
            uploads.push(Upload::bytes(path(manager.os(), &format!("bin/{name}")), text));
        }
    }
    uploads
}

/// Replaces the setting by which a container image keeps dpkg from syncing its files.
pub(crate) fn without_shortcuts(manager: Manager) -> Option<Upload> {
    (manager == Manager::Apt).then(|| Upload::bytes("/etc/dpkg/dpkg.cfg.d/harness", ""))
}

/// Its output is for [`parse_release`].
pub(crate) fn await_boot(os: Os) -> Command {
    let command = match os {
        Os::Linux => linux::bare_script("booted"),
        Os::Windows => Command::argv([
            "reg",
            "query",
            r"HKLM\SOFTWARE\Microsoft\Windows NT\CurrentVersion",
            "/v",
            "CurrentBuildNumber",
        ]),
        Os::MacOs => Command::argv(["sw_vers", "-productVersion"]),
    };
    command.timeout(Duration::from_secs(120))
}

/// As a platform's `os` has it.
pub(crate) fn parse_release(os: Os, output: &str) -> String {
    match os {
        Os::Linux => output.trim().into(),
        Os::Windows => {
            format!("windows {}", sections::registry_value(output, "CurrentBuildNumber").unwrap_or_default())
        }
        Os::MacOs => format!("macos {}", output.trim()),
    }
}

pub(crate) fn read_boot_id(os: Os) -> Command {
    match os {
        Os::Linux => linux::read_file("/proc/sys/kernel/random/boot_id"),
        Os::Windows => {
            powershell("(Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToUniversalTime().ToString('s')")
        }
        Os::MacOs => Command::argv(["sysctl", "-n", "kern.bootsessionuuid"]),
    }
}

/// It begins a moment after the command has reported back.
pub(crate) fn reboot(os: Os) -> Command {
    match os {
        Os::Linux => linux::script("machine", ["reboot"]),
        Os::Windows => Command::argv(["shutdown", "/r", "/t", "2"]),
        Os::MacOs => Command::sh("(sleep 2; shutdown -r now) </dev/null >/dev/null 2>&1 &"),
    }
}

/// For the Linux below Wine. Automatic services start again, as after a boot.
pub(crate) fn restart_wine() -> Command {
    Command::argv(["systemctl", "restart", "wine"])
}

/// One of the harness's own folders.
pub(crate) fn empty_folder(os: Os, below: &str) -> Command {
    match os {
        Os::Windows => Command::argv([path(os, "bin/empty.cmd"), path(os, below)]),
        _ => Command::argv(["rm", "-rf", &path(os, below)]),
    }
}

/// One that runs already is left alone.
pub(crate) fn start_services(os: Os, services: &[String]) -> Command {
    match os {
        Os::Windows => Command::argv([&[path(os, "bin/start.cmd")], services].concat()),
        _ => linux::script("start", services),
    }
}

pub(crate) fn interactive_shell(os: Os) -> Vec<String> {
    if os == Os::Windows { vec!["cmd".into()] } else { vec!["bash".into(), "--login".into()] }
}

/// A script of several lines fails at its first failing command.
pub(crate) fn user_script(os: Os, script: &str) -> Command {
    if os == Os::Windows {
        Command::sh(&crate::shell::cmd::stopping_at_failure(script))
    } else {
        Command::sh(&format!("set -e; {script}"))
    }
}

/// It fails at its first failing cmdlet, or with the code of the last program that it ran.
pub(crate) fn powershell(script: &str) -> Command {
    Command::new(Program::PowerShell(format!("$ErrorActionPreference = 'Stop'; {script}\nexit $LASTEXITCODE")))
}
