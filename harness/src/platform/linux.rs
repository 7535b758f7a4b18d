//! Commands for a Linux node with systemd. The logic is in the scripts under `guest/`.

use std::ffi::OsStr;
use std::time::Duration;

use super::Format;
use super::facts::{InstallerState, Look, Sample, Subject};
use crate::command::Command;

use crate::transport::Upload;

const SCRIPTS: &str = "/var/lib/harness/bin";
pub(super) const RECORDER: &str = "/var/lib/harness/bin/installer.sh";
pub(crate) const WHEELS: &str = "/var/lib/harness/wheels";
/// Leaves room for systemd's own time-outs, of 90 s for a stop and as long for a start.
const SERVICE_CHANGE: Duration = Duration::from_secs(240);

pub(super) fn script<S: Into<String>>(name: &str, arguments: impl IntoIterator<Item = S>) -> Command {
    Command::argv(
        ["bash".into(), format!("{SCRIPTS}/{name}.sh")].into_iter().chain(arguments.into_iter().map(Into::into)),
    )
}

pub(super) fn bare_script(name: &str) -> Command {
    script::<&str>(name, [])
}

pub(super) fn install(pins: &[(String, String)]) -> Vec<String> {
    ["bash".into(), RECORDER.into()].into_iter().chain(pins.iter().cloned().flat_map(<[_; 2]>::from)).collect()
}

pub(crate) fn make_bootable() -> Command {
    bare_script("bootable").timeout(Duration::from_secs(1800))
}

/// For a new virtual machine. `hosts` are lines of /etc/hosts.
pub(crate) fn set_up_machine(hosts: &[String]) -> Command {
    script("machine", ["set_up"]).arguments(hosts.iter().map(String::as_str))
}

pub(crate) fn persist() -> Command {
    script("machine", ["persist"])
}

pub(crate) fn why_reboot() -> Command {
    script("machine", ["why_reboot"])
}

/// Joins its standard streams to the port that is added as an argument.
pub(crate) fn connect() -> Vec<String> {
    vec!["bash".into(), format!("{SCRIPTS}/connect.sh")]
}

/// Succeeds if a connection can be made.
pub(crate) fn knock(address: &str, port: u16) -> Command {
    Command::argv(["bash", "-c", ": </dev/tcp/$1/$2", "bash", address, &port.to_string()])
        .timeout(Duration::from_secs(20))
}

pub(crate) fn describe_packages(folder: &str) -> Command {
    script("packages", ["describe", folder])
}

pub(crate) fn describe_system() -> Command {
    script("packages", ["system", "/"])
}

/// Prints the names of the files in `candidates` that are needed.
pub(crate) fn fetch_dependencies(
    folder: &str,
    candidates: &str,
    pins: &[(String, String)],
    extras: &[String],
) -> Command {
    let pins: String = pins.iter().map(|(name, version)| format!("{name} {version}\n")).collect();
    script("packages", ["fetch", folder, candidates, &pins])
        .arguments(extras.iter().map(String::as_str))
        .timeout(Duration::from_secs(1800))
}

/// A sealed node loses the distribution's repositories, which it could only wait for.
pub(crate) fn use_repository<'a>(is_sealed: bool, files: impl IntoIterator<Item = &'a str>) -> Command {
    script("offer", [if is_sealed { "sealed" } else { "open" }]).arguments(files)
}

/// Folders on whose speed installs depend, and no verdict.
pub(crate) const SCRATCH: [&str; 1] = ["/var/lib/harness/repository"];

/// With `kills`, the services get no time to end, so their state must not matter.
pub(crate) fn freeze(services: &[String], kills: bool, in_memory: &[String]) -> Command {
    script("restart", [if kills { "freeze" } else { "stop" }, &services.join("\n")])
        .arguments(in_memory.iter().map(String::as_str))
        .timeout(SERVICE_CHANGE)
}

/// Before a container is shut down. It then boots only once [`resume`] has run.
pub(crate) fn save_memory(in_memory: &[String]) -> Command {
    script("restart", ["save", ""]).arguments(in_memory.iter().map(String::as_str))
}

pub(crate) fn resume() -> Command {
    script("restart", ["resume", ""]).timeout(SERVICE_CHANGE)
}

/// `action` is `restart` or a state.
pub(crate) fn change_service(subject: &Subject, action: &str) -> Command {
    about(subject, script("service", [action])).timeout(SERVICE_CHANGE)
}

/// Tells a script the agent's services, packages and files, one name a line.
pub(crate) fn about(subject: &Subject, command: Command) -> Command {
    command
        .env("SERVICES", if subject.service.is_empty() { String::new() } else { subject.units().join("\n") })
        .env("PACKAGES", subject.packages.join("\n"))
        .env("CONFIG", subject.config.join("\n"))
        .env("IDENTITY", subject.identity.join("\n"))
        .env("LOGS", subject.logs.join("\n"))
}

/// Its script and arguments, to run in the folder of the definition's files.
pub(crate) fn thaw(logs: &[String], scripts: &[&str]) -> String {
    script("restart", ["thaw", &logs.join("\n")]).arguments(scripts.iter().copied()).to_string()
}

/// The last `bytes` of the journal and of each file, each behind a line of `frame` and its name.
pub(crate) fn read_logs<'a>(frame: &str, bytes: usize, files: impl IntoIterator<Item = &'a str>) -> Command {
    script("logs", [bytes.to_string()]).arguments(files).env("FRAME", frame)
}

pub(crate) fn pip_settings(is_sealed: bool) -> Upload {
    Upload::bytes("/etc/pip.conf", format!("[global]\nfind-links = {WHEELS}\nno-index = {is_sealed}\n"))
}

