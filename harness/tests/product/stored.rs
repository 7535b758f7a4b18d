//! What users have stored still opens. The files under `tests/stored` were written by the first release, cbf84f9.

use serde_json::Value;

use crate::project::{Project, repository};

fn stored(name: &str) -> String {
    std::fs::read_to_string(repository().join("harness/tests/stored").join(name)).unwrap()
}

/// Whether `new` has every key and value of `old`.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn released_results_are_reported_and_written_again_with_nothing_lost() {
    let project = Project::without_engine();
    project.write("old/results.json", stored("results.json"));
    let ran = project.sh("harness report old", 1);
    ran.says("1 passed, 1 known-failure, 2 failed, 1 skipped").says("harness.yaml changed its content");
    ran.says("packages:  from the recipe tiny/recipe");
    assert!(keeps(&project.results(), &serde_json::from_str(&stored("results.json")).unwrap()));
}

#[test]
fn a_released_plan_still_supplies_its_releases_without_an_engine() {
    let project = Project::without_engine().env("HARNESS_CACHE_DIR", "cache");
    std::os::unix::fs::symlink(repository().join("fixtures/tiny"), project.path("tiny")).unwrap();
    ["plan.json", "planned.yaml"].iter().for_each(|name| project.write(name, stored(name)));
    assert_eq!(
        project.sh("harness list planned.yaml --plan plan.json", 0).stdout,
        "planned/debian-12/3.15..latest/job\n"
    );
}

#[test]
fn a_released_record_of_kept_nodes_is_found_and_one_of_a_later_format_is_refused() {
    let (project, mut record) = (Project::empty(), serde_json::from_str::<Value>(&stored("kept.json")).unwrap());
    if let Ok(address) = std::env::var("DOCKER_HOST") {
        record["engine"] = address.into();
    }
    let group = record["group"].as_str().unwrap().to_owned();
    project.write(&format!("state/kept/{group}.json"), record.to_string());
    project.sh("harness status --all", 0).says(&format!("{group}/agent")).says("stopped or gone");
    record["format"] = 2.into();
    project.write(&format!("state/kept/{group}.json"), record.to_string());
    project.sh("harness status --all", 3).says("a newer harness wrote it");
}
