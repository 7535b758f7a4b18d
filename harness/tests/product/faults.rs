use crate::project::{Project, RPM_PLATFORM};

/// Runs 3.0 to 3.16, whose package scripts are slow enough for a fault to land in each phase.
fn upgrade_after(steps: &str, code: i32) -> Project {
    let phase = if steps.contains("matrix.phase") { ", phase: [unpack, configure]" } else { "" };
    let project = Project::tiny(&format!("matrix: {{platform: debian-12, path: 3.0 -> 3.16{phase}}}\nsetup:\n{steps}"));
    project.sh("harness run t", code);
    project
}

#[test]
fn a_kill_lands_in_the_phase_that_it_is_timed_to() {
    let project = upgrade_after("- fault: {kill: package-manager, at: '${{ matrix.phase }}'}", 1);
    project
        .cell("unpack")
        .fails("package-db", "is half-installed")
        .fails("package-db", "dpkg was interrupted")
        .fails("exit-code", "exit 137");
    project.cell("configure").fails("package-db", "tiny-agent 3.16-1 is half-configured");
}

#[test]
fn a_held_lock_fails_the_installer_and_leaves_the_database_sound() {
    let cell = upgrade_after("- fault: {hold: package-lock}", 1).cell("t");
    cell.fails("job-returned", "Could not get lock").fails("installed-version", "is at 3.0-1");
    assert!(cell.with_status("passed").contains(&"package-db"));
}

#[test]
fn a_lock_that_is_released_during_the_hop_is_not_taken_for_a_service_that_the_upgrade_stopped() {
    let via = "{name: late, run: [sh, -c, 'bash /var/lib/harness/bin/fault.sh release_lock; ${{ upgrade.command }}']}";
    let steps = format!("steps: [{{fault: {{hold: package-lock}}}}, {{upgrade: {{via: {via}}}}}]");
    let project = Project::tiny(&format!("matrix: {{platform: debian-12, path: 3.0 -> 3.1}}\n{steps}"));
    project.sh("harness run t", 0);
    assert!(project.cell("t").with_status("passed").contains(&"other-services"));
}

#[test]
fn a_full_disk_fails_the_unpacking() {
    upgrade_after("- fault: {fill: /usr/share/tiny}", 1).cell("t").fails("job-returned", "No space left on device");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn a_link_that_is_cut_during_the_upgrade_leaves_the_agent_silent_and_the_packages_whole() {
    let cell = upgrade_after("- fault: {cut: link, at: configure}\ntimeouts: {upgrade: 40s}", 1).cell("t");
    assert_eq!(cell.fails("job-returned", "no return").with_status("failed"), ["job-returned", "agent-answers"]);
}

#[test]
fn an_agent_that_is_stopped_beforehand_is_not_upgraded_and_not_helped_up() {
    let cell = upgrade_after("- fault: {stop: tiny-agent}", 1).cell("t");
    assert_eq!(cell.fails("step:upgrade to 3.16", "no answer").checks().len(), 1);
}

#[test]
fn faults_that_are_lifted_leave_an_upgrade_that_passes() {
    let steps = "
- fault: {hold: package-lock}
- fault: {restore: package-lock}
- fault: {fill: /usr/lib/tiny, for: 1s}
- wait: head -c 99999 /dev/zero >/usr/lib/tiny/room
- fault: {cut: link}
- {run: getent hosts controller, expect: {exit: 2}}
- fault: {restore: link}
- run: getent hosts controller";
    upgrade_after(steps, 0);
}

#[test]
fn a_timed_fault_whose_phase_never_comes_is_an_error() {
    let project = upgrade_after("- fault: {hold: package-lock}\n- fault: {kill: package-manager, at: unpack}", 3);
    assert!(project.cell("t").text("reason").contains("never reached its phase"));
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn dnf_meets_the_same_faults() {
    let project = Project::empty();
    project.write_tiny(&format!("{RPM_PLATFORM}\nmatrix: {{platform: rpm, path: 3.0 -> 3.16, phase: [unpack, configure]}}\nsetup: {{fault: {{kill: package-manager, at: '${{{{ matrix.phase }}}}'}}}}"));
    project.sh("harness run t", 1);
    project.cell("unpack").fails("package-db", "last transaction is unfinished");
    project.cell("configure").fails("package-db", "doubled with").fails("installed-version", " and ");

    for (fault, says) in [("hold: package-lock", "timed out"), ("fill: /usr/share/tiny", "space")] {
        let deadline = if says == "timed out" { "20s" } else { "2m" };
        let steps = format!("steps: [{{fault: {{{fault}}}}}, {{upgrade: next, timeout: {deadline}}}]");
        let project = Project::tiny(&format!("{RPM_PLATFORM}\nmatrix: {{platform: rpm, path: 3.0 -> 3.1}}\n{steps}"));
        project.sh("harness run t", 1);
        project.cell("t").fails("exit-code", says).fails("installed-version", "is at 3.0-1");
    }
}
