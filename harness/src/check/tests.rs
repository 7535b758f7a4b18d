//! What real containers cannot show on demand: probes that break, and checks that hide others.

use super::*;
use crate::observe::Settling;
use crate::plan::tests::cells;
use crate::platform::Manager;
use crate::platform::facts::{Alteration, Aspect, FileState, Package, Process, Service, Transaction};

fn process(pid: u32, in_service: bool, deleted: &[&str]) -> Process {
    Process {
        pid,
        started: pid.into(),
        in_service,
        command: "agent".into(),
        deleted_files: deleted.iter().map(ToString::to_string).collect(),
    }
}

fn facts(pid: u32) -> Facts {
    let file = || {
        Ok(vec![FileState { path: "/etc/a".into(), digest: "1".into(), owner: "root:root".into(), mode: "644".into() }])
    };
    let text = || Ok(String::new());
    Facts {
        packages: Ok(vec![Package { name: "agent".into(), version: "3006.29".into(), trouble: None }]),
        database: Ok(vec![]),
        altered: Ok(vec![]),
        pristine: Ok(vec![]),
        shipped: Ok(vec![]),
        transaction: Ok(Transaction::Exited { code: 0, errors: vec![] }),
        service: Ok(Service { active: "active".into(), enabled: "enabled".into(), main_pid: pid }),
        processes: Ok(vec![process(1, false, &[]), process(pid, true, &["/dev/shm/sem.x"])]),
        ports: Ok(vec![]),
        config: file(),
        identity: file(),
        path: file(),
        unit: text(),
        reboot: Ok(vec![]),
        log_files: Ok(vec![]),
        log_gaps: Ok(vec![]),
        journal: text(),
        agent_log: text(),
        installer_output: text(),
        package_log: text(),
    }
}

fn inventory(modules: &[&str], functions: &[&str]) -> Inventory {
    let set = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    [("modules".into(), set(modules)), ("functions".into(), set(functions))].into()
}

fn running(version: &str) -> Expected {
    Expected { version: version.parse().unwrap(), pins: vec![("agent".into(), version.into())], is_running: true }
}

pub(super) fn healthy() -> Observation {
    let (reply, loaded) =
        (Reply { success: true, value: "3006.29".into() }, inventory(&["a", "b"], &["a.x", "a.y", "b.x"]));
    Observation {
        role: RoleName::Agent,
        subject: Subject { service: "agent".into(), config: vec!["/etc/a".into()], ..Subject::default() },
        has_booted: false,
        new_system: None,
        whole: Some(Ok(machine::tests::after().into())),
        abilities: Abilities::LINUX,
        codes: Codes::new(Manager::Apt, None, None),
        before: Some(Baseline {
            expected: running("3006.28"),
            facts: facts(10),
            trusted_key: "k".into(),
            loaded: loaded.clone(),
            whole: Some(Ok(machine::tests::before().into())),
            tree: Some(Ok(tree::tests::healthy().into())),
        }),
        trigger: Some(Trigger { job: Job::Returned(reply.clone()), overran: None, lost_power: false, has_begun: true }),
        upgraded: true,
        expected: running("3006.29"),
        settled: Ok(Settled { outcome: Settling::Settled, main_pid: 20, is_active: true }),
        answer: Answer::Given(reply),
        trusted_key: Some(Ok("k".into())),
        loaded: Loaded::Listed(loaded),
        explanations: Ok(Default::default()),
        audit: None,
        facts: facts(20),
        tree: Some(Ok(tree::tests::healthy().into())),
    }
}

/// Each check that does not pass, with what it says.
fn findings(checks: &str, change: impl FnOnce(&mut Observation)) -> Vec<String> {
    let cell =
        &cells(&format!("matrix: {{platform: debian-12, path: 3006.28}}\nchecks: {{{checks}}}"), &[]).unwrap()[0];
    let mut seen = healthy();
    change(&mut seen);
    let verdicts = judge(&CheckId::all().collect::<Vec<_>>(), &seen, &cell.agent, &cell.checks).into_iter();
    let line = |(id, verdict): (CheckId, Verdict)| {
        format!("{id} {:?}: {}", verdict.status, verdict.reason.clone().unwrap_or(verdict.text()))
    };
    verdicts.filter(|(_, verdict)| verdict.status != Status::Passed).map(line).collect()
}

