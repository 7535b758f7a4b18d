//! Scripts may use only what the oldest system of their kind has. Most such systems cannot be run here.

use regex::Regex;

use crate::project::repository;

const AFTER_BASH_4_4: &str =
    r"EPOCHREALTIME|EPOCHSECONDS|SRANDOM|BASH_ARGV0|BASH_MONOSECONDS|wait -\w*[pf]|@[UuLKk]\}|\$\{[ |]";
const AFTER_BASH_3_2: &str =
    r"mapfile|readarray|coproc|(declare|local) -\w*[Agn]|\$\{\w+(,,|\^\^|@\w)|&>>|\|&|;;?&|\[-\d+\]|\[\[ -v ";
const ONLY_GNU: &str = r"stat -\w*c|readlink -f|sed -\w*[ir]\b|-printf|grep -\w*P|\b(tac|timeout|sha256sum) |\b(cp|rm|mv|mkdir|ln|xargs|sort|head|tail|cut) (-\w+ )*--\w";
/// Git for Windows has programs of these names, and puts them first on the path.
const HIDDEN_BY_GIT: &str = r"(^|[|&(] *)(find|sort|timeout|whoami|more|tar|expand|link)\b";
const AFTER_POWERSHELL_5_1: &str =
    r"\?\?|\?\.|-Parallel|-AsHashtable|-AsByteStream|utf8NoBOM|\$Is(Windows|Linux)|\bpwsh\b";
/// Each long option that is used with one of systemd's programs, once it has been found in the manuals of release 239.
const IN_SYSTEMD_239: &str = "--after-cursor --boot --collect --cursor --full --lines --no-block --no-hostname \
    --no-legend --no-pager --now --on-active --output --priority --property --quiet --setenv --show-cursor --signal --sync \
    --timer-property --type --unit --value --version --wait";

/// Each line of the files at or below these paths that is no comment, with its place.
fn lines(paths: &[&str], endings: &[&str]) -> Vec<(String, String)> {
    let files = paths.iter().flat_map(|path| walkdir::WalkDir::new(repository().join(path))).map(Result::unwrap);
    let mut lines = Vec::new();
    for file in files.filter(|file| {
        file.file_type().is_file() && endings.iter().any(|end| file.path().to_str().unwrap().ends_with(end))
    }) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text
            .lines()
            .map(str::trim)
            .enumerate()
            .filter(|(_, line)| !["#", "//", "rem "].iter().any(|start| line.starts_with(start)));
        lines.extend(code.map(|(at, line)| (format!("{}:{}", file.path().display(), at + 1), line.into())));
    }
    assert!(!lines.is_empty());
    lines
}

#[track_caller]
fn forbid(pattern: &str, example: &str, lines: &[(String, String)]) {
    let pattern = Regex::new(pattern).unwrap();
    assert!(pattern.is_match(example));
    let found: Vec<_> = lines.iter().filter(|(_, line)| pattern.is_match(line)).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn linux_scripts_need_nothing_newer_than_bash_4_4_and_systemd_239() {
    let lines = lines(&["harness/guest", "harness/agents", "harness/src/platform/linux.rs"], &[".sh", ".yaml", ".rs"]);
    forbid(AFTER_BASH_4_4, "now=$EPOCHREALTIME", &lines);
    forbid(r"systemctl [^|;]*-P\b", "systemctl show -P MainPID", &lines);
    let (call, option) =
        (Regex::new(r"\b(systemctl|journalctl|systemd-run)\b[^|;&]*").unwrap(), Regex::new(r"--[a-z][a-z-]+").unwrap());
    // A disk is built only of Debian and Ubuntu.
    for (place, line) in lines.iter().filter(|(place, _)| !place.contains("guest/disk")) {
        for used in call.find_iter(line).flat_map(|call| option.find_iter(call.as_str())) {
            assert!(IN_SYSTEMD_239.split(' ').any(|known| known == used.as_str()), "{place}: {}", used.as_str());
        }
    }
}

#[test]
fn scripts_for_macos_need_only_bash_3_2_and_its_own_tools() {
    let paths = [
        "harness/guest/macos",
        "harness/guest/borrowed.sh",
        "harness/guest/doctor/macos.yaml",
        "scripts/nightly",
        "scripts/action",
        "scripts/release",
    ];
    let lines = lines(&paths, &[""]);
    forbid(AFTER_BASH_3_2, "mapfile -t names", &lines);
    forbid(ONLY_GNU, "stat -c %s file", &lines);
}

#[test]
fn scripts_for_windows_work_with_gits_tools_on_the_path_and_with_powershell_5_1() {
    forbid(HIDDEN_BY_GIT, r#"sc query a | find "RUNNING""#, &lines(&["harness/guest/windows"], &[".cmd"]));
    let mut sources = lines(&["harness/src/platform", "harness/src/transport/windows.rs"], &[".rs"]);
    let is_powershell = Regex::new(r"\b(Get|Where|ForEach|Set)-[A-Z]|\$_|\[Console\]").unwrap();
    sources.retain(|(_, line)| is_powershell.is_match(line));
    assert!(!sources.is_empty());
    forbid(AFTER_POWERSHELL_5_1, "$a ?? 1", &sources);
}
