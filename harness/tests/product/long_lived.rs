use crate::project::Project;

const SCENARIO: &str = "matrix: {platform: debian-12, path: 3.0}
steps:
  - run: echo once >>/root/runs
  - apply: ../scenarios/tree
";

fn state(text: &str) -> String {
    format!("grep -qsx {text} /root/greeting || echo {text} | tee /root/greeting")
}

#[test]
fn nodes_come_up_once_take_each_edit_survive_a_stop_and_belong_to_their_folder() {
    let project = Project::tiny(SCENARIO);
    let greeting = || project.sh("harness exec -- cat /root/runs /root/greeting", 0).stdout;
    project.write("scenarios/tree/all/greet.sh", state("hello"));
    project.sh("harness provision", 2).says("harness up");
    project.sh("harness up t", 0);
    let resources = project.resources();
    project.sh("harness up t", 0).says("is up");
    assert_eq!((greeting(), project.resources()), ("once\nhello\n".into(), resources.clone()));

    project.write("scenarios/tree/all/greet.sh", "echo cannot greet");
    project.sh("harness provision", 1).says("`greet` (script) in scenarios/tree/all/greet.sh failed");
    project.sh("harness up t", 1).says("its last run was red");
    project.write("scenarios/tree/all/greet.sh", state("goodbye"));
    project.sh("harness provision t", 0).says("passed on 3.0");
    assert_eq!(greeting(), "once\ngoodbye\n");

    project.sh(&format!("docker stop {} {}", resources[0], resources[1]), 0);
    project.sh("harness provision", 3).says("`harness up` starts it");
    project.sh("harness up t && harness provision", 0);

    project.sh("mkdir other && cp -a scenarios other && cd other && harness up t", 0);
    project.sh("cd other && harness exec -- rm /root/greeting && harness destroy", 0);
    assert_eq!(greeting(), "once\ngoodbye\n");

    project
        .sh("echo 'nodes: {agent: {config: {colour: red}}}' >>scenarios/t.yaml && harness provision", 2)
        .says("have changed in the scenario, and not on the nodes: the node `agent`");
    project.sh("sed -i 's/{agent:/{renamed:/' scenarios/t.yaml && harness provision", 2).says("other nodes");
    project.sh("harness destroy", 0);
    project.sh(&format!("docker inspect {}", resources[0]), 1);
}
