use super::tests::cells;
use super::{Action, Cell, trial};

fn cell(trial: &str, more: &str) -> Cell {
    let matrix = format!("matrix: {{platform: debian-12, path: 3006.28 -> 3006.29, trial: {trial}}}");
    cells(&format!("{matrix}\n{more}"), &[]).unwrap().remove(0)
}

/// Those after the enrolment.
fn steps(cell: &Cell) -> String {
    let first = cell.steps.iter().rposition(|step| matches!(step.action, super::Action::Enrol)).unwrap() + 1;
    let name = |step: &super::Step| format!("{}: {}", cell.nodes[step.nodes[0]].name, step.name);
    cell.steps[first..].iter().map(name).collect::<Vec<_>>().join("; ")
}

fn refusal(body: &str) -> String {
    cells(&format!("matrix: {{platform: debian-12, path: 3006.28 -> 3006.29}}\n{body}"), &[]).unwrap_err().to_string()
}

#[test]
fn a_trial_wraps_the_hop_and_verifies_once_the_agent_should_be_healthy() {
    let verify = "verify: {remote: test.ping}";
    assert_eq!(
        steps(&cell("rollback", verify)),
        "minion: upgrade to 3006.29; minion: remote test.ping; minion: roll back to 3006.28"
    );
    assert_eq!(
        steps(&cell("killed-at-unpack", verify)),
        "minion: kill the package manager; minion: upgrade to 3006.29; minion: recover; minion: remote test.ping"
    );
    assert_eq!(steps(&cell("as-fresh", "")), "minion: upgrade to 3006.29; minion: compare with fresh");
}

#[test]
fn a_controller_takes_the_path_unless_it_has_a_version_of_its_own() {
    let masked = cell("controller.service-masked", "");
    assert_eq!(masked.id, "t/debian-12/3006.28..3006.29/shell/trial=controller.service-masked");
    assert_eq!(
        steps(&masked),
        "master: have the service masked; master: upgrade to 3006.29; master: have the service running"
    );
    assert_eq!(Vec::from_iter(masked.releases_of(1).map(|it| it.version.to_string())), ["3006.28"]);
    assert_eq!(
        cell("controller.purge", "controller: 3007.14").skip.unwrap().reason,
        "this cell upgrades no controller"
    );
}

#[test]
fn a_control_has_the_trials_steps_and_no_upgrade_and_a_fault_has_none() {
    let control = trial::control(&cell("service-stopped", "verify: {remote: test.ping}")).unwrap();
    assert_eq!(control.releases_of(1).count(), 1);
    assert!(steps(&control).ends_with("upgrade to 3006.29; minion: have the service running"));
    let restarts = |cell: &Cell| cell.steps.iter().filter(|step| matches!(step.action, Action::RestartService)).count();
    let edited = cell("config-edited", "");
    assert_eq!([restarts(&control), restarts(&trial::control(&edited).unwrap())], [0, restarts(&edited) + 1]);
    assert!(trial::control(&cell("disk-full", "")).is_none() && trial::control(&cell("purge", "")).is_none());
}

#[test]
fn a_deferred_check_that_nothing_runs_later_is_refused() {
    assert!(refusal("steps: {upgrade: {defer: logs}}").contains("`logs` is deferred, and no later step runs it"));
    assert!(refusal("steps: [{upgrade: {defer: all}}, {restart: service}]").contains("`job-returned` is deferred"));
    assert!(refusal("steps: [{upgrade: {defer: logs}}, {packages: reinstall}, {check: all}]").contains("deferred"));
    assert!(refusal("steps: [{packages: recover}, {upgrade: next}]").contains("no upgrade of `minion` comes before"));
    assert!(refusal("trials: {idle: {description: none}}").contains("would try nothing"));
    assert!(refusal("trials: {purg: false}").contains("did you mean `purge`?"));
}

#[test]
fn an_axis_called_trial_that_the_scenario_reads_is_its_own() {
    assert!(cell("7", "setup: {run: 'echo ${{ matrix.trial }}'}").trial.is_none());
}
