//! Probes for Windows, and how their output is read. They keep to cmd, reg and sc where those will do, so
//! that Wine runs the very same ones.

use std::sync::LazyLock;

use regex::Regex;

use super::facts::{Facts, FileState, Package, Probe, Process, Scope, Service, Subject, unreadable};
use super::installer::{Installation, Installer, Traits};
use super::listener::Listener;
use super::sections::{Sections, mark_family, parse_record, registry_value};
use super::{Format, system};
use crate::command::{Command, Os};
use crate::shell::cmd::join;
use crate::version::Scheme;

const VERSION: &str = r"Microsoft\Windows\CurrentVersion";
/// Each with its key below HKLM, and its value if the key alone says nothing.
const REBOOT_MARKERS: [(&str, &str, Option<&str>); 4] = [
    ("RebootPending", r"SOFTWARE\Microsoft\Windows\CurrentVersion\Component Based Servicing\RebootPending", None),
    ("RebootRequired", r"SOFTWARE\Microsoft\Windows\CurrentVersion\WindowsUpdate\Auto Update\RebootRequired", None),
    (
        "PendingFileRenameOperations",
        r"SYSTEM\CurrentControlSet\Control\Session Manager",
        Some("PendingFileRenameOperations"),
    ),
    ("UpdateExeVolatile", r"SOFTWARE\Microsoft\Updates", Some("UpdateExeVolatile")),
];
const LIST_PROCESSES: &str = "Get-CimInstance Win32_Process | Where-Object CreationDate | ForEach-Object { \
    $_.ProcessId, $_.ParentProcessId, $_.CreationDate.ToFileTimeUtc(), $_.Name -join ' ' }";
/// How reg says that there is no such key or value, and `type` that there is no such file.
const NOT_FOUND: &[&str] = &["1"];
/// The first is Wine's.
const NO_SERVICE: &[&str] = &["1", "1060"];

pub(super) struct Msi;

impl Installer for Msi {
    fn traits(&self) -> Traits {
        Traits {
            format: Format::Msi,
            versions: Scheme::Dpkg,
            os: Os::Windows,
            extensions: &[".msi", ".exe"],
            logs: &[r"C:\ProgramData\harness\marks\installer.log"],
            scripts: &["windows"],
            recorder: r"C:\ProgramData\harness\bin\record-msiexec.cmd",
        }
    }

    /// The recorder takes the arguments of msiexec.
    fn argv(&self, installation: &Installation) -> Vec<String> {
        vec![installation.recorder(), "/i".into(), installation.file.clone()]
    }

    fn join(&self, words: &[String]) -> String {
        crate::shell::cmd::arguments(words)
    }

    fn survey(&self, subject: &Subject, scope: Scope, frame: &str) -> Command {
        let framed = |(name, line)| format!("echo {frame} {name}\n{line} 2>&1\necho {frame} %errorlevel%\n");
        Command::sh(&sections(subject, scope).into_iter().map(framed).collect::<String>())
    }

    fn facts(&self, subject: &Subject, sections: &Sections<'_>) -> Facts {
        parse(subject, sections)
    }
}

/// Each probe's name and line.
fn sections(subject: &Subject, scope: Scope) -> Vec<(String, String)> {
    let query = |key: &str, more: &[&str]| join([&["reg", "query", &format!(r"HKLM\{key}")], more].concat());
    let files = |paths: &[String]| {
        format!("cmd /d /c {}", join([&[system::path(Os::Windows, "bin/files.cmd")], paths].concat()))
    };
    let products = vec![
        ("products", query(&format!(r"SOFTWARE\{VERSION}\Uninstall"), &["/s"])),
        ("products32", query(&format!(r"SOFTWARE\WOW6432Node\{VERSION}\Uninstall"), &["/s"])),
    ];
    let service = vec![
        ("service", join(["sc", "query", &subject.service])),
        ("pid", join(["sc", "queryex", &subject.service])),
        ("start", query(&format!(r"SYSTEM\CurrentControlSet\Services\{}", subject.service), &["/v", "Start"])),
        ("processes", join(["powershell", "-NoProfile", "-NonInteractive", "-Command", LIST_PROCESSES])),
    ];
    let logs: Vec<_> = subject.logs.iter().cloned().chain(Msi.traits().logs.iter().map(ToString::to_string)).collect();
    let installer = vec![
        ("installer", join(["cmd", "/d", "/c", "type", &system::path(Os::Windows, "marks/installer")])),
        ("progress", query(&format!(r"SOFTWARE\{VERSION}\Installer\InProgress"), &[])),
        ("logs", files(&logs)),
    ];
    let kept = vec![
        ("config", files(&subject.config)),
        ("identity", files(&subject.identity)),
        ("ports", "netstat -ano".into()),
    ];
    let reboot = REBOOT_MARKERS
        .map(|(name, key, value)| (name, query(key, &value.map_or(Vec::new(), |value| vec!["/v", value]))));
    let sections = match scope {
        Scope::Packages => products,
        Scope::Service => service,
        Scope::Reboot => reboot.into(),
        Scope::Path => vec![("path", format!("cmd /d /c if exist {} echo yes", join(&subject.config)))],
        Scope::Installer => [products, installer].concat(),
        Scope::Baseline => [products, service, kept].concat(),
        Scope::All | Scope::Logs => [products, service, kept, installer, reboot.into()].concat(),
    };
    sections.into_iter().map(|(name, line)| (name.into(), line)).collect()
}

