//! When the testbed breaks, the run says so: it does not pass, blame the agent or hang.

use crate::project::Project;

const WAITING: &str = "controller: none\nmatrix: {platform: debian-12, path: 3.0}\nsteps: {run: sleep 280}";

#[test]
fn the_loss_of_the_engine_is_an_error_and_a_later_clean_removes_what_was_left() {
    let project = Project::tiny(WAITING);
    let engine = std::env::var("DOCKER_HOST")
        .unwrap_or("unix:///var/run/docker.sock".into())
        .replace("unix://", "UNIX:")
        .replace("tcp://", "TCP:");
    // A socket in the project's private folder, since whoever reaches the engine is root. Its children end with it.
    let start = || {
        let socat = format!("socat -t 300 UNIX-LISTEN:proxy.sock,fork,unlink-early {engine} & read _; kill 0");
        let mut command = project.program("setsid");
        let proxy = command.args(["sh", "-c", &socat]).stdin(std::process::Stdio::piped()).spawn().unwrap();
        crate::project::wait_until("the proxy listens", || project.path("proxy.sock").exists());
        proxy
    };
    let stop = |mut proxy: std::process::Child| {
        proxy.wait().unwrap();
        std::fs::remove_file(project.path("proxy.sock")).ok();
    };
    let through_proxy = format!("DOCKER_HOST='unix://{}'", project.path("proxy.sock").display());
    let proxy = start();
    let mut run = project.start_until(&format!("{through_proxy} exec harness run t"), "run sleep");
    stop(proxy);
    assert_eq!(run.wait().unwrap().code(), Some(3));
    assert!(project.read("log").contains("then run `harness clean`"), "{}", project.read("log"));
    assert_eq!((project.outcomes(), project.cell("t").with_status("failed")), (vec!["error".into()], vec![]));
    let proxy = start();
    project.sh(&format!("{through_proxy} harness clean"), 0).says("1 group");
    stop(proxy);
    assert_eq!(project.resources(), [""; 0]);
}

#[test]
fn a_node_that_cannot_reach_its_controller_is_an_error_and_an_agent_that_does_not_try_has_failed() {
    let project = Project::tiny(
        "controller: 3.8
matrix: {platform: debian-12, path: 3.8, hosts: [files dns, files]}
timeouts: {answer: 4s}
steps:
  - run: \"sed -i 's/^hosts:.*/hosts: ${{ matrix.hosts }}/' /etc/nsswitch.conf\"
  - install: 3.8
  - remote: version",
    );
    project.sh("harness run t", 1).says("cannot reach its controller at controller:7070");
    assert_eq!(project.outcomes(), ["failed", "error"]);
}

#[test]
fn an_output_folder_that_cannot_be_written_or_a_missing_tool_or_file_is_named() {
    let project = Project::tiny(WAITING);
    project.sh("touch file && harness run t --output file/below", 3).says("choose another --output");
    project.sh("mkdir out && touch out/logs && harness run t --output out", 3).says("cannot write logs to out/logs");
    project
        .sh("PATH=$(dirname $(command -v harness)) harness run t --backend qemu --require t", 3)
        .says("install QEMU");
    project.sh("cp -rL scenarios/tiny/recipe new && ln -s nowhere new/link", 0);
    project.sh("harness run t --packages '{recipe: new}'", 3).says("new/link");
}

#[test]
#[ignore = "slow: `scripts/test-slow crashes` runs it"]
fn after_a_kill_in_any_phase_nothing_is_left_and_finished_cells_are_still_reported() {
    for phase in [
        "job: boot",
        "install 3.0",
        "job: restart",
        "job: enrol",
        "upgrade to 3.1",
        "waiting for the installer",
        "running the checks",
        "remove the nodes",
        "1/2 ",
    ] {
        let project = Project::tiny("matrix: {platform: debian-12, path: [3.0 -> 3.1, 3.0 -> 3.16]}");
        let mut run = project.start_until("exec harness run t --no-snapshots --jobs 1", phase);
        if phase == "1/2 " {
            crate::project::wait_until("its result is written", || project.outcomes()[0] == "passed");
        }
        run.kill().unwrap();
        run.wait().unwrap();
        project.sh("harness clean", 0);
        assert_eq!((project.resources(), &project.outcomes()[1]), (vec![], &"cancelled".into()), "{phase}");
    }
}

#[test]
#[ignore = "slow: `scripts/test-slow crashes` runs it"]
fn a_killed_build_leaves_no_entry_and_two_runs_then_share_one_new_build() {
    let project = Project::tiny("controller: none\nmatrix: {platform: debian-12, path: 3.0}");
    project.sh("cp -rL scenarios/tiny/recipe slow && printf '# %s\\nsleep 6\\n' \"$PWD\" >>slow/build.sh", 0);
    let command = "harness run t --packages '{recipe: slow}'";
    let mut run = project.start_until(&format!("exec {command}"), "build deb packages");
    project.sh("sleep 4", 0);
    run.kill().unwrap();
    run.wait().unwrap();
    let both = project.sh(&format!("{command} -o other & {command} && wait $!"), 0).text;
    assert_eq!((both.matches("build deb packages").count(), both.matches("1 passed in").count()), (1, 2));
    assert!(both.contains("wait until the cache's entry"), "{both}");
}

#[test]
#[ignore = "slow: `scripts/test-slow crashes` runs it"]
fn a_node_that_prints_gigabytes_does_not_grow_the_harness() {
    let project = Project::tiny(
        "controller: none\nmatrix: {platform: debian-12, path: 3.0}\nsteps: {run: yes | head -c 2G, timeout: 20m, expect: {stdout: {absent: x}}}",
    );
    project.sh("/usr/bin/time --format %M --output memory harness run t", 3).says("past the limit of 8 MiB");
    assert!(project.read("memory").lines().last().unwrap().parse::<u32>().unwrap() < 100_000);
}

#[test]
#[ignore = "slow: `scripts/test-slow crashes` runs it"]
fn a_full_disk_under_the_output_the_state_or_the_cache_is_named_and_leaves_nothing() {
    let project = Project::tiny("controller: none\nmatrix: {platform: debian-12, path: 3.0}\nsteps: {run: seq 300000}");
    // Only this one command sees the small disk.
    let with = |folder: &str, size: &str, line: &str| {
        let mount = format!("mkdir -p {folder} && mount -t tmpfs -o size={size} tmpfs {folder}");
        let line = format!("unshare --map-root-user --mount sh -c '{mount} && {line}'");
        project.sh(&line, 3).says("No space left on device").text.clone()
    };
    let said = with("harness-results/logs", "1M", "harness run t");
    assert!(said.contains("choose another --output"), "{said}");
    assert_eq!((project.outcomes(), project.resources()), (vec!["error".into()], vec![]));
    let said = with("small", "4K", "echo >small/ballast && HARNESS_STATE_DIR=small harness run t");
    assert!(said.contains("HARNESS_STATE_DIR"), "{said}");

    project.sh("cp -rL scenarios/tiny/recipe new && echo \"# $PWD\" >>new/build.sh", 0);
    let (build, partial) = (
        "harness run t --packages \"{recipe: new}\"",
        "${HARNESS_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/harness}/partial",
    );
    let said = with(partial, "4K", build);
    assert!(said.contains("HARNESS_CACHE_DIR"), "{said}");
    assert_eq!((project.outcomes(), project.resources()), (vec!["error".into()], vec![]));
    project.sh(build, 0).says("build deb packages");
}
