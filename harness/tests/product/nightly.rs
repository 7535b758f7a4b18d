use serde_json::{Value, json};

use crate::project::{Project, repository, verdicts};

fn results_in(project: &Project, folder: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{folder}/results.json"))).unwrap()
}

#[test]
fn three_shards_are_one_run_and_a_planted_regression_heads_the_next_night_with_a_command_that_shows_it() {
    let project = Project::tiny(
        "controller: 3.1\nsources: {tree: {checkout: tree}}\nmatrix: {platform: debian-12, path: [3.0 -> 3.1, 3.0 -> dev, 3.0 -> 3.x]}",
    );
    let project = project.env("NIGHTLY_SCENARIO", "t").env("GITHUB_STEP_SUMMARY", "step.md");
    let nightly = format!("{:?}", repository().join("scripts/nightly"));
    project.write("scenarios/tree/extra.sh", "");
    project.sh(&format!("{nightly} all && harness run t"), 0).says("--shard 3/3");
    assert_eq!(verdicts(&results_in(&project, "nightly/report")), verdicts(&project.results()));
    assert!(project.cell("3.x").text("rerun").contains("--pin 3.x=3.16"));
    let inputs = &project.cell("3.x").0["inputs"];
    assert_eq!(
        (&inputs["versions"]["agent"], inputs["packages"]["tiny-agent_3.16-1_all.deb"].as_str().unwrap().len()),
        (&json!(["3.0", "3.16"]), 64)
    );

    project.sh("harness report nightly/jobs/linux-[12] -o part", 3).says("the shard 3/3 is missing");
    project.sh("harness run t --plan nightly/plan.json --pin 3.x=3.1", 2).says("other versions here than in the plan");
    project.sh("harness run t --shard 9/9 -o empty", 0);

    project.write("scenarios/tree/disk.sh", "exit 1");
    project
        .sh(&format!("mv nightly/report last && rm -r nightly && NIGHTLY_BASELINE=last {nightly} all '!3.x'"), 1)
        .says("::error file=scenarios/t.yaml,line=5,title=failed t/debian-12/3.0..dev/job::loader: modules gone: disk")
        .says("no longer run:\n  t/debian-12/3.0..3.x/job");
    let summary = project.read("nightly/report/summary.md");
    assert!(
        summary.starts_with("## t: 1 newly failing, 1 no longer run\n") && project.read("step.md").ends_with(&summary)
    );
    let cells = results_in(&project, "nightly/report")["cells"].clone();
    let cell = cells.as_array().unwrap().iter().find(|cell| cell["change"] == "newly-failing").unwrap();
    assert!(
        cell["differences"].to_string().contains("3, with disk")
            && project.path(&format!("nightly/report/{}/commands.log", cell["logs"].as_str().unwrap())).exists()
    );
    project.sh(cell["rerun"].as_str().unwrap(), 1).says("modules gone: disk");
}

#[test]
fn each_desktop_cell_gets_a_runner_of_its_own_which_needs_no_engine() {
    let project = Project::without_engine();
    let jobs: Value =
        serde_json::from_str(&project.sh("harness list upgrade-matrix --format github --shards 2", 0).stdout).unwrap();
    let runners: Vec<_> =
        jobs["include"].as_array().unwrap().iter().map(|job| job["runner"].as_str().unwrap()).collect();
    assert_eq!(runners, ["ubuntu-24.04", "ubuntu-24.04", "macos-15", "windows-2022"]);
    let shard = |job: usize| {
        project
            .sh(&format!("harness list upgrade-matrix {}", jobs["include"][job]["arguments"].as_str().unwrap()), 0)
            .stdout
    };
    let mut dealt: Vec<_> = (0..4).map(shard).collect::<String>().lines().map(String::from).collect();
    dealt.sort();
    assert_eq!(dealt.join("\n"), project.sh("harness list upgrade-matrix | LC_ALL=C sort", 0).stdout.trim());
    project
        .sh("harness run nightly windows-2022*/controller=none --backend local --allow-local", 3)
        .says("this machine runs Linux");
}

const HOSTILE: &str = r#"matrix: {platform: debian-12, path: 3.0}
controller: none
steps:
  - name: "<img src=x onerror=document.title=1>"
    run: |
      printf '</script><script>document.title="owned"</script> ]]> \033[2J \377\376 \357\277\277 ##[error]x\n::error::y ${{ secrets.TOKEN }}\n'
      exit 1
"#;

fn hostile_run() -> Project {
    let project = Project::tiny(HOSTILE).env("TOKEN", "s3cr3t");
    let ran = project.sh("harness run t --github", 1);
    assert_eq!(ran.text.lines().filter(|line| line.trim_start().starts_with("::")).count(), 1);
    assert!(!ran.text.contains(['\u{1b}', '\u{ffff}']) && !ran.text.contains("##[") && !ran.text.contains("s3cr3t"));
    project
}

