use crate::project::{Project, repository};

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
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    let mut count = 0;
    for page in pages.chain([repository().join("README.md")]) {
        for example in std::fs::read_to_string(&page).unwrap().split("```yaml\n").skip(1) {
            let example = example.split("```").next().unwrap();
            let has = |key: &str| example.lines().any(|line| line.starts_with(key));
            let agent = if has("agent:") { "" } else { "agent: salt\n" };
            let matrix = if has("agent:") || has("matrix:") {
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
