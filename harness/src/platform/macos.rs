//! Probes for macOS, and how their output is read.

use jiff::civil::DateTime;

use super::facts::{
    Alteration, Aspect, Facts, FileState, Package, Probe, Process, Scope, Service, Subject, Transaction, unreadable,
};
use super::installer::{Installation, Installer, Traits};
use super::listener::Listener;
use super::sections::{Sections, mark_family, parse_record};
use super::{Format, linux};
use crate::command::{Command, Os};
use crate::shell::{join, quote};
use crate::version::Scheme;

/// How launchctl says that a label is not loaded.
const NOT_LOADED: &[&str] = &["113"];
/// How pkgutil, cat and pgrep say that they found nothing.
const NOT_FOUND: &[&str] = &["1"];

pub(super) struct Pkg;

impl Installer for Pkg {
    fn traits(&self) -> Traits {
        Traits {
            format: Format::Pkg,
            versions: Scheme::Dpkg,
            os: Os::MacOs,
            extensions: &[".pkg"],
            logs: &["/var/log/install.log", "/var/lib/harness/marks/installer.log"],
            scripts: &["macos"],
            recorder: linux::RECORDER,
        }
    }

    fn argv(&self, installation: &Installation) -> Vec<String> {
        vec!["bash".into(), installation.recorder(), installation.file.clone()]
    }

    fn survey(&self, subject: &Subject, scope: Scope, frame: &str) -> Command {
        // In two halves, since `ps` prints this very script.
        let frame = format!("'{}''{}'", &frame[..1], &frame[1..]);
        let framed =
            |(name, line): (String, String)| format!("echo {frame} {}; {line} 2>&1; echo {frame} $?\n", quote(&name));
        Command::sh(&sections(subject, scope).into_iter().map(framed).collect::<String>())
    }

    fn facts(&self, subject: &Subject, sections: &Sections<'_>) -> Facts {
        parse(subject, sections)
    }
}

/// Each probe's name and line.
fn sections(subject: &Subject, scope: Scope) -> Vec<(String, String)> {
    let named = |sections: &[(&str, String)]| {
        sections.iter().map(|(name, line)| (name.to_string(), line.clone())).collect::<Vec<_>>()
    };
    let files = |action: &str, names: &[String]| linux::script("files", [&[action.into()], names].concat()).to_string();
    let mut receipts = named(&[("receipts", "pkgutil --pkgs".into())]);
    receipts.extend(subject.packages.iter().map(|id| (format!("receipt:{id}"), join(["pkgutil", "--pkg-info", id]))));
    let service = named(&[
        ("service", join(["launchctl", "print", &format!("system/{}", subject.service)])),
        ("disabled", "launchctl print-disabled system".into()),
        ("processes", "LC_ALL=C ps -axo pid=,ppid=,lstart=,command=".into()),
    ]);
    let logs: Vec<_> = subject.logs.iter().cloned().chain(Pkg.traits().logs.iter().map(ToString::to_string)).collect();
    let installer = named(&[
        ("installer", "cat /var/lib/harness/marks/installer".into()),
        ("progress", "pgrep -x installer".into()),
        // The brackets keep it from finding the script that holds this line.
        ("recorder", "pgrep -f 'harness/bin/[i]nstaller.sh'".into()),
        ("logs", files("below", &logs)),
    ]);
    let kept = named(&[
        ("missing", files("missing", &subject.packages)),
        ("config", files("below", &subject.config)),
        ("identity", files("below", &subject.identity)),
        ("ports", "/usr/sbin/lsof -w -nP -iTCP -sTCP:LISTEN -Fpn".into()),
    ]);
    match scope {
        Scope::Packages => receipts,
        Scope::Service => service,
        Scope::Reboot => Vec::new(),
        Scope::Path => named(&[("path", files("at", &subject.config))]),
        Scope::Installer => [receipts, installer].concat(),
        Scope::Baseline => [receipts, service, kept].concat(),
        Scope::All | Scope::Logs => [receipts, service, kept, installer].concat(),
    }
}

