use serde_json::Value;

use crate::project::{Project, repository};

#[test]
fn the_built_in_matrix_lists_its_cells_in_an_empty_folder_without_an_engine() {
    insta::assert_snapshot!(Project::without_engine().sh("harness list upgrade-matrix", 0).stdout);
}

#[test]
fn a_mistake_exits_2_before_the_engine_is_even_asked() {
    let project = Project::without_engine();
    project
        .write("t.yml", "agent: salt\nmatrix:\n  platform: debian-12\n  path: 3006.28 -> 3006.29\n  via: detatched\n");
    insta::assert_snapshot!(project.sh("harness run t.yml", 2).text, @r"
    error: unknown via `detatched`
      --> t.yml:5:8
       5 |   via: detatched
         |        ^^^^^^^^^
      help: did you mean `detached`?
    ");
    project.sh("harness run upgrade-matrx", 2).says("did you mean `upgrade-matrix`?");
    project.sh("harness run upgrade-matrix --set platfrom=debian-12", 2).says("did you mean `platform`?");
}

#[test]
fn a_file_gives_the_same_cells_however_it_was_saved() {
    let clean = "agent: salt\nmatrix:\n  platform: debian-12\n  path: 3006.9 → 3006.10\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let project = Project::without_engine();
    for saved in [
        clean.into(),
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}---\n# a note\n{clean}").into_bytes(),
        utf16,
    ] {
        project.write("t.yaml", saved);
        assert_eq!(project.sh("harness list t.yaml", 0).stdout, "t/debian-12/3006.9..3006.10/pkg.install\n");
    }
    project.write("t.yaml", "#".repeat(2 << 20));
    project.sh("harness list t.yaml", 2).says("limit of 1 MiB");
}

#[test]
fn init_writes_a_valid_scenario_and_never_overwrites_one() {
    let project = Project::without_engine();
    project.sh("harness init && harness validate", 0).says("scenarios/my-upgrade.yaml is valid");
    project.write("scenarios/my-upgrade.yaml", "mine");
    project.sh("harness init", 2).says("already exists");
    assert_eq!(project.read("scenarios/my-upgrade.yaml"), "mine");
}

#[test]
fn every_built_in_scenario_is_valid_fits_the_schema_and_says_what_its_known_failures_look_like() {
    let project = Project::without_engine();
    project.sh("harness schema >scenario.json && harness schema --agent >agent.json", 0);
    let validate = |schema: &str, file: &Value, exit| {
        project.write("instance.json", file.to_string());
        project.sh(&format!("jsonschema --instance instance.json {schema}.json"), exit)
    };
    let read =
        |path: &str| serde_yaml::from_str::<Value>(&std::fs::read_to_string(repository().join(path)).unwrap()).unwrap();

    let listing = project.sh("harness list", 0).stdout;
    assert!(listing.lines().count() > 7);
    for name in listing.lines().map(|line| line.split(' ').next().unwrap()) {
        project.sh(&format!("harness validate {name}"), 0);
        let mut file = read(&format!("scenarios/{name}.yaml"));
        validate("scenario", &file, 0);
        assert!(
            file["known_failures"].as_array().into_iter().flatten().all(|known| known["observed"].is_string()),
            "{name}"
        );
        file["setup"] = serde_json::json!([{"rnu": "true"}]);
        validate("scenario", &file, 1).says("rnu");
    }
    for folder in ["harness/agents/salt", "harness/agents/puppet", "harness/agents/openvox", "fixtures/tiny"] {
        validate("agent", &read(&format!("{folder}/agent.yaml")), 0);
    }
    validate("agent", &serde_json::json!({"name": "half"}), 1).says("is a required property");
}

#[test]
fn each_way_to_type_a_scenario_gives_the_same_plan() {
    let project = Project::without_engine();
    let plan = |name: &str, text: &str| {
        project.write(name, text);
        project.sh(&format!("harness list '{name}' --format json"), 0).stdout
    };
    let clean = "agent: salt\ntimeouts: {answer: 120s}\nmatrix:\n  platform: [debian-12]\n  path: ['3006.9 -> 3006.10']\nsetup:\n- {run: a, timeout: 90s}\n- {run: b, timeout: 90s}\n";
    let typed = "agent: Salt\ntimeouts: {answer: 2m}\nmatrix: {platform: Debian-12, path: 3006.9->3006.10}\nsetup:\n- &first {run: a, timeout: 1m 30s}\n- {<<: *first, run: b}\n";
    assert_eq!(plan("t.yaml", clean), plan("mes scénarios/t.yml", typed));
}

#[test]
fn completions_know_every_verb() {
    Project::without_engine()
        .sh("harness completions bash >script && bash -n script && cat script", 0)
        .says("--no-snapshots");
}

#[test]
fn validate_reports_all_of_a_files_mistakes_in_one_run() {
    let project = Project::without_engine();
    project.write(
        "t.yaml",
        "agent: salt
descripton: x
matrix: {platform: [debian-12, debain-13], path: 3006.28 -> 3006.29, via: detatched}
checks: {loadr: false, logs: perhaps}
timeouts: {answer: 90}
verify:
  - {rnu: a, timeout: soon}
  - {run: a, remote: b}
",
    );
    let text = project.sh("harness validate t.yaml", 2).text;
    let lines: Vec<_> = text.lines().filter_map(|line| line.split_once("--> t.yaml:")?.1.split(':').next()).collect();
    assert_eq!(lines, ["2", "3", "3", "4", "4", "5", "7", "7", "8"], "{text}");
}

#[test]
fn what_look_ups_expand_to_and_a_stored_shard_have_limits() {
    let (project, big) = (Project::without_engine(), "x".repeat(60_000));
    project.write(
        "t.yaml",
        format!(
            "agent: salt\nmatrix: {{platform: debian-12, path: 3006.28, big: {big}}}\nverify:\n  run: {}",
            "${{ matrix.big }}".repeat(50_000)
        ),
    );
    project.sh("harness list t.yaml", 2).says("limit of 4 MiB");
    let shard = r#""shard": {"index": 1, "of": 4000000000}"#;
    project.write("results.json", format!(r#"{{"format": 1, "harness": "", "scenario": "t", "run": "", "started": "", "seconds": 1, {shard}, "cells": []}}"#));
    project.sh("harness report results.json", 2).says("up to 10000");
}