#[test]
fn what_a_node_prints_stays_text_in_every_report() {
    let project = hostile_run();
    project.sh("xmllint --xpath 'string(//failure)' harness-results/junit.xml", 0).says("</script> ]]>");
    project.sh("grep -r s3cr3t harness-results || grep '<[is]' harness-results/summary.md", 1);
    assert_eq!(project.read("harness-results/report.html").matches("</script>").count(), 2);
}

/// The document, once the page's script has run.
fn browse(project: &Project, page: &str) -> String {
    let quiet = "--no-sandbox --user-data-dir=profile --disable-background-networking";
    let sealed = "'--host-resolver-rules=MAP * ~NOTFOUND'";
    project.sh(&format!("chromium --headless {quiet} {sealed} --dump-dom \"file://$PWD/{page}\""), 0).stdout
}

#[test]
#[ignore = "slow: `scripts/test-slow browser` runs it"]
fn in_a_browser_the_page_shows_a_nodes_markup_as_text_and_draws_a_thousand_cells() {
    let project = hostile_run();
    let page = browse(&project, "harness-results/report.html#t%2Fdebian-12%2F3.0");
    assert!(
        page.contains("<title>t: 1 red</title>")
            && page.contains("<dialog aria-label=\"One cell\" open")
            && !page.contains("<img")
    );
    assert!(page.contains("&lt;script&gt;document.title=\"owned\""));

    let (mut results, one) = (project.results(), project.cell("t").0);
    let cell = |number: usize| {
        let mut cell = one.clone();
        (cell["id"], cell["axes"]) = (
            format!("t/{number}").into(),
            json!({"platform": format!("p{}", number % 10), "path": format!("{}", number / 10)}),
        );
        cell
    };
    (results["cells"], results["plan"]) = ((0..1000).map(cell).collect(), Value::Null);
    project.write("large/results.json", results.to_string());
    project.sh("harness report large -o large", 1);
    assert_eq!(
        browse(&project, "large/report.html")
            .split("<tbody>")
            .nth(1)
            .unwrap()
            .split("</tbody>")
            .next()
            .unwrap()
            .matches("✗ FAILED")
            .count(),
        1000
    );
}

#[test]
#[ignore = "slow: `scripts/test-slow browser` runs it"]
fn in_a_browser_the_page_shows_a_finding_a_trees_problems_by_file_a_diff_and_the_timeline_of_a_hop() {
    let project = Project::tiny("matrix: {platform: debian-12, path: 3.0 -> 3.12}");
    project.sh("harness explore t --only clean", 1);
    let mut results = project.results();
    let problem = |place: &str| json!({"kind": "gone", "place": place, "text": format!("{place}: x.y is gone")});
    let problems = ["b.sls:9", "a.sls:1", "b.sls:2"].map(problem);
    let tree = json!({"id": "tree", "node": "agent", "step": "upgrade", "status": "failed", "problems": problems});
    results["cells"][0]["checks"].as_array_mut().unwrap().push(tree);
    project.write("shown/results.json", results.to_string());
    project.sh("harness report shown -o shown", 1);

    let id = project.cell("clean").text("id").replace('/', "%2F").replace('=', "%3D");
    let page = browse(&project, &format!("shown/report.html#{id}"));
    let drawn = page.split("<script type").next().unwrap();
    for part in [
        "Not safe: 1 cell failed and 1 passed",
        "<h2>Findings</h2>",
        "<code>b.sls</code><span class=\"faint\"> 2 problems",
        "<span class=\"added\">+telemetry: on",
        "<b>job: </b>running from 0 s",
        "<b>installer: </b>working from",
        "data-state=\"stopping\"",
    ] {
        assert!(drawn.contains(part), "no {part} in {drawn}");
    }
    assert!(drawn.find("line 2").unwrap() < drawn.find("line 9").unwrap());
}

#[test]
fn results_from_before_plans_and_shards_still_open() {
    let project = Project::without_engine();
    let cells = json!([{"id": "t/a", "outcome": "passed", "seconds": 1.0, "checks": []}]);
    let results = |format: u32| {
        json!({"format": format, "harness": "0.1.0", "scenario": "t", "run": "r", "started": "", "seconds": 1.0, "cells": cells}).to_string()
    };
    project.write("old/results.json", results(1));
    project.sh("harness report old --baseline old/results.json", 0).says("1 passed");
    project.write("old/results.json", results(2));
    project.sh("harness report old", 2).says("a newer harness wrote it");
}
