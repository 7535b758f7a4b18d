use serde_json::Value;

use crate::project::Project;

#[test]
fn a_real_minion_upgrades_itself_through_its_master_and_passes_every_check() {
    let project = Project::empty();
    project.sh(
        "harness run upgrade-matrix --set platform=debian-12 --set 'path=3006.28 -> 3006.29' --set via=detached",
        0,
    );
    let cell = project.cell("upgrade-matrix/debian-12/3006.28..3006.29/detached");
    // The one other result is the race that Salt's definition declares for `logs`.
    let passed = |check: &&Value| check["status"] == "passed" || check["id"] == "logs" && check["known"].is_object();
    assert_eq!((project.cells().len(), cell.checks().iter().filter(passed).count()), (1, 18));
    assert!(cell.checks().iter().any(|check| check["id"] == "running-version" && check["observed"] == "3006.29"));
    for log in
        ["commands", "master.salt-master", "minion.salt-minion", "minion.journal", "minion.dpkg", "minion.apt-term"]
    {
        assert!(project.path(&format!("harness-results/{}/{log}.log", cell.text("logs"))).exists(), "{log}");
    }
    assert_eq!(project.resources(), [""; 0]);
}
