use std::path::{Path, PathBuf};

use regex::Regex;

use crate::project::{Project, repository};

fn pages() -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(repository().join("docs")).into_iter().map(|it| it.unwrap().path().to_owned());
    let pages = files.filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    pages.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name))).collect()
}

fn read(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_and_every_page_is_linked_to() {
    let (link, mut unlinked) = (Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap(), pages());
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |name: &str| read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == name);
            if !target.exists() || found.get(2).is_some_and(|name| !has(name.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            unlinked.retain(|other| found[1].is_empty() || other.canonicalize().ok() != target.canonicalize().ok());
        }
    }
    assert_eq!(broken, [""; 0]);
    assert_eq!(unlinked, [repository().join("README.md")]);
}

/// A block of YAML is saved under the name in its first line. A command exits 0 unless its comment says otherwise. Each line
/// of a block of text must be in the output of the commands before it, but for its numbers and what `…` stands for.
#[test]
fn the_tutorials_commands_work_and_print_what_it_shows() {
    let (project, tutorial) = (Project::empty(), read(&repository().join("docs/tutorial.md")));
    project.sh("mkdir scripts && ln -s \"$(command -v harness)\" scripts", 0);
    let number = Regex::new(r"\b\d+ s\b|\[\d\d:\d\d\]").unwrap();
    let (mut printed, mut compared) = (String::new(), 0);
    for block in tutorial.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml", text) => project.write(text.lines().next().unwrap().strip_prefix("# ").unwrap(), text),
            ("sh", lines) => {
                let run = |line: &str| project.sh(line, i32::from(line.ends_with("# exits 1"))).text;
                printed = lines.lines().map(run).collect();
            }
            ("text", shown) => {
                for part in shown.split(['\n', '…']).flat_map(|part| number.split(part)) {
                    assert!(printed.contains(part.trim()), "no `{part}` in:\n{printed}");
                }
                compared += 1;
            }
            other => panic!("the tutorial has a block of an unknown kind: {other:?}"),
        }
    }
    assert!(compared >= 3);
}

/// An example that starts with `agent:` is a whole scenario. Any other is added to a small one.
#[test]
fn every_yaml_example_in_the_documents_is_valid() {
    let project = Project::without_engine();
    for file in [
        "dist/x.deb",
        "files/upgrade.sls",
        "files/upgrade.yaml",
        "files/x.sh",
        "salt/setup.py",
        "staging.asc",
        "images/Dockerfile",
    ] {
        project.write(file, "\n");
    }
    ["pillar/top.sls", "files/key", "images/rocky-9.qcow2", "files/setup.exe"]
        .iter()
        .for_each(|file| project.write(file, ""));
    project.sh("git init -q && git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm t", 0);
    project.sh("git update-ref refs/remotes/origin/main HEAD", 0);
    let mut count = 0;
    for page in pages() {
        for example in read(&page).split("```yaml\n").skip(1) {
            let example = example.split("```").next().unwrap();
            let has = |key: &str| example.lines().any(|line| line.starts_with(key));
            let agent = if has("agent:") || has("extends:") { "" } else { "agent: salt\n" };
            let matrix = if agent.is_empty() || has("matrix:") {
                ""
            } else {
                "matrix: {platform: debian-12, path: 3006.28 -> 3006.29}\n"
            };
            project.write("example.yaml", [agent, matrix, example].concat());
            project.sh(&format!("harness validate example.yaml # from {}", page.display()), 0);
            count += 1;
        }
    }
    assert!(count > 5);
}
