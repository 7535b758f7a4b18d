use tempfile::TempDir;

use super::*;
use crate::yaml::Place;

fn folder_after(script: &str) -> TempDir {
    let folder = tempfile::Builder::new().prefix("tree é ").tempdir().unwrap();
    let commit = "commit() { git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm t; }";
    let mut shell = std::process::Command::new("sh");
    assert!(
        shell.args(["-ec", &format!("{commit}\n{script}")]).current_dir(&folder).output().unwrap().status.success()
    );
    folder
}

/// Each path with its content. A root is `FOLDER` or `REV:FOLDER`.
fn merged(project: &TempDir, roots: &[&str]) -> Result<Vec<String>, String> {
    let root = |text: &&str| {
        let (rev, folder) = text.split_once(':').map_or((None, *text), |(rev, folder)| (Some(rev.into()), folder));
        Place::argument("test", text).holds(Root {
            source: Source::Folder(Location::Disk(project.path().into()).join(folder)),
            rev,
            path: String::new(),
        })
    };
    let roots: Vec<_> = roots.iter().map(root).collect();
    let trees = Trees::read(&roots).map_err(|mistake| mistake.to_string())?;
    let show =
        |(path, file): (&OsStr, &File)| format!("{}={}", path.display(), String::from_utf8_lossy(&file.content).trim());
    Ok(trees.merged(&roots).into_iter().map(show).collect())
}

#[test]
fn the_first_root_wins_and_what_tools_leave_behind_is_left_out() {
    let project = folder_after(
        "mkdir -p a/.git a/out b/sub; echo 1 >a/x; echo 2 >b/x; echo 3 >b/sub/y; touch a/.git/HEAD
         touch a/out/results.json a/out/junit.xml; ln -s nowhere 'a/.#x'",
    );
    assert_eq!(merged(&project, &["a", "b"]).unwrap(), ["sub/y=3", "x=1"]);
    assert_eq!(merged(&project, &["b", "a"]).unwrap(), ["sub/y=3", "x=2"]);
}

#[test]
fn a_revision_has_its_own_files_links_and_submodules_and_leaves_the_working_tree_alone() {
    let project = folder_after(
        "git init -q; mkdir -p old/formula; echo 1 >old/x; echo 2 >beside; ln -s ../beside old/link
         (cd old/formula; git init -q; echo 3 >z; commit); commit
         (cd old/formula; echo 4 >z; commit); echo 5 >old/x; commit; echo 6 >old/x",
    );
    assert_eq!(merged(&project, &["HEAD~1:old"]).unwrap(), ["formula/z=3", "link=2", "x=1"]);
    assert_eq!(merged(&project, &["old"]).unwrap(), ["formula/z=4", "link=2", "x=6"]);
}

#[test]
fn a_folder_is_found_at_a_revision_after_it_was_renamed_and_a_wrong_name_says_what_is_missing() {
    let project = folder_after("git init -q; mkdir old; echo 1 >old/x; commit; mv old new; commit");
    assert_eq!(merged(&project, &["HEAD~1:old"]).unwrap(), ["x=1"]);
    assert!(merged(&project, &["HEAD~1:new"]).unwrap_err().contains("no such folder"));
    assert!(merged(&project, &["--help:new"]).unwrap_err().contains("has no revision `--help`"));
    assert!(merged(&folder_after("mkdir a"), &["HEAD:a"]).unwrap_err().contains("not a git repository"));
}

#[test]
fn a_tree_past_the_limit_is_refused_before_it_is_read() {
    assert!(merged(&folder_after("truncate -s 1G huge"), &["."]).unwrap_err().contains("past the limit"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_stays_in_the_tree_and_a_circle_of_links_is_named() {
    let project = folder_after(r#"mkdir a b; echo 1 >"a/$(printf 'caf\351')"; ln -s . b/again"#);
    assert_eq!(merged(&project, &["a"]).unwrap(), ["caf\u{fffd}=1"]);
    assert!(merged(&project, &["b"]).unwrap_err().contains("b/again"));
}
