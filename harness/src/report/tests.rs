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
    insta::assert_snapshot!(console::strip_ansi_codes(&summary::render(&results(), Path::new("out"))));
}

#[test]
fn junit_has_a_case_for_each_cell_and_keeps_node_text_inert() {
    insta::assert_snapshot!(junit::render(&results()).unwrap());
}