#[test]
fn no_check_passes_on_a_probe_that_broke() {
    assert_eq!(findings("", |_| {}), [""; 0]);
    type Breakage = fn(&mut Observation);
    let breakages: [(&str, Breakage); 12] = [
        ("exit-code", |seen| seen.facts.transaction = Err("x".into())),
        ("package-db", |seen| seen.facts.database = Err("x".into())),
        ("package-files", |seen| seen.facts.altered = Err("x".into())),
        ("installed-version", |seen| seen.facts.packages = Err("x".into())),
        ("service-state", |seen| seen.settled = Err("x".into())),
        ("stale-processes", |seen| seen.facts.processes = Err("x".into())),
        ("identity", |seen| seen.trusted_key = Some(Err("x".into()))),
        ("identity", |seen| seen.before.as_mut().unwrap().facts.identity = Ok(vec![])),
        ("config-kept", |seen| seen.before.as_mut().unwrap().facts.config = Ok(vec![])),
        ("loader", |seen| seen.loaded = Loaded::Unknown("x".into())),
        ("logs", |seen| seen.facts.agent_log = Err("x".into())),
        ("logs", |seen| seen.facts.journal = Err("x".into())),
    ];
    for (id, breakage) in breakages {
        assert!(findings("", breakage).iter().any(|line| line.starts_with(&format!("{id} Error"))), "{id}");
    }
    let no_survey: [Breakage; 2] =
        [|seen| seen.whole = Some(Err("x".into())), |seen| seen.before.as_mut().unwrap().whole = Some(Err("x".into()))];
    for (id, breakage) in
        CheckId::all().filter(|id| id.is_of_whole_machine()).flat_map(|id| no_survey.map(|it| (id, it)))
    {
        assert!(findings("", breakage).contains(&format!("{id} Error: x")), "{id}");
    }
}

#[test]
fn a_service_whose_processes_were_never_seen_has_not_passed() {
    let unseen = |seen: &mut Observation| {
        let mut whole = machine::tests::before();
        whole.rest.samples.iter_mut().for_each(|sample| sample.tasks.clear());
        seen.before.as_mut().unwrap().whole = Some(Ok(whole.into()));
    };
    let errors: Vec<_> =
        findings("", unseen).iter().filter_map(|line| Some(line.split_once(" Error")?.0.to_owned())).collect();
    assert_eq!(errors, ["privileges", "listening", "resources"]);
}

#[test]
fn an_error_fails_the_logs_only_if_it_is_new_and_lasts() {
    let with_counts = |earlier: u64, counts: [u64; 4]| {
        findings("", |seen| {
            let (mut before, mut after) = (machine::tests::before(), machine::tests::after());
            after.rest.samples = vec![after.rest.samples[0].clone(); 4];
            let samples =
                before.rest.samples.iter_mut().map(|it| (it, earlier)).chain(after.rest.samples.iter_mut().zip(counts));
            for (at, (sample, count)) in samples.enumerate() {
                sample.sampled += at as f64;
                let error = crate::platform::machine::LoggedError { count, example: "ERROR no ink".into() };
                sample.errors.extend((count > 0).then(|| ("ink".into(), error)));
            }
            (seen.before.as_mut().unwrap().whole, seen.whole) = (Some(Ok(before.into())), Some(Ok(after.into())));
        })
    };
    assert_eq!(with_counts(0, [1, 1, 2, 3]), ["logs Failed: it keeps logging a new error: ERROR no ink"]);
    assert_eq!([with_counts(1, [1, 2, 3, 4]), with_counts(0, [1, 2, 3, 3])], [[""; 0]; 2]);
}

#[test]
fn switching_a_check_off_does_not_turn_those_that_it_hides_green() {
    let silent = |seen: &mut Observation| seen.answer = Answer::Silent("no answer".into());
    assert!(findings("", silent).contains(&"loader Blocked: agent-answers".into()));
    assert!(findings("agent-answers: false", silent).iter().any(|line| line.starts_with("loader Error")));
}