/// A script that prints MAJOR.MINOR for the system's Python and for `own`, where they exist.
pub(crate) fn python_versions(own: Option<&str>) -> String {
    let ask = |python| format!("{python} --version 2>/dev/null | grep -oE '3\\.[0-9]+' | head -n 1\n");
    own.into_iter().chain(["python3"]).map(ask).collect()
}

pub(crate) fn make_way_for_tree<'a>(folder: &str, files: impl Iterator<Item = &'a OsStr>) -> Command {
    script("tree", [folder]).stdin(files.flat_map(|file| [file.as_encoded_bytes(), b"\0"]).collect::<Vec<_>>().concat())
}

pub(crate) fn mark_logs(logs: &[String]) -> Command {
    script("mark", logs)
}

pub(crate) fn read_journal() -> Command {
    Command::argv(["journalctl", "--no-pager", "--output=short-precise"])
}

pub(crate) fn read_file(path: &str) -> Command {
    Command::argv(["cat", "--", path])
}

/// The unit in which `fault.sh` holds the package lock. It ends when the fault is lifted, which may be during a hop.
pub(crate) const LOCK_HOLDER: &str = "harness-lock.service";

pub(crate) fn fault<'a>(action: impl IntoIterator<Item = &'a str>) -> Command {
    script("fault", action)
}

/// The package that [`kill_at`] needs in the node's repository.
pub(crate) const TRACER: &str = "strace";

pub(crate) enum Killing {
    /// This system call.
    After(String),
    /// With this exit code, before the point came.
    Ended(u32),
}

pub(crate) fn kill_at(folder: &str, point: u32, user_script: &str) -> Command {
    script("kill", [folder.trim_end_matches('/'), &point.to_string(), user_script])
}

pub(crate) fn parse_killing(output: &str) -> Option<Killing> {
    match output.trim().split_once(' ')? {
        ("killed", call) => Some(Killing::After(call.into())),
        ("ended", code) => code.parse().ok().map(Killing::Ended),
        _ => None,
    }
}

/// Prints the host's load over the last minute, then its number of cores.
pub(crate) fn read_load() -> Command {
    Command::sh("cut -d' ' -f1 /proc/loadavg; nproc")
}

pub(crate) fn parse_load_per_core(output: &str) -> Option<f64> {
    let mut numbers = output.lines().map(str::parse::<f64>);
    Some(numbers.next()?.ok()? / numbers.next()?.ok()?)
}

/// Prints the free blocks of the root filesystem, and their size.
pub(crate) fn free_space() -> Command {
    Command::argv(["stat", "--file-system", "--format=%a %S", "/"])
}

/// In bytes.
pub(crate) fn parse_free_space(output: &str) -> Option<u64> {
    let (blocks, size) = output.trim().split_once(' ')?;
    blocks.parse::<u64>().ok()?.checked_mul(size.parse().ok()?)
}

/// Returns as soon as the installer's state is not `last`, or after `seconds`.
pub(crate) fn watch_installer(last: InstallerState, seconds: u32) -> Command {
    script("watch", [last.into(), seconds.to_string().as_str()])
}

pub(crate) fn parse_look(output: &str) -> Option<Look> {
    let (state, activity) = output.trim().split_once(' ')?;
    Some(Look { state: state.parse().ok()?, is_idle: activity == "idle" })
}

pub(crate) fn sample_services(units: &[String]) -> Command {
    Command::argv(["systemctl", "show", "--property=ActiveState,SubState,MainPID,NRestarts,Job"])
        .arguments(units.iter().map(String::as_str))
}

/// Of all the services together. The main process is the first one's.
pub(crate) fn parse_sample(output: &str) -> Option<Sample> {
    let values = |key: &'static str| output.lines().filter_map(move |line| line.strip_prefix(key));
    Some(Sample {
        state: output.into(),
        main_pid: values("MainPID=").next()?.parse().ok()?,
        is_active: values("ActiveState=").next()? == "active",
        is_changing: values("Job=").any(|job| !job.is_empty())
            || values("ActiveState=").any(|active| active.ends_with("activating") || active == "reloading"),
        restarts: values("NRestarts=").filter_map(|count| count.parse().ok()).max(),
    })
}

/// `lines` has the packages to install and then all that the repository offers, each a name and a version.
pub(crate) fn try_dependencies(lines: [String; 2]) -> Command {
    script("packages", ["try", "/"]).arguments(lines.iter().map(String::as_str)).timeout(Duration::from_secs(1800))
}

pub(crate) fn add_packages(names: &[String]) -> Command {
    script("equip", ["add_packages"]).arguments(names.iter().map(String::as_str)).timeout(Duration::from_secs(1800))
}

pub(crate) const INVENTORY: &str = "/var/lib/harness/inventory";

pub(crate) fn ssh_packages(format: Format) -> [&'static str; 2] {
    ["openssh-server", if format == Format::Rpm { "openssh-clients" } else { "openssh-client" }]
}

pub(crate) fn new_ssh_key() -> Command {
    Command { is_private: true, ..script("equip", ["print_new_key"]) }
}

pub(crate) fn join_by_ssh(key: &str) -> Command {
    script("equip", ["join_by_ssh"]).stdin(key)
}

/// Prints the system's name and release, and then each package that has yet to be upgraded.
pub(crate) fn describe_release() -> Command {
    script("equip", ["describe_release"])
}

/// What the server of releases serves.
pub(crate) const RELEASES: &str = "/var/lib/harness/releases";

/// On that server: `start`, or an action on the next download of one node.
pub(crate) fn releases<'a>(action: impl IntoIterator<Item = &'a str>) -> Command {
    script("releases", action)
}

/// Files that change from now on are not the work of an agent's own installer.
pub(crate) fn note_install() -> Command {
    Command::argv(["touch", "/var/lib/harness/installed"])
}
