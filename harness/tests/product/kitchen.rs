//! `harness init --from kitchen.yml`

use crate::project::Project;

const KITCHEN: &str = r#"driver: {name: docker}
provisioner:
  name: salt_solo
  formula: web
  gpg_key: ABCD
  pillars: {top.sls: {base: {'*': [web]}}}
  state_top: {base: {'*': [web]}}
platforms:
  - name: debian-12-master
  - name: debian-12-3006-17
  - name: ubuntu-2204-master
  - name: rockylinux-9
  - name: gentoo-stage3
verifier: {name: inspec}
suites:
  - name: default
    excludes: [/^ubuntu/]
    provisioner:
      pillars_from_files: {web.sls: pillar.example}
      dependencies:
        - {name: base, path: vendor}
        - {name: users, repo: git, source: users-formula.git}
  - name: tls
    includes: [gentoo-stage3]
    provisioner:
      grains: {tier: front}
      pillars: {web.sls: {web: {mode: 0640, tls: yes}}}
"#;

fn formula() -> Project {
    let project = Project::without_engine();
    for file in ["web/init.sls", "_modules/web.py", "vendor/base/init.sls", "pillar.example"] {
        project.write(&format!("web formula/{file}"), "");
    }
    project.write("web formula/kitchen.yml", KITCHEN);
    project
}

#[test]
fn each_suite_becomes_a_valid_scenario_and_what_is_left_behind_is_listed() {
    let project = formula();
    let said = project.sh("harness init --from 'web formula/kitchen.yml'", 0).stdout;
    project.sh("harness validate", 0);
    insta::assert_snapshot!(
        [said, project.read("scenarios/kitchen-default.yaml"), project.read("scenarios/kitchen-tls.yaml")].join("\n")
    );
}

#[test]
fn an_import_that_cannot_be_whole_writes_nothing() {
    let project = formula();
    project.write("scenarios/kitchen-tls.yaml", "mine");
    project.sh("harness init --from 'web formula/kitchen.yml'", 2).says("already exists");
    for (old, new, said) in [("salt_solo", "chef_zero", "not salt_solo"), ("ABCD", "<%= ENV['KEY'] %>", "Ruby code")] {
        project.write("other.yml", KITCHEN.replace(old, new));
        project.sh("harness init other --from other.yml", 2).says(said);
    }
    assert_eq!(project.sh("cat scenarios/*", 0).stdout, "mine");
}
