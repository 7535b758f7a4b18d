use crate::project::Project;

#[test]
fn a_controller_and_its_agents_each_have_their_own_version_and_steps() {
    let project = Project::tiny(
        r#"
nodes:
  boss: {role: controller, version: 3.0}
  web: {platform: debian-12, count: 2, config: {colour: red}}
  db: {platform: debian-12, version: 3.1, id: db.example}
steps:
  - install: 3.0
    node: web
  - upgrade: 3.1
    node: boss
    expect: {package: {name: tiny-controller, version: 3.1}, service: tiny-controller}
  - upgrade:
      to: 3.1
      via: {name: own, call: run, args: ["echo ${{ node.id }} >/root/own && ${{ upgrade.command }}"]}
    node: web-2
    expect: {file: {path: /root/own, content: web-2}}
  - remote: version
    node: web-1
    expect: {equals: 3.0}
  - run: cat /etc/tiny/agent.d/harness.yaml
    node: web
    expect: {stdout: {contains: "colour: red"}}
  - copy: {from: files, to: /opt/files}
  - write: {path: /opt/note, content: "3.10", mode: 0600}
    expect: {file: {path: /opt/note, owner: root, mode: 600, content: 3.10}}
  - run: systemd-run --on-active=1 --timer-property=AccuracySec=1 /opt/files/sub/mark.sh
  - wait: test -e /run/marked
  - remote: {call: json, args: [{a: [3.10]}]}
    expect: {json: {a.0: "3.10", b: {absent: true}}}
  - check: [package-db, agent-answers, identity]
"#,
    );
    project.write("scenarios/files/sub/mark.sh", "#!/bin/sh\ntouch /run/marked\n");
    project.sh("harness run t --no-snapshots", 0);

    let cell = project.cell("t");
    let answered = cell.checks().iter().filter(|check| {
        check["id"] == "agent-answers" && check["hop"]["via"] == "shell" && check["status"] == "passed"
    });
    assert_eq!(answered.map(|check| check["node"].as_str().unwrap()).collect::<Vec<_>>(), ["web-1", "web-2", "db"]);
    assert!(project.read("harness-results/logs/t/db.journal.log").contains("tiny-agent"));
    assert_eq!(project.resources(), [""; 0]);
}

#[test]
fn each_failed_expectation_points_at_its_line_and_a_failed_script_ends_the_cell() {
    let project = Project::tiny(
        r#"matrix: {platform: debian-12, path: 3.0}
steps:
  - name: lines
    run: printf 'a\nb\n'; echo ${{ secrets.TOKEN }} >&2; exit 2
    expect:
      exit: 0
      stdout: "a\nc"
      stderr: {matches: ^$}
  - name: node
    expect:
      file: [/nowhere, {path: /etc/passwd, mode: 600}, {path: /etc, exists: false}]
      service: {name: tiny-agent, enabled: false}
      package: {name: tiny-agent, version: 3.1}
  - {name: call, remote: nonsense, expect: {absent: x}}
  - run: rm /usr/lib/tiny/modules/disk.sh
  - check: loader
  - name: script
    run: |
      false
      true
  - run: "true"
"#,
    )
    .env("TOKEN", "s3cr3t-value");
    let ran = project.sh("harness run t", 1);
    ran.says("scenarios/t.yaml:8").says("scenarios/t.yaml:9").says("| -c").says("| +b").says("observed:  ***");

    let cell = project.cell("t");
    let failed = [vec!["step:lines"; 3], vec!["step:node"; 5], vec!["step:call", "loader", "step:script"]].concat();
    assert_eq!(cell.with_status("failed"), failed);
    assert_eq!(cell.0["not_run"], serde_json::json!(["run true"]));
    project.sh("grep -r s3cr3t harness-results", 1);
    assert!(!ran.text.contains("s3cr3t"));
}

#[test]
fn a_wait_that_never_holds_fails_at_its_deadline() {
    let project =
        Project::tiny("matrix: {platform: debian-12, path: 3.0}\nsteps: {name: w, wait: test -e /never, timeout: 1s}");
    project.sh("harness run t", 1);
    project.cell("t").fails("step:w", "timed out after 1 s: exit 1");
}