#[test]
fn a_vanished_module_stands_for_its_functions_and_can_be_allowed() {
    let lose = |seen: &mut Observation| seen.loaded = Loaded::Listed(inventory(&["a"], &["a.x"]));
    assert_eq!(findings("", lose), ["loader Failed: modules gone: b; functions gone: a.y"]);
    assert_eq!(findings("loader: {allow: [b, 'functions:a.*']}", lose), [""; 0]);
    assert_eq!(
        findings("loader: {allow: [b, a.y], require: b.x}", lose),
        ["loader Failed: required and not loaded: b.x"]
    );
}

#[test]
fn a_problem_that_the_audit_finds_fails_the_loader_though_nothing_vanished() {
    let audit = |text: &str| Some(serde_json::from_str(text).map_err(|cause| cause.to_string()));
    assert_eq!(findings("", |seen| seen.audit = audit(r#"{"problems": [], "notes": ["n"]}"#)), [""; 0]);
    assert_eq!(findings("", |seen| seen.audit = audit(r#"{"problems": ["p"]}"#)), ["loader Failed: p"]);
    assert!(findings("", |seen| seen.audit = audit("{}"))[0].starts_with("loader Error"));
}

#[test]
fn a_process_outside_the_service_that_maps_a_deleted_library_is_stale() {
    let map =
        |seen: &mut Observation| seen.facts.processes.as_mut().unwrap()[0] = process(1, false, &["/usr/lib/libold.so"]);
    assert_eq!(findings("", map), ["stale-processes Failed: pid 1 (agent) maps the deleted file /usr/lib/libold.so"]);
}

#[test]
fn a_key_that_the_controller_dropped_fails_identity() {
    assert_eq!(
        findings("", |seen| seen.trusted_key = Some(Ok(String::new()))),
        ["identity Failed: the controller no longer accepts its key"]
    );
}

#[test]
fn a_rule_says_nothing_unless_all_its_evidence_is_there() {
    let agent = &cells("matrix: {platform: debian-12, path: 3006.28}", &[]).unwrap()[0].agent;
    let causes = |unit: Probe<String>| {
        let mut seen = healthy();
        (seen.facts.transaction, seen.facts.database) =
            (Ok(Transaction::Unfinished), Ok(vec!["dpkg was interrupted".into()]));
        seen.facts.journal = Ok("systemd[1]: Stopping salt-minion.service - The Salt Minion...".into());
        seen.facts.package_log = Ok("2026-12-25 17:00:00 status half-configured salt-minion:all 2015.8.3".into());
        seen.before.as_mut().unwrap().facts.unit = unit;
        let verdicts = judge(&CheckId::all().collect::<Vec<_>>(), &seen, agent, &Checks::default());
        diagnosis::diagnose(&agent.diagnoses, &seen, &verdicts).len()
    };
    assert_eq!(
        [causes(Ok("[Service]".into())), causes(Ok("KillMode=process".into())), causes(Err("unreadable".into()))],
        [1, 0, 0]
    );
}

#[test]
fn on_windows_the_installers_code_is_held_against_what_the_agent_reported() {
    let exit_code = |code, success| {
        let on_windows = |seen: &mut Observation| {
            (seen.abilities, seen.codes) = (Abilities::WINDOWS, Codes::new(Manager::Msi, None, None));
            seen.facts.transaction = Ok(Transaction::Exited { code, errors: vec![] });
            seen.trigger.as_mut().unwrap().job = Job::Returned(Reply { success, value: "".into() });
        };
        findings("", on_windows).into_iter().find(|line| line.starts_with("exit-code")).unwrap_or_default()
    };
    assert_eq!([exit_code(3010, true), exit_code(1641, true)], ["", ""]);
    assert!(exit_code(3010, false).ends_with("with a reboot due, and the agent reported a failure"));
    assert!(exit_code(1603, true).ends_with("exit 1603 (ERROR_INSTALL_FAILURE); the agent reported success"));
}

#[test]
fn a_node_that_is_expected_to_be_stopped_has_a_baseline_only_while_it_is() {
    let (stopped, mut at_rest) = (Expected { is_running: false, ..running("3006.29") }, facts(0));
    at_rest.service.as_mut().unwrap().active = "inactive".into();
    let unmet = |expected, facts: &Facts| baseline::of_facts(expected, facts).unwrap().map(|verdict| verdict.text());
    assert_eq!([unmet(&stopped, &at_rest), unmet(&stopped, &facts(1))], [None, Some("its service is active".into())]);
    assert_eq!(unmet(&running("3006.28"), &at_rest).unwrap(), "agent is at 3006.29; its service is inactive");
}

#[test]
fn an_earlier_difference_excuses_only_its_own_path_and_aspect() {
    let altered = |path: &str, aspect| Alteration { path: path.into(), aspect };
    let change = |seen: &mut Observation| {
        let earlier = vec![altered("/a", Aspect::Mode), altered("/c", Aspect::Content)];
        seen.facts.altered =
            Ok([earlier.clone(), vec![altered("/a", Aspect::Owner), altered("/b", Aspect::Mode)]].concat());
        seen.before.as_mut().unwrap().facts.altered = Ok(earlier);
    };
    assert_eq!(
        findings("", change),
        ["package-files Failed: /c has other content; /a has another owner; /b has another mode"]
    );
}

#[test]
fn a_log_with_a_gap_has_not_passed_and_the_gap_stands_beside_a_crash() {
    let gap = |seen: &mut Observation| seen.facts.log_gaps = Ok(vec!["a was cut short".into()]);
    assert_eq!(findings("", gap), ["logs Error: a was cut short"]);
    let crash = |seen: &mut Observation| {
        gap(seen);
        seen.facts.agent_log = Ok("Traceback (most recent call last):\n  File x\nKeyError: y\nlater".into());
    };
    assert_eq!(findings("", crash), ["logs Failed: KeyError: y; a was cut short"]);
}

#[test]
fn a_pattern_for_the_start_of_a_line_matches_behind_the_journals_prefix() {
    let mut seen = healthy();
    seen.facts.journal = Ok("Dec 30 10:00:00 agent[7]: PANIC now\nDec 30 10:00:00 agent[7]: no PANIC".into());
    assert_eq!(logs::judge(&seen, Some(&"^PANIC".parse().unwrap())).unwrap().text(), "PANIC now");
}

#[test]
fn a_library_that_a_script_replaced_is_stale_though_the_agent_was_not_upgraded() {
    let after_script = |deleted: &[&str]| {
        findings("", |seen| {
            seen.upgraded = false;
            seen.facts.processes.as_mut().unwrap()[1] = process(10, true, deleted);
            seen.before.as_mut().unwrap().facts.processes.as_mut().unwrap()[1] =
                process(10, true, &["/usr/lib/earlier.so"]);
        })
    };
    assert_eq!(after_script(&["/usr/lib/earlier.so", "/tmp/scratch"]), [""; 0]);
    assert_eq!(
        after_script(&["/usr/lib/libc.so"]),
        ["stale-processes Failed: pid 10 (agent) maps the deleted file /usr/lib/libc.so"]
    );
}

#[test]
fn an_agent_without_its_controller_has_no_identity_to_keep() {
    let alone =
        |seen: &mut Observation| (seen.trusted_key, seen.before.as_mut().unwrap().facts.identity) = (None, Ok(vec![]));
    assert!(findings("", alone)[0].starts_with("identity NotApplicable"));
}

#[test]
fn a_folder_that_the_package_gives_to_a_user_explains_the_owner_of_its_new_files_only() {
    let owned = |paths: &[&str]| {
        Ok(paths.iter().map(|path| Alteration { path: path.to_string(), aspect: Aspect::Owner }).collect())
    };
    let change = |seen: &mut Observation| {
        let before = &mut seen.before.as_mut().unwrap().facts;
        (before.altered, before.shipped) = (owned(&["/opt"]), Ok(["/opt", "/opt/old", "/usr"].map(Into::into).into()));
        seen.facts.altered = owned(&["/opt", "/opt/new/a", "/opt/old", "/usr/new"]);
    };
    assert_eq!(findings("", change), ["package-files Failed: /opt/old has another owner; /usr/new has another owner"]);
}
