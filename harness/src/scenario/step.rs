//! A step, as written: one action, and what goes with it.

use std::time::Duration;

use super::files::{LocalFiles, PackageFile, ScriptFile};
use super::guest_file::{GuestPath, Mode};
use super::{Apply, CheckList, Expect, Fault, Pick};
use crate::agent::{Call, Via};
use crate::platform::Code;
use crate::yaml::{self, Decode, InputError, Located, Node, decode_from_str, decode_variants, record};

record! {
    struct Step {
        /// What reports call the step. If it fails, it is the check `step:NAME`.
        name: Option<String>,
        /// The nodes that it runs on, or `all` for every node but the helpers. Default: every agent node.
        node: Vec<Located<String>>,
        /// The step's deadline, such as `2m`.
        timeout: Option<Duration>,
        /// Installs a version of the agent, starts it and has the controller accept it. With `package`, it installs
        /// other software.
        install: Option<Install>,
        /// Upgrades the agent and runs the health checks.
        upgrade: Option<Upgrade>,
        /// Applies a tree of states.
        apply: Option<Located<Apply>>,
        /// Runs a shell script on the node, over the harness's channel. It must exit 0 unless `expect` says otherwise.
        run: Option<String>,
        /// Says that `run` changes only files, and always in the same way, so that a snapshot may stand in for it.
        cache: bool,
        /// `powershell`, for `run` and `wait`. Default: sh, or cmd on Windows.
        shell: Option<Located<Shell>>,
        /// Kills `run` at one point after another, and checks an invariant each time.
        kill: Option<Located<Kill>>,
        /// Runs a script on the machine that the harness runs on, with each node's address in its environment.
        on_host: Option<String>,
        /// Calls the agent through its controller. The call must succeed unless `expect` says otherwise.
        remote: Option<Call>,
        /// Writes a file on the node.
        write: Option<Write>,
        /// Copies a file or folder to the node.
        copy: Option<CopyFiles>,
        /// Runs these health checks, or `all`, against the last baseline.
        check: Option<CheckList>,
        /// Repeats a script or a call until it succeeds and `expect` holds.
        wait: Option<Located<Wait>>,
        /// Causes a fault, now or during the node's next upgrade.
        fault: Option<Fault>,
        /// `always` or `if-required`. Reboots the machine and runs the health checks.
        reboot: Option<Reboot>,
        /// `service` or `node`. The service must come back and stay up, and the health checks run.
        restart: Option<Restart>,
        /// `stopped`, `disabled`, `masked` or `running`: the state in which the agent's services are to be from now on.
        service: Option<ServiceState>,
        /// `reinstall`, `roll-back`, `recover`, `remove` or `purge`: what the package manager does to the agent's
        /// packages.
        packages: Option<PackageChange>,
        /// Watches the service for late crashes and growth, for this long. `true` stands for `timeouts.soak`.
        soak: Option<Soak>,
        /// Compares the node with this other node, which has a fresh install.
        compare: Option<Located<String>>,
        /// What must be true of the step's result, or of the node afterwards.
        expect: Option<Located<Expect>>,
    }
}

record! {
    struct Install | version {
        /// The version to install. Default: the node's own, or the path's first.
        version: Option<Located<Pick>>,
        /// A script that installs it, in place of the package manager.
        script: Option<ScriptFile>,
        /// Arguments for the script, or on Windows and macOS for the installer of `package`.
        args: Vec<String>,
        /// The name of software other than the agent, to install from `version` or `file`. The keys below go with this
        /// one.
        package: Option<String>,
        /// Its package or installer, relative to the scenario.
        file: Option<PackageFile>,
        /// How its install is sent. Default: `shell`.
        via: Option<Via>,
        /// The exit codes that mean success. Default: 0.
        success_codes: Option<Vec<Code>>,
        /// The exit codes that mean success with a reboot due. Default on Windows: 3010 and 1641.
        reboot_codes: Option<Vec<Code>>,
    }
}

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
        /// How the upgrade is sent. Default: the matrix's `via`.
        via: Option<Via>,
        /// How many agents are upgraded at a time, such as 2 or 25%. Default: all.
        batch: Option<Batch>,
        /// Checks, or `all`, that may fail at this point. A later step must run them, such as `packages: recover`.
        defer: Option<CheckList>,
    }
}

record! {
    struct Kill {
        /// The start of a path. The script is killed after each time that it adds, renames or removes something there.
        r#in: GuestPath,
        /// The changes to kill it at, counted from 1. Default: all.
        at: Vec<u32>,
        /// A script that brings back the state to start from, before each try.
        reset: String,
        /// A script for the next start, after each kill.
        then: Option<String>,
        /// A script that must succeed after that next start.
        invariant: String,
    }
}

record! {
    struct Write {
        /// The file's full path on the node.
        path: GuestPath,
        /// The file's text.
        content: String,
        /// The file's mode, in octal. Default: 644.
        mode: Option<Mode>,
    }
}

record! {
    struct CopyFiles {
        /// A file or folder, relative to the scenario.
        from: LocalFiles,
        /// The full path that it gets on the node.
        to: GuestPath,
        /// The mode, in octal. Default: 755 for a file that is executable or starts with `#!`, and otherwise 644.
        mode: Option<Mode>,
    }
}

record! {
    struct Wait | run {
        /// A script to repeat.
        run: Option<String>,
        /// A call to repeat.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Restart {
    Service,
    Node,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ServiceState {
    Running,
    Stopped,
    /// And stopped, as is the next.
    Disabled,
    Masked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum PackageChange {
    Reinstall,
    RollBack,
    Recover,
    Remove,
    Purge,
}

decode_variants!(Reboot, "kind of reboot");
decode_variants!(Restart, "thing to restart");
decode_variants!(ServiceState, "state of a service");
decode_variants!(PackageChange, "change of packages");

/// `None` stands for the cell's usual time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Soak(pub(crate) Option<Duration>);

impl Decode for Soak {
    fn decode(node: &Node) -> Result<Self, InputError> {
        if node.decode::<bool>().is_ok_and(|is_on| is_on) { Ok(Self(None)) } else { node.decode().map(Self) }
    }

    fn schema() -> serde_json::Value {
        bool::schema()
    }
}

decode_from_str!(Shell, GuestPath, Mode, Batch);
