//! The stand-in `wine`, and the way to a vendor's installers.

use std::net::TcpListener;

use crate::project::{Project, repository};

fn with_widget(body: &str) -> Project {
    Project::tiny(&format!(
        "sources: {{widget: {{recipe: '{}'}}}}\n{body}",
        repository().join("fixtures/widget").display()
    ))
}

#[test]
#[ignore = "slow: `scripts/test-slow windows` runs it"]
fn the_fixture_upgrades_itself_on_wine_and_nothing_reboots_until_a_step_says_so() {
    let project = Project::tiny(
        "controller: 3.1
matrix: {platform: wine, from: 3.0, to: [3.1, 3.2, 3.5]}
verify: {expect: {service: tiny-agent, file: {path: 'C:\\ProgramData\\tiny\\agent.log', content: {contains: release 3.0 starts}}}}",
    );
    project
        .sh("harness run t", 1)
        .says("wine only stands in for Windows")
        .says("due on agent: an installer ended with exit 3010");
    let healthy = project.cell("..3.1/");
    assert_eq!(
        (healthy.with_status("not-applicable"), healthy.with_status("passed").len()),
        (vec!["package-files", "stale-processes", "files-kept", "privileges", "listening", "resources", "tree"], 13)
    );
    assert!(
        project
            .read(&format!("harness-results/{}/agent.installer.log", healthy.text("logs")))
            .contains("InstallFinalize")
    );
    assert_eq!(project.cell("..3.2/").text("outcome"), "passed");
    project.cell("..3.5/").fails("package-db", "tiny-agent 3.0 is doubled with 3.5");

    let steps = "steps:\n- reboot: if-required\n- {upgrade: next, expect: {reboot_due: true}}\n- {reboot: if-required, expect: {reboot_due: false}}";
    let project = Project::tiny(&format!("controller: 3.1\nmatrix: {{platform: wine, path: 3.0 -> 3.2}}\n{steps}"));
    project.sh("harness run t && grep -q 'no reboot is due' harness-results/results.json && grep -q 'it booted again' harness-results/results.json", 0);
    assert!(project.cell("t").0["reboot_due"].is_null());
}

#[test]
#[ignore = "slow: `scripts/test-slow windows` runs it"]
fn a_busy_installer_is_tried_again_and_codes_are_the_packages_own() {
    let project = with_widget(
        r#"controller: none
matrix: {platform: wine, path: 3.0}
steps:
  - {name: own, install: {package: widget, version: 1.2@widget, args: [3020], reboot_codes: [3020]}, expect: {reboot_due: false}}
  - install: {package: widget, version: 1.2@widget, args: [3010], reboot_codes: []}
  - install: {package: widget, version: 1.2@widget, args: [0xC0000005]}
  - run: reg add "HKLM\SOFTWARE\Microsoft\Updates" /v UpdateExeVolatile /t REG_DWORD /d 1 /f
    expect: {reboot_due: true}
"#,
    );
    project.sh("harness run t", 1).says("the registry has UpdateExeVolatile");
    let cell = project.cell("t");
    cell.fails("step:own", "exit 3020")
        .fails("exit-code", "exit 3010 (ERROR_SUCCESS_REBOOT_REQUIRED)")
        .fails("exit-code", "exit 3221225477 (0xC0000005)");
    assert_eq!(cell.with_status("failed").len(), 3);
    assert!(project.read(&format!("harness-results/{}/commands.log", cell.text("logs"))).contains("exit 1618"));
}

/// OpenSSH for Linux, in front of Wine's cmd. It shows that the harness's side of ssh and sftp works. Wine lists no
/// processes, which two checks need.
#[test]
#[ignore = "slow: `scripts/test-slow windows` runs it"]
fn a_host_for_windows_is_driven_through_ssh_and_sftp() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let lender = Project::tiny(&format!(
        r#"controller: none
network: open
platforms: {{lent: {{base: wine, packages: deb, prepare: "{}"}}}}
matrix: {{platform: lent, path: 3.0}}
nodes: {{lent: {{ports: "{port}:22"}}}}
steps: {{copy: {{from: ../key.pub, to: /root/.ssh/authorized_keys}}}}"#,
        repository().join("fixtures/machines/wine-sshd.sh").display()
    ));
    lender.sh("ssh-keygen -qN '' -t ed25519 -f key && harness up t", 0);
    let host_key = lender.sh("harness exec -- cat /etc/ssh/ssh_host_ed25519_key.pub", 0).stdout;
    let project = Project::tiny(&format!(
        "platforms: {{behind-ssh: {{packages: msi, stands_in_for: Windows}}}}
hosts: {{behind-ssh: {{address: 'root@127.0.0.1:{port}', identity: '{}', host_key: {}}}}}
checks: {{stale-processes: false, listening: false}}
matrix: {{platform: behind-ssh, path: 3.0 -> 3.1}}",
        lender.path("key").display(),
        host_key.trim()
    ));
    project.sh("harness run t", 0);
    assert_eq!(project.cell("t").with_status("passed").len(), 12);
    project.sh("harness run t", 3).says("it already has the package tiny-agent 3.1");
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn a_vendors_installer_is_listed_and_verified_without_an_engine() {
    let project = Project::without_engine();
    let file = "site/saltproject-generic/windows/3006.10/Salt-Minion-3006.10-Py3-AMD64.msi";
    [file, "site/saltproject-generic/windows/3006.9/x"].iter().for_each(|file| project.write(file, "bytes"));
    project.write(&format!("{file}.sha256"), "0123");
    project.write("t.yaml", "agent: salt\ncontroller: none\nmatrix: {platform: windows-2022, path: 3006.x}\nhosts: {windows-2022: '127.0.0.1:1'}");
    let server = crate::sources::serve(&project);
    let project = project
        .env("HARNESS_OFFICIAL_URL", &format!("http://{}/site", server.address))
        .env("HARNESS_CACHE_DIR", "cache");
    project.sh("harness run t.yaml", 3).says("3006.10-Py3-AMD64.msi does not have its published checksum");
    project.sh(&format!("sha256sum {file} >{file}.sha256 && harness run t.yaml"), 3).says("Connection refused");
    assert_eq!(project.cell("t").0["inputs"]["versions"]["minion"][0], "3006.10");
}

#[test]
fn other_software_is_installed_from_a_file_and_a_due_reboot_can_be_asserted_on_linux_too() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: 3.0}
steps:
  - {install: {package: widget, file: widget.deb, via: job}, expect: {reboot_due: true, package: widget}}
  - {install: {package: broken, file: broken.deb}}",
    );
    for (name, postinst) in [("widget", "touch /run/reboot-required"), ("broken", "false")] {
        project.write(
            &format!("{name}/DEBIAN/control"),
            format!("Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: t\nDescription: t\n"),
        );
        project.write(&format!("{name}/DEBIAN/postinst"), format!("#!/bin/sh\n{postinst}\n"));
        project.sh(&format!("chmod -R 755 {name} && SOURCE_DATE_EPOCH=1 dpkg-deb --root-owner-group --build {name} scenarios/{name}.deb"), 0);
    }
    project.sh("harness run t", 1).says("due on agent: /run/reboot-required exists");
    let cell = project.cell("t");
    assert_eq!(cell.with_status("passed"), ["exit-code", "package-db", "step:install widget"]);
    cell.fails("exit-code", "exit 100").fails("package-db", "broken 1 is half-configured");
}
