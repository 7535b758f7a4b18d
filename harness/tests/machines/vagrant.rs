use crate::project::{Project, wait_until};

/// With a Vagrant home of its own, in which libvirt emulates, and with no catalogue to ask.
fn on_vagrant(name_of_box: &str, body: &str) -> Project {
    let project = Project::tiny(&format!(
        "backend: vagrant
platforms: {{boxed: {{base: debian-12, box: {name_of_box}}}}}
matrix: {{platform: boxed, path: 3.0 -> 3.1}}
timeouts: {{upgrade: 12m, answer: 2m}}\n{body}"
    ));
    project.write(
        "home/Vagrantfile",
        r#"Vagrant.configure("2") do |config|
  config.vm.boot_timeout = 900
  config.vm.provider("libvirt") { |it| it.driver, it.cpu_mode, it.cpu_model = "qemu", "custom", "qemu64" }
end"#,
    );
    let home = project.path("home").display().to_string();
    let env = [
        ("VAGRANT_HOME", home.as_str()),
        ("VAGRANT_SERVER_URL", "http://127.0.0.1:9"),
        ("VAGRANT_CHECKPOINT_DISABLE", "1"),
        ("VAGRANT_DEFAULT_PROVIDER", "libvirt"),
    ];
    let project = env.iter().fold(project, |project, (name, value)| project.env(name, value));
    project.sh(&format!("vagrant box add --name harness-test '{}'", crate::image("libvirt.box")), 0);
    project
}

/// The last run's domains, networks and disks.
fn in_libvirt(project: &Project) -> Vec<String> {
    let all = project.sh("virsh -c qemu:///system 'list --all; net-list --all; vol-list default' || true", 0).stdout;
    let run = project.results()["run"].as_str().unwrap().to_owned();
    all.lines().filter(|line| line.contains(&run)).map(Into::into).collect()
}

#[test]
fn the_fixture_agent_is_upgraded_survives_a_power_cut_and_goes_back_to_a_snapshot() {
    let project = on_vagrant("harness-test", "verify: {fault: power-off}");
    project.sh("harness run t --keep always", 0);
    assert!(project.cell("t").with_status("passed").contains(&"job-returned"));
    project.sh("harness snapshot save one && harness exec -- touch /root/after && harness snapshot restore one", 0);
    project.sh("harness exec -- test ! -e /root/after", 0);
    assert!(!in_libvirt(&project).is_empty());
    project.sh("harness destroy", 0);
    assert_eq!([project.leftovers(), in_libvirt(&project)].concat(), [""; 0]);
}

#[test]
fn nothing_outlives_ctrl_c_or_the_clean_after_a_kill_in_the_middle_of_vagrant_up() {
    let project = on_vagrant("harness-test", "");
    let booting = || {
        let child = project.run_until(": boot");
        wait_until("the machine runs", || in_libvirt(&project).iter().any(|line| line.contains("running")));
        child
    };
    project.interrupt(booting());
    assert_eq!([project.leftovers(), in_libvirt(&project)].concat(), [""; 0]);

    let mut child = booting();
    child.kill().unwrap();
    child.wait().unwrap();
    project.sh("harness clean", 0);
    assert_eq!([project.leftovers(), in_libvirt(&project)].concat(), [""; 0]);
}

#[test]
fn a_failure_shows_vagrants_own_words_and_leaves_nothing() {
    let project = on_vagrant("nobody/nothing", "");
    project.sh("harness run t", 3).says("'nobody/nothing' could not be found");
    project.write("home/Vagrantfile", r#"Vagrant.configure("2") { |config| config.vm.nonsense = 1 }"#);
    project.sh("harness run t", 3).says("nonsense");
    assert_eq!([project.leftovers(), in_libvirt(&project)].concat(), [""; 0]);
}

#[test]
fn vagrant_accepts_the_export_and_finds_every_node_in_it() {
    let project =
        on_vagrant("harness-test", "network: open\nnodes: {web: {count: 2, memory: 512M}, db: {ports: '15432:5432'}}");
    project.sh("harness export vagrantfile t -o Vagrantfile && vagrant validate", 0);
    project.sh("vagrant status", 0).says("controller ").says("web-1 ").says("web-2 ").says("db ");
    project.sh("harness export vagrantfile t -o Vagrantfile", 2).says("exists");
}