/// lsof prints a field on each line, behind a letter: `p` for a process, and then `n` for each of its addresses.
fn parse_ports(lsof: &str) -> Vec<(u32, Listener)> {
    let (mut pid, mut ports) = (None, Vec::new());
    for line in lsof.lines() {
        pid = line.strip_prefix('p').map_or(pid, |number| number.parse().ok());
        ports.extend(pid.zip(line.strip_prefix('n').and_then(Listener::tcp)));
    }
    ports
}

fn parse(subject: &Subject, sections: &Sections<'_>) -> Facts {
    let files = |name| sections.text(name)?.lines().map(parse_file).collect();
    let missing = |path: &str| Alteration { path: path.into(), aspect: Aspect::Presence };
    let service = parse_service(&subject.service, sections);
    let main_pid = service.as_ref().map_or(0, |service| service.main_pid);
    Facts {
        packages: parse_receipts(subject, sections),
        database: sections
            .unless("progress", NOT_FOUND)
            .map(|pids| Vec::from_iter(pids.map(|_| "an installer is still running".into()))),
        altered: sections.text("missing").map(|text| text.lines().map(missing).collect()),
        transaction: parse_transaction(sections),
        processes: sections
            .text("processes")
            .and_then(|text| mark_family(text.lines().map(parse_process).collect::<Probe<_>>()?, main_pid)),
        service,
        ports: sections.unless("ports", NOT_FOUND).map(|text| parse_ports(text.unwrap_or_default())),
        config: files("config"),
        identity: files("identity"),
        log_files: files("logs"),
        path: files("path"),
        reboot: Ok(Vec::new()),
        pristine: Ok(Vec::new()),
        journal: Ok(String::new()),
        ..Facts::unknown("macOS has no such probe")
    }
}

/// A package's script may kill the agent's job, and the recorder with it. The system's daemon then goes on alone, and
/// only install.log can tell the end.
fn parse_transaction(sections: &Sections<'_>) -> Probe<Transaction> {
    Ok(match parse_record(sections.unless("installer", NOT_FOUND)?) {
        Transaction::Unfinished if sections.unless("recorder", NOT_FOUND)?.is_none() => Transaction::NeverBegan,
        recorded => recorded,
    })
}

/// Only the subject's receipts come with their versions.
fn parse_receipts(subject: &Subject, sections: &Sections<'_>) -> Probe<Vec<Package>> {
    let receipt = |id: &str| {
        let mut version = "";
        if subject.packages.iter().any(|own| own == id) {
            let text = sections.text(&format!("receipt:{id}"))?;
            version = text.lines().find_map(|line| line.strip_prefix("version: ")).ok_or_else(|| unreadable(text))?;
        }
        Ok(Package { name: id.into(), version: version.trim().into(), trouble: None })
    };
    sections.unless("receipts", NOT_FOUND)?.unwrap_or_default().lines().map(receipt).collect()
}

fn parse_service(label: &str, sections: &Sections<'_>) -> Probe<Service> {
    let entry = format!("\"{label}\" => ");
    // Before macOS 13 the word is `true`.
    let is_disabled = sections
        .text("disabled")?
        .lines()
        .any(|line| matches!(line.trim().strip_prefix(&entry), Some("disabled" | "true")));
    let Some(text) = sections.unless("service", NOT_LOADED)? else {
        return Ok(Service {
            active: "inactive".into(),
            enabled: if is_disabled { "disabled" } else { "not-loaded" }.into(),
            main_pid: 0,
        });
    };
    // Lines that are indented further have a `state` of their own.
    let field =
        |name: &str| text.lines().find_map(|line| line.strip_prefix('\t')?.strip_prefix(name)?.strip_prefix(" = "));
    let active = match field("state").ok_or_else(|| unreadable(text))? {
        "running" => "active",
        "not running" | "waiting" | "exited" => "inactive",
        _ => "activating",
    };
    let main_pid = field("pid").map_or(Ok(0), |pid| pid.parse().map_err(|_| unreadable(pid)))?;
    Ok(Service { active: active.into(), enabled: if is_disabled { "disabled" } else { "enabled" }.into(), main_pid })
}

