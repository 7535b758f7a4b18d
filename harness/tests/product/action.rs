//! `scripts/action`, with releases on loopback. Programs that only print their arguments stand for the harness and cargo.

use crate::project::{Project, repository};
use crate::sources::serve;

#[test]
fn a_release_is_used_only_with_its_checksum_and_a_build_only_where_there_is_no_release() {
    let project = Project::without_engine();
    let (folder, archive) = (
        "us/harness/releases/download/v1.2",
        format!("harness-1.2-{}-unknown-linux-musl.tar.gz", std::env::consts::ARCH),
    );
    project.write("harness", "#!/bin/sh\necho \"released $*\"; exit 1");
    project.write("bin/cargo", "#!/bin/sh\necho \"cargo $*\"; exit 9");
    project.sh(&format!("chmod +x harness bin/cargo && mkdir -p {folder} && tar -czf {folder}/{archive} harness"), 0);
    let server = serve(&project);
    let project =
        project.env("GITHUB_SERVER_URL", &format!("http://{}", server.address)).env("RELEASES_FROM", "us/harness");
    let action = |release: &str, code| {
        let variables = "PATH=$PWD/bin:$PATH RUNNER_TEMP=$PWD GITHUB_OUTPUT=outputs SCENARIO=t ARGUMENTS='-o out'";
        project.sh(&format!("{variables} RELEASE={release} {:?}", repository().join("scripts/action")), code)
    };
    action("v1.2", 3).says("does not have its published checksum");
    project.sh(&format!("cd {folder} && sha256sum {archive} >{archive}.sha256"), 0);
    action("v1.2", 1).says("released run t --github -o out");
    assert!(project.read("outputs").starts_with("exit-code=1\nresults=out\n"));
    project.sh(&format!("echo >>{folder}/{archive}"), 0);
    action("v1.2", 3).says("does not have its published checksum");
    for release in ["v1.3", "main"] {
        action(release, 9).says("cargo build --locked --release");
    }
}
