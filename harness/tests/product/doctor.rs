use crate::project::Project;

#[test]
fn a_sound_platform_passes_and_a_broken_one_has_each_broken_assumption_named() {
    let project = Project::tiny(
        "platforms: {broken: {base: debian-12, prepare: break.sh}}\nmatrix: {platform: broken, path: 3.0}",
    );
    project.write(
        "scenarios/break.sh",
        "printf '#!/bin/sh\\nexit 101' | install /dev/stdin /usr/sbin/policy-rc.d\nrm /usr/bin/pkill",
    );
    project.sh("harness doctor --platform debian-12", 0).says("ok      stale-processes");
    project
        .sh("harness doctor --platform broken --scenario t", 3)
        .says("PROBLEM nothing forbids a package to restart its service")
        .says("pkill is missing")
        .says("ok      the journal keeps what is logged");
    project.sh("harness doctor --platform macos-15", 3).says("--host macos-15=");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn debian_13_and_the_stand_in_for_rpms_pass() {
    for platform in ["debian-13", "debian-12-rpm"] {
        Project::empty().sh(&format!("harness doctor --platform {platform}"), 0).says("ok      installed-version");
    }
}

#[test]
#[ignore = "slow: `scripts/test-slow windows` runs it"]
fn the_stand_in_for_windows_passes() {
    Project::empty().sh("harness doctor --platform wine", 0).says("ok      installed-version");
}
