use serde_json::json;

use super::*;

fn results() -> Results {
    let cell = |platform: &str, via: &str, outcome: &str, rest: serde_json::Value| {
        let id = format!("t/{platform}/1.0..1.1/{via}");
        let mut cell = json!({"id": id, "outcome": outcome, "seconds": 4.2, "rerun": format!("harness run t {id}"),
                              "axes": {"platform": platform, "path": "1.0 -> 1.1", "via": via}});
        cell.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        cell
    };
    let hostile = "\u{1b}[2J]]></failure><script>\n::error::x";
    let failure = json!({"id": "logs", "node": "web", "step": "upgrade to 1.1", "status": "failed", "expected": "no crash", "observed": hostile, "evidence": ["a", "b"]});
    let blocked = json!({"id": "loader", "node": "web", "step": "upgrade to 1.1", "status": "blocked", "reason": "agent-answers"});
    let mut known = failure.clone();
    (known["known"], known["observed"]) = (json!({"reason": "It is a bug.", "reference": "BUG-1"}), "KeyError".into());
    let cells = [
        cell("debian-12", "a", "passed", json!({"logs": "logs/a", "switched_off": ["identity"]})),
        cell(
            "debian-12",
            "b",
            "failed",
            json!({"logs": "logs/b", "checks": [failure, blocked], "not_run": ["upgrade to 1.2"]}),
        ),
        cell(
            "debian-13",
            "a",
            "known-failure",
            json!({"checks": [known], "diagnoses": [{"node": "web", "step": "s", "says": "why", "evidence": ["proof"]}]}),
        ),
        cell("debian-13", "b", "error", json!({"reason": "the engine is gone"})),
        cell("windows-2022", "a", "skipped", json!({"reason": "no box"})),
    ];
    serde_json::from_value(json!({"format": 1, "harness": "0", "scenario": "t", "run": "r", "started": "", "seconds": 9.0, "cells": cells})).unwrap()
}

#[test]
fn the_summary_shows_each_finding_and_a_grid_and_keeps_node_text_inert() {
    let render = |detail| summary::render(&results(), Path::new("out"), detail);
    let both = [summary::Detail::Brief, summary::Detail::Full].map(render).join("\n---- with --verbose ----\n");
    insta::assert_snapshot!(console::strip_ansi_codes(&both));
}

#[test]
fn the_summary_of_a_large_run_fits_a_screen_and_hides_no_kind_of_result() {
    let mut results = results();
    let copy = |number: usize| {
        let mut cell = results.cells[number % 5].clone();
        cell.id += &number.to_string();
        cell.axes.insert("path".into(), number.to_string());
        let notice = format!("new ports ({number}): {number}/tcp");
        cell.checks.iter_mut().for_each(|check| check.verdict.notices.push(notice.clone()));
        cell
    };
    results.cells = (0..500).map(copy).collect();
    let render = |detail| console::strip_ansi_codes(&summary::render(&results, Path::new("out"), detail)).into_owned();
    let brief = render(summary::Detail::Brief);
    assert!(brief.lines().count() <= 62, "{brief}");
    for part in ["Not safe: 100 cells failed", "and 192 more, which --verbose", "a2 and 99 more", "(in 200 cells)"] {
        assert!(brief.contains(part), "no {part} in {brief}");
    }
    assert_eq!(render(summary::Detail::Full).matches("rerun:").count(), 300);
}

#[test]
fn junit_has_a_case_for_each_cell_and_keeps_node_text_inert() {
    insta::assert_snapshot!(junit::render(&results()).unwrap());
}

#[test]
fn the_github_summary_and_annotations_keep_node_text_inert() {
    let mut results = results();
    results.cells[1].at = Some("scenarios/a,b.yaml:7".into());
    results.cells[0].reboot_due.insert("web".into(), "exit 3010".into());
    insta::assert_snapshot!(github::summary(&results) + "\n" + &github::annotations(&results));
}

fn shard(index: usize, cells: std::ops::Range<usize>, digest: &str) -> (PathBuf, Results) {
    let (plan, shard) =
        (Some(results::Stamp { digest: digest.into(), cells: 5 }), Some(results::Shard { index, of: 2 }));
    (format!("shard-{index}").into(), Results { plan, shard, cells: results().cells[cells].into(), ..results() })
}

#[test]
fn a_merge_names_a_shard_that_is_missing_doubled_or_of_another_plan() {
    let gaps = |parts: &[_]| merge::merge(parts, None).gaps.join("; ");
    let (first, second) = (shard(1, 0..2, "a"), shard(2, 2..5, "a"));
    assert_eq!(gaps(&[first.clone(), second.clone()]), "");
    assert_eq!(
        gaps(std::slice::from_ref(&first)),
        "the shard 2/2 is missing; the plan has 5 cells, and there are results for 2"
    );
    assert!(gaps(&[first.clone(), second.clone(), second]).contains("the shard 2/2 is there 2 times"));
    assert!(gaps(&[first, shard(2, 2..5, "b")]).starts_with("shard-2 is of another plan"));
}

#[test]
fn each_cell_is_sorted_by_what_it_did_last_night_and_a_lost_one_stays_lost_until_it_is_retired() {
    use results::Outcome::*;
    let night = |cells: &[(&str, results::Outcome)]| Results {
        cells: cells
            .iter()
            .map(|&(id, outcome)| CellResult { id: id.into(), outcome, ..CellResult::default() })
            .collect(),
        ..Results::default()
    };
    let first = night(&[
        ("a", KnownFailure),
        ("b", Failed),
        ("c", Error),
        ("d", Passed),
        ("e", Passed),
        ("f", Passed),
        ("g", Skipped),
        ("h", Passed),
    ]);
    let cells = [
        ("a", Failed),
        ("b", Passed),
        ("c", Failed),
        ("d", Passed),
        ("d", Failed),
        ("e", Skipped),
        ("g", Passed),
        ("h", Passed),
    ];
    let (mut second, mut third) = (night(&cells), night(&cells));
    compare::compare(&mut second, &first, |_| false);
    let sorted: Vec<_> =
        compare::changes(&second).into_iter().map(|(change, ids)| format!("{change}: {}", ids.join(" "))).collect();
    assert_eq!(
        sorted,
        ["newly failing: a", "no longer run: e f", "flaky: d", "new: g", "still failing: c", "fixed: b"]
    );
    compare::compare(&mut third, &second, |id| id == "f");
    assert_eq!(third.no_longer_run, ["e"]);
}

#[cfg(unix)]
#[test]
fn a_result_cannot_have_files_outside_its_logs_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    ["logs/a", "private"].iter().for_each(|name| std::fs::create_dir_all(path(name)).unwrap());
    ["logs/a/own.log", "private/key"].iter().for_each(|name| std::fs::write(path(name), "").unwrap());
    [("private/key", "logs/a/link.log"), ("private", "logs/b")]
        .iter()
        .for_each(|(to, link)| std::os::unix::fs::symlink(path(to), path(link)).unwrap());
    let files = |logs: &str| log_files(&CellResult { logs: Some(logs.into()), ..CellResult::default() }, folder.path());
    assert_eq!(
        ["logs/a", "logs/b", "logs/../private", "private", "logs/.."].map(files).concat(),
        [path("logs/a/own.log")]
    );
}
