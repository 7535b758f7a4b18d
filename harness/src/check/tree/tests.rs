use serde_json::{Value, json};

use super::*;
use crate::check::loader::Loaded;
use crate::check::{Answer, tests};
use crate::plan::tests::cells;

fn state(id: &str, ok: bool, changed: bool) -> Value {
    json!({"id": id, "kind": "file.managed", "file": "a.sls", "ok": ok, "changed": changed})
}

fn uses(name: &str, provided: &str) -> Value {
    json!({"uses": [{"kind": "functions", "name": name, "file": "salt/a.sls", "line": 3, "provided": provided}]})
}

/// `changes` replace keys of a healthy inspection. Its key `applied` is the real application.
fn view(changes: Value) -> TreeView {
    let mut whole = json!({"files": 1, "uses": [], "dry_run": {"states": [state("a", true, false)]}});
    whole.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    TreeView {
        applied: serde_json::from_value(whole["applied"].clone()).unwrap(),
        inspection: serde_json::from_value(whole).unwrap(),
    }
}

pub(crate) fn healthy() -> TreeView {
    view(json!({}))
}

fn judged(id: CheckId, checks: &str, old: Value, new: Value, change: impl FnOnce(&mut Observation)) -> Verdict {
    let cell =
        &cells(&format!("matrix: {{platform: debian-12, path: 3006.28}}\nchecks: {{{checks}}}"), &[]).unwrap()[0];
    let mut seen = tests::healthy();
    seen.expected.version = "3008.1".parse().unwrap();
    (seen.before.as_mut().unwrap().tree, seen.tree) = (Some(Ok(view(old).into())), Some(Ok(view(new).into())));
    change(&mut seen);
    let verdicts = crate::check::judge(&[CheckId::AgentAnswers, id], &seen, &cell.agent, &cell.checks);
    verdicts.into_iter().next_back().unwrap().1
}

fn compare(old: Value, new: Value) -> Verdict {
    judged(CheckId::Tree, "", old, new, |_| {})
}

fn problems(old: Value, new: Value) -> Vec<String> {
    compare(old, new).problems.into_iter().map(|problem| problem.text).collect()
}

#[test]
fn a_use_fails_when_the_agent_has_less_of_it_than_before() {
    let found = |old, new| problems(uses("freezer.status", old), uses("freezer.status", new));
    let gone = ["salt/a.sls:3: freezer.status (functions) is gone in 3008.1; use the extension saltext-freezer"];
    assert_eq!([found("loads", "absent"), found("ships", "absent")], [gone; 2]);
    assert!(found("loads", "ships")[0].contains("no longer loads"));
    for (old, new) in [("absent", "absent"), ("ships", "ships"), ("ships", "loads"), ("loads", "loads")] {
        assert_eq!(found(old, new), [""; 0]);
    }
}

#[test]
fn a_guarded_use_is_a_notice_and_a_name_or_a_folder_can_be_allowed() {
    let mut guarded = uses("a.b", "absent");
    guarded["uses"][0]["guarded"] = true.into();
    let verdict = compare(uses("a.b", "loads"), guarded);
    assert_eq!((verdict.status, verdict.notices.len()), (Status::Passed, 1));
    let with = |allow| {
        let checks = format!("tree: {{allow: [{allow}]}}");
        judged(CheckId::Tree, &checks, uses("a.b", "loads"), uses("a.b", "absent"), |_| {}).status
    };
    assert_eq!(["a.*", "salt", "a.c"].map(with), [Status::Passed, Status::Passed, Status::Failed]);
}

#[test]
fn every_file_that_stops_rendering_is_listed_once_and_one_that_never_rendered_is_a_notice() {
    let error = |file: &str| json!({"file": file, "line": 1, "message": "bad"});
    let old = json!({"file_errors": [error("map"), error("reactor")]});
    let new = json!({
        "dry_run": {"states": [], "errors": [error("map")]},
        "file_errors": [error("map"), error("reactor"), error("b"), error("b"), error("c")],
    });
    assert_eq!(problems(old.clone(), new), ["map:1: bad", "b:1: bad", "c:1: bad"]);
    assert!(compare(old.clone(), old).notices[0].contains("(2): map:1"));
}

