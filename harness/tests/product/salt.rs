use crate::project::Project;

#[test]
fn a_real_minion_upgrades_itself_through_its_master_and_passes_every_check() {
    let project = Project::empty();
    project.sh(
        "harness run upgrade-matrix --set platform=debian-12 --set 'path=3006.28 -> 3006.29' --set via=detached",
        0,
    );
    let cell = project.cell("upgrade-matrix/debian-12/3006.28..3006.29/detached");
    assert_eq!((project.outcomes(), cell.with_status("passed").len()), (vec!["passed".into()], 13));
    assert!(cell.checks().iter().any(|check| check["id"] == "running-version" && check["observed"] == "3006.29"));
    for log in
        ["commands", "master.salt-master", "minion.salt-minion", "minion.journal", "minion.dpkg", "minion.apt-term"]
    {
        assert!(project.path(&format!("harness-results/{}/{log}.log", cell.text("logs"))).exists(), "{log}");
    }
    assert_eq!(project.resources(), [""; 0]);
}