/// The word for a socket's state is translated, so one that listens is known by having no peer.
fn parse_ports(netstat: &str) -> Vec<(u32, Listener)> {
    let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["TCP", local, peer, .., pid] if peer.ends_with(":0") => Some((pid.parse().ok()?, Listener::tcp(local)?)),
        _ => None,
    };
    netstat.lines().filter_map(parse).collect()
}

fn parse(subject: &Subject, sections: &Sections<'_>) -> Facts {
    let file =
        |path: &str| FileState { path: path.into(), digest: String::new(), owner: String::new(), mode: String::new() };
    // Of an empty folder, Wine's `dir` prints a sentence.
    let files = |name| Ok(sections.text(name)?.lines().filter(|line| line.get(1..2) == Some(":")).map(file).collect());
    let products =
        || Ok([sections.text("products")?, sections.unless("products32", NOT_FOUND)?.unwrap_or_default()].join("\n"));
    let interrupted = |key: Option<&str>| {
        Vec::from_iter(key.map(|_| "Windows Installer has an install in progress, or one that was cut off".into()))
    };
    let service = parse_service(sections);
    let main_pid = service.as_ref().map_or(0, |service| service.main_pid);
    let table = sections.text("processes").and_then(|text| text.lines().map(parse_process).collect::<Probe<Vec<_>>>());
    let service = match subject.is_wrapped && main_pid != 0 {
        true => service.and_then(|service| Ok(behind_wrapper(service, table.as_ref()?))),
        false => service,
    };
    Facts {
        packages: products().map(|text: String| parse_products(&text, subject)),
        database: sections.unless("progress", NOT_FOUND).map(interrupted),
        transaction: sections.unless("installer", NOT_FOUND).map(parse_record),
        processes: table.and_then(|table| mark_family(table, main_pid)),
        service,
        ports: sections.text("ports").map(parse_ports),
        config: files("config"),
        identity: files("identity"),
        log_files: files("logs"),
        path: sections
            .text("path")
            .map(|said| subject.config.iter().filter(|_| said.trim() == "yes").map(|path| file(path)).collect()),
        reboot: parse_markers(sections),
        pristine: Ok(Vec::new()),
        journal: Ok(String::new()),
        ..Facts::unknown("Windows has no such probe")
    }
}

/// A product's name often goes on with its version, so one that starts with a name of the subject gets that.
fn parse_products(text: &str, subject: &Subject) -> Vec<Package> {
    let own = |shown: &str| {
        let is_it = |name: &&String| {
            let rest =
                shown.get(..name.len()).filter(|start| start.eq_ignore_ascii_case(name)).map(|_| &shown[name.len()..]);
            rest.is_some_and(|rest| {
                rest.is_empty()
                    || rest
                        .strip_prefix(' ')
                        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || c == '('))
            })
        };
        subject.packages.iter().find(is_it)
    };
    let product = |key: &str| {
        let (shown, version) =
            (registry_value(key, "DisplayName")?, registry_value(key, "DisplayVersion").unwrap_or_default());
        let version = match subject.renumbering.as_ref().filter(|_| own(shown).is_some()) {
            Some((pattern, release)) => pattern.replace(version, release).into(),
            None => version.into(),
        };
        Some(Package { name: own(shown).map_or(shown, |name| name).into(), version, trouble: None })
    };
    let found: Vec<_> = text.split("\nHKEY_").filter_map(product).collect();
    let with_trouble = |(at, package): (usize, &Package)| {
        let twin = found.iter().enumerate().find(|(other, twin)| *other != at && twin.name == package.name);
        let twin = twin.filter(|_| subject.packages.contains(&package.name));
        Package { trouble: twin.map(|(_, twin)| format!("doubled with {}", twin.version)), ..package.clone() }
    };
    found.iter().enumerate().map(with_trouble).collect()
}

