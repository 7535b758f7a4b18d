use crate::project::{Project, wait_until};

fn on_qemu(body: &str) -> Project {
    Project::tiny(&format!("backend: qemu\n{body}"))
}

#[test]
fn a_sealed_guest_is_upgraded_through_a_container_and_an_agent_that_does_not_come_back_is_caught() {
    let project = on_qemu(
        "matrix: {platform: debian-12, path: 3.0 -> 3.1}
timeouts: {answer: 8s}
steps:
  - {run: 'cut -f2 /proc/net/route | grep -x 00000000', expect: {exit: 1}}
  - upgrade: next
  - {reboot: if-required, name: not due}
  - run: touch /run/reboot-required
  - {reboot: if-required, name: due}
  - run: test ! -e /run/reboot-required && systemctl disable tiny-agent
  - {reboot: always, name: last}",
    );
    project.sh("harness run t", 1);
    let cell = project.cell("t");
    let status = |step: &str| {
        let check = cell.checks().iter().find(|check| check["step"] == step && check["id"] == "agent-answers");
        check.map(|check| check["status"].as_str().unwrap())
    };
    let steps = ["upgrade to 3.1", "not due", "due", "last"];
    assert_eq!(steps.map(status), [Some("passed"), None, Some("passed"), Some("failed")], "{:#}", cell.0);
    assert!(cell.checks().iter().all(|check| check["status"] != "failed" || check["step"] == "last"), "{:#}", cell.0);
    assert!(
        project.read(&format!("harness-results/{}/agent.console.log", cell.text("logs"))).contains("Restarting system")
    );
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn a_power_cut_during_unpack_is_caught_after_the_next_boot() {
    let project = on_qemu(
        "matrix: {platform: debian-12, path: 3.0 -> 3.16}\ntimeouts: {answer: 8s}\nsetup: {fault: {cut: power, at: unpack}}",
    );
    project.sh("harness run t", 1);
    project.cell("t").fails("package-db", "dpkg was interrupted").fails("job-returned", "lost its power");
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn a_power_cut_loses_what_was_not_written_and_a_machine_that_stays_down_fails_its_reboot() {
    let project = on_qemu(
        "matrix: {platform: debian-12, path: 3.0}
steps:
  - run: echo kept >/root/a && sync && echo lost >/root/b
  - fault: power-off
  - run: grep kept /root/a && ! grep lost /root/b
  - run: systemctl mask ssh.service
  - {reboot: always, name: last, timeout: 10s}",
    );
    project.sh("harness run t", 1);
    assert_eq!(project.cell("t").fails("step:last", "timed out").with_status("failed"), ["step:last"]);
}

#[test]
fn guests_share_a_network_whose_cable_can_be_pulled_and_go_back_to_a_snapshot() {
    let project = on_qemu(
        "matrix: {platform: debian-12, path: 3.0}
controller: {backend: qemu}
steps:
  - fault: {cut: link}
  - run: \"! timeout 5 bash -c ': </dev/tcp/controller/7070'\"
  - fault: {restore: link}
  - wait: \"bash -c ': </dev/tcp/controller/7070'\"",
    );
    project.sh("harness up t && harness exec -- touch /run/before && harness snapshot save 1", 0);
    project.sh("harness exec -- mv /run/before /root/after && harness snapshot restore 1", 0);
    project.sh("harness snapshot restore missing", 3).says("missing");
    project.sh("harness exec -- test -e /run/before -a ! -e /root/after", 0);
    project.sh("harness destroy", 0);
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn a_cloud_image_boots_and_is_left_unchanged() {
    let image = crate::image("cloud.qcow2");
    let project = on_qemu(&format!(
        "platforms: {{cloud: {{base: debian-12, cloud_image: '{image}'}}}}
matrix: {{platform: cloud, path: 3.0}}
steps: {{run: test -d /var/lib/cloud/instance}}"
    ));
    let modified = || std::fs::metadata(&image).unwrap().modified().unwrap();
    let before = modified();
    project.sh("harness run t", 0);
    assert_eq!(modified(), before);
}

#[test]
fn nothing_outlives_ctrl_c_or_the_clean_after_a_kill() {
    let project = on_qemu("matrix: {platform: debian-12, path: 3.0}\nnodes: {web: {count: 2}}");
    let processes = || project.leftovers().iter().filter(|line| line.starts_with("/proc")).count();
    let booting = || {
        let child = project.run_until(": boot");
        wait_until("both guests and their hub run", || processes() >= 4);
        child
    };
    project.interrupt(booting());
    assert_eq!(project.leftovers(), [""; 0]);

    let mut child = booting();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(processes() >= 3);
    project.sh("harness clean", 0).says("group(s) of nodes");
    wait_until("the last ssh gives up", || processes() == 0);
    assert_eq!(project.leftovers(), [""; 0]);
}
