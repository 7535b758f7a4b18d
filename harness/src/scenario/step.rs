//! A step, as written: one action, and what goes with it.

use std::time::Duration;

use super::files::{LocalFiles, PackageFile, ScriptFile};
use super::guest_file::{GuestPath, Mode};
use super::{Apply, Expect, Fault, Pick};
use crate::agent::{Call, Via};
use crate::platform::Code;
use crate::yaml::{self, Located, Node, decode_from_str, decode_variants, record};

record! {
    struct Step {
        /// What reports call it. If it fails, it is the check `step:NAME`.
        name: Option<String>,
        /// Names, or `all`. Default: every agent node.
        node: Vec<Located<String>>,
        timeout: Option<Duration>,
        /// Installs a version of the agent and enrols it, or with `package`, other software.
        install: Option<Install>,
        /// Upgrades the agent and runs the health checks.
        upgrade: Option<Upgrade>,
        /// Applies a tree of states.
        apply: Option<Located<Apply>>,
        /// A shell script, over the harness's channel.
        run: Option<String>,
        /// The `run` changes only files, and always in the same way, so a snapshot may stand in for it.
        cache: bool,
        /// powershell, for `run` and `wait`. Default: sh, or on Windows, cmd.
        shell: Option<Located<Shell>>,
        /// Kills `run` at one point after another, and checks an invariant each time.
        kill: Option<Located<Kill>>,
        /// A script for the machine that the harness runs on, with each node's connection in its environment.
        on_host: Option<String>,
        /// A call over the agent's channel.
        remote: Option<Call>,
        write: Option<Write>,
        copy: Option<CopyFiles>,
        /// Health checks to run now, or `all`.
        check: Option<Located<Vec<Located<String>>>>,
        /// Repeats a script or a call until it succeeds and `expect` holds.
        wait: Option<Located<Wait>>,
        fault: Option<Fault>,
        /// always, or if-required. Waits for the next boot, and runs the health checks.
        reboot: Option<Reboot>,
        expect: Option<Located<Expect>>,
    }
}

record! {
struct Install | version {
    /// Default: the node's own, or the path's first.
    version: Option<Located<Pick>>,
    /// A script that installs it, in place of the package manager.
    script: Option<ScriptFile>,
    /// For the script, or on Windows and macOS for the installer of `package`.
    args: Vec<String>,
    /// Software other than the agent, from `version` or `file`. The keys below go with this one.
    package: Option<String>,
    /// A package or installer, relative to the scenario.
    file: Option<PackageFile>,
    /// Default: shell.
    via: Option<Via>,
    /// Default: 0.
    success_codes: Option<Vec<Code>>,
    /// Success, with a reboot due. Default on Windows: 3010 and 1641.
    reboot_codes: Option<Vec<Code>>, } }

impl Step {
    pub(crate) fn install_of_agent(&self) -> Option<&Install> {
        self.install.as_ref().filter(|install| install.package.is_none())
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shell {
    PowerShell,
}

impl std::str::FromStr for Shell {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        yaml::keyword("shell", text, &[("powershell", Self::PowerShell)])
    }
}

record! {
    #[derive(Default)]
    struct Upgrade | to {
        /// A version, or `next` (default) for the path's next hop.
        to: Option<Node>,
        via: Option<Via>,
        /// How many agents at a time, such as 2 or 25%. Default: all.
        batch: Option<Batch>,
    }
}

record! {
    struct Kill {
        /// The points are the script's changes here: each entry that it adds, renames or removes, whose path starts so.
        r#in: GuestPath,
        /// Which changes, counted from 1. Default: each.
        at: Vec<u32>,
        /// A script that brings back the state to start from, before each try.
        reset: String,
        /// A script for the next start, after each kill.
        then: Option<String>,
        /// A script that must succeed after that.
        invariant: String,
    }
}

record! {
    struct Write {
        path: GuestPath,
        content: String,
        /// In octal. Default: 644.
        mode: Option<Mode>,
    }
}

record! {
    struct CopyFiles {
        /// A file or folder, relative to the scenario.
        from: LocalFiles,
        to: GuestPath,
        /// In octal. Default: 755 for a file that is executable or starts with `#!`, else 644.
        mode: Option<Mode>,
    }
}

record! {
    struct Wait | run {
        run: Option<String>,
        remote: Option<Call>,
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Batch {
    Nodes(usize),
    Percent(usize),
}

impl Batch {
    /// At least one.
    pub(crate) fn of(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(percent) => (nodes * percent / 100).max(1),
        }
    }
}

impl std::str::FromStr for Batch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.trim_end_matches('%').trim().parse(), text.ends_with('%')) {
            (Ok(percent @ 1..=100), true) => Ok(Self::Percent(percent)),
            (Ok(count @ 1..), false) => Ok(Self::Nodes(count)),
            _ => Err(format!("`{text}` is not the size of a batch, such as 2 or 25%")),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Reboot {
    Always,
    IfRequired,
}

decode_variants!(Reboot, "kind of reboot");

decode_from_str!(Shell, GuestPath, Mode, Batch);