fn parse_service(sections: &Sections<'_>) -> Probe<Service> {
    // sc translates its labels, and not these words.
    static STATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r": \d +(STOPPED|RUNNING|PAUSED|[A-Z]+_PENDING)").expect("a valid pattern"));
    let Some(text) = sections.unless("service", NO_SERVICE)? else {
        return Ok(Service { active: "inactive".into(), enabled: "not-found".into(), main_pid: 0 });
    };
    let active = match STATE.captures(text).ok_or_else(|| unreadable(text))?.extract::<1>().1 {
        ["RUNNING"] => "active",
        ["STOPPED"] => "inactive",
        ["PAUSED"] => "paused",
        ["START_PENDING" | "CONTINUE_PENDING"] => "activating",
        _ => "deactivating",
    };
    let enabled = match sections.unless("start", NOT_FOUND)?.and_then(|key| registry_value(key, "Start")) {
        Some("0x3") => "manual",
        Some("0x4") => "disabled",
        Some(_) => "enabled",
        None => "not-found",
    };
    // Wine's sc has no `queryex`.
    let pid = sections
        .unless("pid", NO_SERVICE)?
        .and_then(|text| text.lines().find_map(|line| line.trim().strip_prefix("PID")));
    let main_pid = pid.map_or(Ok(0), |rest| rest.trim_matches([' ', ':']).parse().map_err(|_| unreadable(rest)))?;
    Ok(Service { active: active.into(), enabled: enabled.into(), main_pid })
}

/// A wrapper keeps running while it starts a crashing agent again and again, so its oldest child stands for the service.
fn behind_wrapper(service: Service, table: &[(u32, Process)]) -> Service {
    let since =
        table.iter().find(|(_, process)| process.pid == service.main_pid).map_or(0, |(_, process)| process.started);
    let children = table.iter().filter(|(parent, child)| *parent == service.main_pid && child.started >= since);
    let agents = children.map(|(_, child)| child).filter(|child| !child.command.eq_ignore_ascii_case("conhost.exe"));
    match agents.min_by_key(|child| child.started) {
        Some(agent) => Service { main_pid: agent.pid, ..service },
        None if service.is_active() => Service { active: "activating".into(), main_pid: 0, ..service },
        None => service,
    }
}

