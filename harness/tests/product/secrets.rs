use crate::project::Project;

#[test]
fn a_secret_or_a_login_reaches_no_image_no_report_no_record_and_no_debug_log() {
    let project = Project::tiny(
        "controller: none
matrix: {platform: debian-12, path: 3.0, mirror: none}
nodes: {agent: {config: {token: '${{ secrets.TOKEN }}'}}}
steps: {run: 'echo ${{ secrets.TOKEN }} ${{ matrix.mirror }}'}",
    )
    .env("TOKEN", "s3cr3t")
    .env("HARNESS_LOG", "debug");
    let flags = "t --set mirror=https://me:hunter2@mirror.invalid/x";
    let said =
        project.sh(&format!("harness run {flags} && harness up {flags} && harness list {flags} --format json"), 0).text;
    assert!(!said.contains("s3cr3t") && !said.contains("hunter2") && said.contains("a command ended"));
    project.sh("grep -rE 's3cr3t|hunter2' harness-results state", 1);
    project.sh(
        &format!(
            "harness destroy && harness run {flags} && ! grep 'starts from a snapshot' harness-results/results.json"
        ),
        0,
    );
}