#[test]
fn a_state_counts_only_where_it_fares_worse_than_before() {
    let run = |states: [(bool, bool); 4]| json!({"states": Vec::from_iter(states.iter().zip(["a", "a", "b", "c"]).map(|((ok, changed), id)| state(id, *ok, *changed)))});
    let before = run([(false, false), (true, false), (true, true), (true, false)]);
    let after = run([(false, false), (false, false), (true, true), (true, true)]);
    assert_eq!(
        problems(json!({"dry_run": before}), json!({"dry_run": after})),
        ["`a` (file.managed) in a.sls would fail: ", "`c` (file.managed) in a.sls would change a converged node: "]
    );
    assert_eq!(
        problems(json!({"applied": before}), json!({"applied": after})),
        ["`a` (file.managed) in a.sls fails: "]
    );
    let cached = json!({"applied": {"states": [state("a", true, false)], "catalog": "fallback"}});
    assert!(problems(json!({"applied": before}), cached)[0].contains("its cached catalog"));
}

#[test]
fn an_inspection_that_saw_nothing_has_not_passed() {
    let nothing = || json!({"dry_run": {"states": []}});
    assert_eq!(compare(json!({}), nothing()).status, Status::Failed);
    assert_eq!(compare(nothing(), nothing()).status, Status::Error);
    assert_eq!(compare(json!({}), json!({"files": 0})).status, Status::Error);
    let with = |change: fn(&mut Observation)| judged(CheckId::Tree, "", json!({}), json!({}), change).status;
    assert_eq!(with(|seen| seen.tree = None), Status::Error);
    assert_eq!(with(|seen| seen.tree = Some(Err("x".into()))), Status::Error);
    assert_eq!(with(|seen| seen.before.as_mut().unwrap().tree = Some(Err("x".into()))), Status::Error);
    assert_eq!(with(|seen| seen.answer = Answer::Silent("x".into())), Status::Blocked);
}

#[test]
fn differences_and_new_deprecations_are_notices_and_a_hidden_value_differs_by_its_digest() {
    let with = |mode: &str, secret: &str, extra: &str| {
        let value = |digest: &str, shown: &str| json!({"digest": digest, "shown": shown});
        json!({
            "compared": {"catalog": {"A": {"mode": value(mode, mode)}, extra: {}}, "pillar": {"db": {"": value(secret, "***")}}},
            "deprecations": [{"message": "always"}, {"message": extra}],
        })
    };
    let verdict = compare(with("644", "1", "B"), with("600", "2", "C"));
    assert_eq!(verdict.status, Status::Passed);
    assert_eq!(
        verdict.notices,
        [
            "new deprecations (1): C",
            "differences in the catalog (3): ~ A, - B, + C",
            "differences in the pillar (1): ~ db"
        ]
    );
    assert_eq!(verdict.evidence[1..5], ["catalog:", "~ A", "    - mode => 644", "    + mode => 600"]);
}

fn losing(version: &str, names: &[&str], explanations: Option<Value>) -> Verdict {
    judged(CheckId::Loader, "", uses("zfs.list", "loads"), json!({}), |seen| {
        let before = seen.before.as_mut().unwrap();
        (before.expected.version, seen.expected.version) = ("3006.27".parse().unwrap(), version.parse().unwrap());
        seen.loaded = Loaded::Listed(before.loaded.clone());
        before.loaded["modules"].extend(names.iter().map(ToString::to_string));
        seen.explanations =
            explanations.map(|it| serde_json::from_value(json!({"modules": it})).unwrap()).ok_or("x".into());
    })
}

#[test]
fn an_announced_module_that_still_ships_is_excused_only_for_the_declared_reason() {
    let tls = |reason: Option<&str>| {
        losing("3006.28", &["tls"], Some(json!({"tls": {"ships": true, "reason": reason}}))).status
    };
    let declared = "pyOpenSSL 26 no longer exposes the legacy X509Extension";
    assert_eq!(
        [Some(declared), Some("invalid syntax"), None].map(tls),
        [Status::Passed, Status::Failed, Status::Failed]
    );
    assert_eq!(losing("3006.28", &["tls"], None).status, Status::Error);
    assert_eq!(losing("3008.1", &["zfs"], Some(json!({"zfs": {"ships": true, "reason": "x"}}))).status, Status::Failed);
}

#[test]
fn the_losses_that_the_tree_uses_come_first() {
    let verdict = losing("3008.1", &["acme", "zfs"], Some(json!({})));
    assert_eq!(verdict.notices, ["modules removed as announced (2): zfs, acme"]);
}