fn parse_process(line: &str) -> Probe<(u32, Process)> {
    let read = || {
        let mut words = line.splitn(4, ' ');
        let (pid, parent, started) =
            (words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some((
            parent,
            Process { pid, started, in_service: false, command: words.next()?.into(), deleted_files: Vec::new() },
        ))
    };
    read().ok_or_else(|| unreadable(line))
}

fn parse_markers(sections: &Sections<'_>) -> Probe<Vec<String>> {
    let mut signs = Vec::new();
    for (name, _, wanted) in REBOOT_MARKERS {
        let is_set =
            |key: &&str| wanted.is_none_or(|wanted| !matches!(registry_value(key, wanted), None | Some("" | "0x0")));
        signs.extend(sections.unless(name, NOT_FOUND)?.filter(is_set).map(|key| {
            // With its length, a list that has grown is a new sign.
            let entries = key.matches(r"\??\").count();
            format!(
                "the registry has {name}{}",
                if entries > 1 { format!(", with {entries} paths") } else { String::new() }
            )
        }));
    }
    Ok(signs)
}

/// The forms of `reg query` and `sc query` are Wine's. Those of `sc queryex`, the processes and the markers
/// were not captured: they are written from Microsoft's documentation.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Manager;
    use crate::platform::survey::tests::facts_of;

    fn subject() -> Subject {
        let renumbering = Some((Regex::new(r"^(\d\d)\.(\d\d)\.").unwrap(), "$1$2.".into()));
        Subject { packages: vec!["Our Agent".into()], renumbering, ..Subject::default() }
    }

    fn product(name: &str, version: &str) -> String {
        format!(
            "\nHKEY_LOCAL_MACHINE\\Uninstall\\{{1}}\n    Comments    REG_SZ    \n    DisplayName    REG_SZ    {name}\n    DisplayVersion    REG_SZ    {version}\n"
        )
    }

    #[test]
    fn listening_ports_are_read_in_any_language() {
        let netstat = "  TCP    0.0.0.0:135    0.0.0.0:0    ABHÖREN    900\n  TCP    [::1]:4510    [::]:0    LISTENING    7\n  \
                       TCP    10.0.0.2:50000    10.0.0.1:4505    ESTABLISHED    7\n  UDP    0.0.0.0:123    *:*    8";
        let ports: Vec<_> = parse_ports(netstat).iter().map(|(pid, it)| format!("{pid} {}", it.endpoint)).collect();
        assert_eq!(ports, ["900 135/tcp on 0.0.0.0", "7 4510/tcp on ::1"]);
    }

    #[test]
    fn an_entry_in_each_view_of_the_registry_is_a_doubled_product_and_a_longer_name_is_another() {
        let (native, old) = (
            product("Our Agent 3006.9", "30.06.9") + &product("Our Agent Tools", "30.06.9"),
            product("Our Agent 3006.8 (Python 3)", "3006.8"),
        );
        let facts = facts_of(Manager::Msi, &subject(), &[("products", &native, 0), ("products32", &old, 0)]);
        let lines: Vec<_> = facts
            .packages
            .unwrap()
            .into_iter()
            .map(|it| format!("{} {} {}", it.name, it.version, it.trouble.unwrap_or_default()))
            .collect();
        assert_eq!(
            lines,
            [
                "Our Agent 3006.9 doubled with 3006.8",
                "Our Agent Tools 30.06.9 ",
                "Our Agent 3006.8 doubled with 3006.9"
            ]
        );
    }

    #[test]
    fn a_service_is_read_in_any_language_with_its_children_and_not_an_earlier_holder_of_its_pid() {
        let facts = facts_of(
            Manager::Msi,
            &subject(),
            &[
                ("service", "        TIPO : 10  WIN32_OWN_PROCESS\n        ESTADO : 4  RUNNING", 0),
                ("pid", "        PID                : 70", 0),
                ("start", "\nHKEY_LOCAL_MACHINE\\x\n    Start    REG_DWORD    0x4", 0),
                ("processes", "70 4 500 host.exe\n80 70 510 python.exe\n60 70 100 older one.exe", 0),
            ],
        );
        assert_eq!(facts.service, Ok(Service { active: "active".into(), enabled: "disabled".into(), main_pid: 70 }));
        assert_eq!(facts.processes.unwrap().iter().map(|it| it.in_service).collect::<Vec<_>>(), [true, true, false]);
    }

    #[test]
    fn a_marker_counts_only_when_it_is_set_and_a_probe_that_broke_is_not_an_absent_one() {
        let markers = |code| {
            let sections = [
                ("RebootPending", "", code),
                ("RebootRequired", "", 1),
                ("PendingFileRenameOperations", "    PendingFileRenameOperations    REG_MULTI_SZ    \\??\\C:\\a\\0", 0),
                ("UpdateExeVolatile", "    UpdateExeVolatile    REG_DWORD    0x0", 0),
            ];
            facts_of(Manager::Msi, &subject(), &sections).reboot.map(|signs| signs.len()).ok()
        };
        assert_eq!([0, 1, 9009].map(markers), [Some(2), Some(1), None]);
    }

    #[test]
    fn behind_a_wrapper_it_is_the_agent_that_must_be_running() {
        let state = |processes: &str| {
            let sections = [
                ("service", "STATE : 4  RUNNING", 0),
                ("pid", "PID : 70", 0),
                ("start", "", 1),
                ("processes", processes, 0),
            ];
            let service =
                facts_of(Manager::Msi, &Subject { is_wrapped: true, ..subject() }, &sections).service.unwrap();
            format!("{} {}", service.active, service.main_pid)
        };
        let wrapper = "70 4 500 ssm.exe\n72 70 501 conhost.exe";
        assert_eq!(state(&format!("{wrapper}\n80 70 510 agent.exe\n90 80 520 agent.exe")), "active 80");
        assert_eq!(state(wrapper), "activating 0");
    }
}
