use crate::project::Project;

const HOP: &str = "matrix: {platform: debian-12, path: 3.0 -> 3.1, via: shell}\nknown_failures: {checks: logs, observed: tea, reason: bisect ignores this}";

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn bisect_finds_the_first_bad_release_under_one_controller_and_prints_a_command_that_shows_it() {
    let project = Project::tiny(HOP);
    let ran = project.sh("harness bisect t --check logs --good 3.12 --bad 3.15", 0);
    ran.says("The first bad release is 3.14. The last good one is 3.13.").says("controller=3.15");
    let command = ran.stdout.lines().last().unwrap().split_once(": ").unwrap().1;
    project.sh(&format!("{command} --verbose"), 0).says("out of tea");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn bisect_gives_a_range_where_a_release_that_cannot_be_tested_hides_the_fix() {
    // In 3.6 a package is missing, which blocks `package-files`.
    let ran = Project::tiny(HOP).sh("harness bisect t --check package-files --good 3.7 --bad 3.5", 0);
    ran.says("The first fixed release is one of 3.6, 3.7: 3.6 cannot be tested.");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn bisect_moves_the_start_on_request_and_stops_at_an_end_that_is_not_as_claimed() {
    let project = Project::tiny(HOP);
    project
        .sh("harness bisect t --move start --good 3.0 --bad 3.16", 1)
        .says("3.16..3.1")
        .says("--bad 3.16 does not fail");
    project.sh("harness bisect t --set via=job --set via=shell --good 3.0 --bad 3.1", 2).says("exactly one cell");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn bisect_tries_releases_and_then_commits_and_leaves_the_working_tree_alone() {
    let project = Project::tiny(&format!("{HOP}\nverify: {{remote: modules, expect: {{absent: kettle}}}}"));
    // A revision without any module does not build.
    project.write(
        "history.sh",
        r#"set -e
git init -q tree && cd tree
commit() { git add --all && git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m "$1"; }
touch a.sh && commit first && git tag v1.0
touch b.sh && commit second && git tag v1.1
rm ./*.sh && touch README && commit 'Break the build'
touch c.sh && commit 'Mend the build'
touch kettle.sh && commit 'Add the kettle'
touch d.sh && commit sixth && git tag v1.2
touch e.sh && commit last
echo unsaved >e.sh
"#,
    );
    let state = "git -C tree status --short --branch && git -C tree reflog && git -C tree worktree list";
    let before = project.sh(&format!("sh history.sh && {state}"), 0).stdout;
    let ran = project.sh("harness bisect t --checkout tree --good v1.0 --bad HEAD", 0);
    let conclusion = ran.stdout.lines().find(|line| line.starts_with("The first bad commit is")).unwrap();
    assert!(conclusion.contains("Add the kettle") && !ran.stdout.contains("one of these"), "{}", ran.stdout);
    assert!(ran.stdout.find("v1.2: bad").unwrap() < ran.stdout.find("Mend the build").unwrap());
    assert_eq!(project.sh(state, 0).stdout, before);
    project.sh(ran.stdout.lines().last().unwrap().split_once(": ").unwrap().1, 1).says("kettle");
    project
        .sh("harness bisect t --checkout tree --good v1.1 --bad v1.2~1 --repeat 2", 0)
        .says("The first bad commit is");
}