fn parse_process(line: &str) -> Probe<(u32, Process)> {
    let read = || {
        let words: Vec<_> = line.split_whitespace().collect();
        let started = DateTime::strptime("%b %d %H:%M:%S %Y", words.get(3..7)?.join(" ")).ok()?;
        let started = started.duration_since(DateTime::MIN).as_secs() as u64;
        let process = Process {
            pid: words[0].parse().ok()?,
            started,
            in_service: false,
            command: words[7..].join(" "),
            deleted_files: Vec::new(),
        };
        Some((words[1].parse().ok()?, process))
    };
    read().ok_or_else(|| unreadable(line))
}

fn parse_file(line: &str) -> Probe<FileState> {
    let [owner, mode, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else { return Err(unreadable(line)) };
    let mode = u32::from_str_radix(mode, 8).map_err(|_| unreadable(line))?;
    Ok(FileState { path: path.into(), digest: String::new(), owner: owner.into(), mode: format!("{mode:o}") })
}

/// What is new in install.log tells how an install went that the agent ran by itself. `installer` exits with 1
/// on any failure. The system's own updates go through `system_installd`.
pub(crate) fn parse_install_log(text: &str) -> Transaction {
    let events: Vec<_> = text
        .lines()
        .filter(|line| line.contains(" installd["))
        .filter_map(|line| Some(line.split_once("PackageKit: ")?.1))
        .collect();
    let count = |wanted: &str| events.iter().filter(|event| event.trim() == wanted).count();
    let errors: Vec<_> =
        events.iter().filter(|event| event.starts_with("Install Failed")).map(ToString::to_string).collect();
    match count("----- Begin install -----") {
        _ if !errors.is_empty() => Transaction::Exited { code: 1, errors },
        0 => Transaction::NeverBegan,
        begun if begun > count("----- End install -----") => Transaction::Unfinished,
        _ => Transaction::Exited { code: 0, errors },
    }
}

/// None of this output was captured on a Mac. It follows output that others have published, and the source of
/// programs that read it.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Manager;
    use crate::platform::survey::tests::facts_of;

    fn facts(sections: &[(&str, &str, u32)]) -> Facts {
        facts_of(
            Manager::Pkg,
            &Subject { service: "org.a".into(), packages: vec!["org.a.pkg".into()], ..Subject::default() },
            sections,
        )
    }

    #[test]
    fn each_listening_port_has_the_process_that_lsof_named_before_it() {
        let ports = parse_ports("p7\nf3\nn*:22\nf4\nn[::1]:631\np9\nf5\nn127.0.0.1:50000");
        let ports: Vec<_> =
            ports.iter().map(|(pid, it)| format!("{pid} {} {}", it.endpoint, it.may_be_random)).collect();
        assert_eq!(ports, ["7 22/tcp on :: false", "7 631/tcp on ::1 false", "9 50000/tcp on 127.0.0.1 true"]);
    }

    #[test]
    fn a_daemon_is_told_apart_as_running_stopped_disabled_or_not_loaded() {
        let state = |print: &str, code, word: &str| {
            let disabled = format!("disabled services = {{\n\t\"org.a.other\" => disabled\n\t\"org.a\" => {word}\n}}");
            let service = facts(&[("service", print, code), ("disabled", &disabled, 0)]).service.ok()?;
            Some(format!("{} {} {}", service.active, service.enabled, service.main_pid))
        };
        let running = "system/org.a = {\n\tendpoints = {\n\t\tstate = active\n\t}\n\tstate = running\n\tpid = 412\n}";
        assert_eq!(state(running, 0, "enabled").unwrap(), "active enabled 412");
        assert_eq!(state(running, 0, "true").unwrap(), "active disabled 412");
        assert_eq!(state("system/org.a = {\n\tstate = not running\n}", 0, "false").unwrap(), "inactive enabled 0");
        assert_eq!(state("Could not find service", 113, "enabled").unwrap(), "inactive not-loaded 0");
        assert_eq!(state("Operation not permitted", 1, "enabled"), None);
    }

    #[test]
    fn a_receipt_has_its_version_and_one_that_cannot_be_read_is_an_error() {
        let info = "package-id: org.a.pkg\nversion: 3006.10\nvolume: /\nlocation: \ninstall-time: 1798000000";
        let packages =
            |code| facts(&[("receipts", "com.apple.x\norg.a.pkg", 0), ("receipt:org.a.pkg", info, code)]).packages;
        assert_eq!(packages(0).unwrap()[1].version, "3006.10");
        assert!(packages(1).is_err());
    }

    #[test]
    fn the_log_tells_success_from_failure_from_an_install_without_an_end() {
        let log = |daemon: &str, events: &[&str]| {
            parse_install_log(
                &events
                    .iter()
                    .map(|event| format!("2026-12-26 10:00:00+00 mac {daemon}[42]: PackageKit: {event}\n"))
                    .collect::<String>(),
            )
        };
        let (begin, end) = ("----- Begin install -----", "----- End install -----");
        assert_eq!(log("installd", &[begin, end]), Transaction::Exited { code: 0, errors: vec![] });
        assert_eq!(log("installd", &[begin]), Transaction::Unfinished);
        assert_eq!(log("system_installd", &[begin, end]), Transaction::NeverBegan);
        assert!(matches!(
            log("installd", &[begin, "Install Failed: Error Domain=PKInstallErrorDomain Code=112"]),
            Transaction::Exited { code: 1, .. }
        ));
    }

    #[test]
    fn the_survey_does_not_show_its_own_frame_to_ps() {
        let survey = crate::platform::Survey::new(Manager::Pkg, &Subject::default(), Scope::Service);
        let crate::command::Program::Sh(script) = &survey.command.program else { panic!() };
        assert!(!script.contains(&survey.frame));
        let printed = std::process::Command::new("sh").args(["-c", script]).output().unwrap().stdout;
        assert!(String::from_utf8_lossy(&printed).contains(&format!("{} processes\n", survey.frame)));
    }

    #[test]
    fn a_record_is_not_waited_for_once_its_recorder_has_been_killed() {
        let transaction = |code| facts(&[("installer", "running", 0), ("recorder", "", code)]).transaction.unwrap();
        assert_eq!([0, 1].map(transaction), [Transaction::Unfinished, Transaction::NeverBegan]);
    }

    #[test]
    fn a_whole_answer_of_launchctl_and_ps_is_read() {
        let print = "system/org.a = {\n\tactive count = 1\n\tpath = /Library/LaunchDaemons/org.a.plist\n\ttype = LaunchDaemon\n\
\tstate = running\n\n\tprogram = /opt/a/agent\n\targuments = {\n\t\t/opt/a/agent\n\t}\n\n\truns = 3\n\tpid = 731\n\
\tlast exit code = (never exited)\n}";
        let ps = "    1     0 Tue Dec  1 08:00:02 2026     /sbin/launchd\n  731     1 Sat Dec 26 10:00:00 2026     /opt/a/agent -d";
        let seen = facts(&[("service", print, 0), ("disabled", "disabled services = {\n}", 0), ("processes", ps, 0)]);
        let own: Vec<_> = seen.processes.unwrap().into_iter().filter(|it| it.in_service).map(|it| it.command).collect();
        assert_eq!(own, ["/opt/a/agent -d"]);
    }
}
