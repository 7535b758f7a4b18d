use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::location::Location;
use crate::packages::Listing;
use crate::platform::Manager;
use crate::scenario::Scenario;
use crate::version::tests::{seeded, versions};
use crate::yaml::{self, InputError, Node, Place};

pub(crate) fn yaml(text: &str) -> Node {
    yaml::parse("test.yaml", Location::builtin("scenarios/test.yaml"), text.into()).unwrap()
}

/// The cells of a Salt scenario, against a fixed list of releases.
pub(crate) fn cells(body: &str, settings: &[(&str, &str)]) -> Result<Vec<Cell>, InputError> {
    let scenario = Scenario::from_node("t", &yaml(&format!("agent: salt\npackages: source\n{body}")))?;
    let list = versions("3006.1 3006.9 3006.10 3006.25 3006.28 3006.29 3007.14 3008.0rc1");
    let releases = Releases(
        [(
            Listing {
                source: Arc::new(scenario.named_source("source", &scenario.place)?),
                manager: Manager::Apt,
                main: "salt-minion".into(),
            },
            list,
        )]
        .into(),
    );
    let setting = |(axis, text): &(&str, &str)| Setting {
        axis: axis.to_string(),
        value: Node::text(text, Place::argument("--set", text)),
    };
    let plan = plan(&scenario, &settings.iter().map(setting).collect::<Vec<_>>(), &[], &releases)?;
    Ok(plan.cells.into_iter().map(|(_, cell)| cell).collect())
}

/// A key that reads each of the free axes that these tests use.
fn reader_of(matrix: &str) -> String {
    let axes = ["colour", "x", "y"]
        .into_iter()
        .filter(|axis| matrix.contains(&format!("{axis}: ")))
        .map(|axis| format!("{axis}: any"));
    format!(
        "known_failures: {{when: {{{}}}, checks: logs, observed: o, reason: r}}",
        axes.collect::<Vec<_>>().join(", ")
    )
}

fn ids(matrix: &str, settings: &[(&str, &str)]) -> Vec<String> {
    cells(&format!("matrix: {matrix}\n{}", reader_of(matrix)), settings)
        .unwrap()
        .into_iter()
        .map(|cell| cell.id.replace("t/debian-", ""))
        .collect()
}

fn steps(body: &str) -> Vec<String> {
    let cell = &cells(body, &[]).unwrap()[0];
    let names =
        |step: &Step| step.nodes.iter().map(|node| cell.nodes[*node].name.as_str()).collect::<Vec<_>>().join("+");
    cell.steps
        .iter()
        .filter(|step| !["enrol", "start", "restart"].contains(&step.name.as_str()))
        .map(|step| format!("{}: {}", names(step), step.name))
        .collect()
}

#[test]
fn every_spelling_of_a_path_is_one_cell_and_keeps_its_last_zero() {
    let matrix =
        "{platform: Debian-12, path: [3006.9->3006.10, 3006.9 → 3006.10, [3006.9, 3006.10], ['3006.9', '3006.10']]}";
    assert_eq!(ids(matrix, &[]), ["12/3006.9..3006.10/pkg.install"]);
}

#[test]
fn from_and_to_drop_equal_pairs_and_downgrades_unless_asked() {
    let matrix = "platform: debian-12, via: shell, from: {line: 3006, last: 2}, to: [3006.28, latest]";
    assert_eq!(ids(&format!("{{{matrix}}}"), &[]), ["12/3006.28..latest/shell", "12/3006.29..latest/shell"]);
    assert!(ids(&format!("{{{matrix}, downgrades: true}}"), &[]).contains(&"12/3006.29..3006.28/shell".into()));
    assert_eq!(
        ids("{platform: debian-12, via: shell, from: '>=3006.28', to: 3006.*}", &[]),
        ["12/3006.28..3006.29/shell"]
    );
}

#[test]
fn include_extends_the_cells_that_it_fits_and_is_otherwise_a_new_cell() {
    let matrix = "{platform: [debian-12, debian-13], path: 3006.28, exclude: {platform: '*-13'},
                   include: [{colour: red}, {platform: debian-12, colour: blue}, {platform: debian-13, path: 3006.29}]}";
    assert_eq!(ids(matrix, &[]), ["12/3006.28/colour=blue", "13/3006.29"]);
}

#[test]
fn set_replaces_an_axis_and_drops_the_includes_that_disagree() {
    let matrix = "{platform: debian-12, from: 3006.25, to: 3006.28, via: [shell, {name: own, call: x.y}],
                   include: [{platform: debian-13, path: 3006.1 -> 3006.9}, {platform: debian-13, path: 3006.9, via: local}]}";
    assert_eq!(ids(matrix, &[("via", "own")]), ["12/3006.25..3006.28/own", "13/3006.1..3006.9/own"]);
    assert_eq!(ids(matrix, &[("path", "3006.10")]), ["12/3006.10"]);
    assert_eq!(
        ids(matrix, &[("via", "shell"), ("to", "3006.29"), ("to", "3007.x")]),
        ["12/3006.25..3006.29/shell", "12/3006.25..3007.x/shell"]
    );
}

#[test]
fn the_default_flow_installs_sets_up_and_verifies_each_hop_under_the_newest_controller() {
    let body = "matrix: {platform: debian-12, path: 3006.25 -> latest -> 3006.x, word: hi}\n\
                setup: {run: 'echo ${{ matrix.word }}'}\nverify: {remote: test.ping}";
    insta::assert_snapshot!(steps(body).join("\n"), @r"
    master: install 3007.14
    minion: install 3006.25
    minion: run echo hi
    minion: upgrade to 3007.14
    minion: remote test.ping
    minion: upgrade to 3006.29
    minion: remote test.ping
    ");
}

#[test]
fn written_steps_reach_the_nodes_that_they_name() {
    let body = "nodes:\n  boss: {role: controller, version: 3006.25}\n  web: {platform: debian-12, count: 2}\n  \
                db: {platform: debian-13, version: 3006.29}\nsteps:\n- {install: 3006.10, node: web}\n- {run: 'true', node: db}\n\
                - {check: loader, node: db}\n- {upgrade: 3006.29, node: boss}\n- {upgrade: 3006.28, node: web-2}";
    insta::assert_snapshot!(steps(body).join("\n"), @r"
    boss: install 3006.25
    db: install 3006.29
    web-1+web-2: install 3006.10
    db: take the baseline
    db: run true
    db: check
    boss: upgrade to 3006.29
    web-2: upgrade to 3006.28
    ");
}

#[test]
fn installs_overlap_and_an_agent_that_comes_before_its_controller_is_enrolled_after_it() {
    let rounds = |body: &str| {
        let cell = &cells(&format!("matrix: {{platform: debian-12, path: 3006.28}}\n{body}"), &[]).unwrap()[0];
        let name = |step: &Step| format!("{} {}", step.name.split(' ').next().unwrap(), cell.nodes[step.nodes[0]].name);
        let round = |round: &[Step]| round.iter().map(name).collect::<Vec<_>>().join(" & ");
        cell.steps.chunk_by(|_, next| next.with_previous).map(round).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(rounds(""), "install master & install minion, restart master, enrol master, enrol minion, check minion");
    assert_eq!(
        rounds("steps: [{run: a}, {install: 3006.28, node: master}]"),
        "install minion, restart minion, run minion, install master, enrol master, enrol minion"
    );
    assert_eq!(rounds("controller: none"), "install minion, start minion, check minion");
}

#[test]
fn a_fleet_goes_up_controller_first_and_down_controller_last() {
    let body = "matrix: {platform: debian-12, path: 3006.28 -> 3006.29 -> 3006.25}\n\
                nodes: {boss: {role: [controller, agent]}, web: {count: 3}}\nsteps: [{upgrade: {batch: 2}}, {upgrade: next}]";
    insta::assert_snapshot!(steps(body).join("\n"), @r"
    boss+web-1+web-2+web-3: install 3006.28
    boss: upgrade boss to 3006.29
    web-1+web-2: upgrade web-1, web-2 to 3006.29
    web-3: upgrade web-3 to 3006.29
    web-1+web-2+web-3: upgrade web-1, web-2, web-3 to 3006.25
    boss: upgrade boss to 3006.25
    ");
    assert!(cells(body, &[]).unwrap()[0].warnings.is_empty());
}

#[test]
fn a_cell_that_cannot_run_or_would_prove_nothing_is_skipped_with_the_reason() {
    let skip = |matrix: &str| cells(&format!("matrix: {matrix}"), &[]).unwrap().remove(0).skip.unwrap().reason;
    assert!(skip("{platform: windows-2022, path: 3006.28 -> 3006.99}").contains("cannot run in a container"));
    assert_eq!(skip("{platform: wine, path: 3006.28 -> 3006.29, via: state}"), "salt has no via state on Windows");
    assert!(
        skip("{platform: wine, path: 3006.28}\nsetup: {run: x, shell: powershell}")
            .contains("PowerShell is not supported")
    );
    assert!(skip("{platform: debian-12, path: 3006.29 -> 3006.x}").contains("from 3006.29 to 3006.29"));
}

#[test]
fn each_mistake_gets_its_line_and_a_way_out() {
    let hop = "matrix: {platform: debian-12, path: 3006.28 -> 3006.29}\n";
    let bodies = [
        "matirx: {}".into(),
        "matrix: {platform: debain-12, path: 3006.28}".into(),
        "matrix: {platforms: debian-12, path: 3006.28}".into(),
        "matrix: {platform: debian-12, path: 3006.28 - 3006.29}".into(),
        "matrix: {platform: debian-12, path: 3006.28 -> 3006.30}".into(),
        "matrix: {platform: debian-12, path: 3006.28 -> 3006.29@rc}".into(),
        "matrix: {platform: debian-12, path: 3006.28 -> 3006.29, via: pkg.instal}".into(),
        "matrix: {platform: debian-12, from: 3006.29, to: 3006.28}".into(),
        "matrix: {platform: debian-12, path: 3006.28, exclude: {platfrom: x}}".into(),
        "matrix: {platform: debian-12}".into(),
        format!("{hop}checks: {{loadr: false}}"),
        format!("{hop}known_failures: {{when: {{vai: x}}, checks: logs, observed: o, reason: r}}"),
        format!("{hop}known_failures: {{checks: logs}}"),
        format!("{hop}setup: {{run: 'echo ${{{{ matrix.plat }}}}'}}"),
        format!("{hop}setup: {{run: a, remote: b}}"),
        format!("{hop}setup: {{run: a, timeout: 90}}"),
        format!("{hop}verify: {{remote: a, expect: {{exit: 0}}}}"),
        format!("{hop}verify: {{run: a, expect: {{stdout: {{}}}}}}"),
        format!("{hop}verify: {{fault: {{kill: package-manager, at: unpack}}}}"),
        format!("{hop}steps: {{run: 'true'}}"),
        format!("{hop}steps: {{upgrade: next, node: minoin}}"),
        format!("{hop}steps: {{upgrade: {{batch: 0}}}}"),
        format!("{hop}controller: none"),
        format!("{hop}setup: {{apply: ., node: master}}"),
        format!("{hop}setup: {{apply: {{tree: ., start: previous}}}}"),
        format!("{hop}setup: {{run: a, expect: {{changes: []}}}}"),
        format!("{hop}nodes: {{web: {{ports: 80}}}}"),
        format!("{hop}nodes: {{web: {{memory: 512}}}}"),
        format!("{hop}serve: {{wheels: --index-url=x}}"),
        format!("{hop}steps: [{{upgrade: next}}, {{install: 3006.29, node: master}}]"),
    ];
    let messages: Vec<_> = bodies.iter().map(|body: &String| cells(body, &[]).unwrap_err().to_string()).collect();
    insta::assert_snapshot!(messages.join("\n\n"));
}

#[test]
fn what_would_have_no_effect_is_refused() {
    let hop = |more: &str| format!("matrix: {{platform: debian-12, path: 3006.28 -> 3006.29{more}}}\n");
    for (body, says) in [
        (hop("") + "nodes: {web: {platform: debian-13}}", "no node of this cell would run on debian-12"),
        (hop("") + "nodes: {web: {version: 3006.25}}", "no node would go from 3006.28 to 3006.29"),
        (hop("") + "steps: [{upgrade: 3006.25}, {upgrade: next}]", "no node would go from 3006.28 to 3006.29"),
        ("matrix: {platform: debian-12, path: 3006.28}\nsteps: {install: 3006.25}".into(), "no node would get 3006.28"),
        (hop(", backend: qemu") + "nodes: {web: {backend: docker}}", "no node of this cell would run on qemu"),
        (hop(", via: detached") + "steps: {upgrade: {via: shell}}", "no upgrade would be sent by the via detached"),
        (hop(", vai: shell"), "nothing reads the axis `vai`"),
        (hop(", include: {log: info}"), "nothing reads the axis `log`"),
        (
            hop(", controller: 3006.29") + "steps: [{install: 3007.14, node: master}, {upgrade: next}]",
            "would not get this version",
        ),
        (
            "matrix: {platform: debian-12, path: 3006.28@source, packages: official}".into(),
            "would come from this source",
        ),
        (
            "matrix: {platform: debian-12, path: 3006.28}\nsteps: {run: a}\nchecks: {loader: {require: x}}".into(),
            "runs `loader`",
        ),
        (hop("") + "optional: rocyk-*", "names no platform"),
        (hop("") + "known_failures: {checks: logs, reason: r}", "add the line `observed: TEXT`"),
        (hop("") + "known_failures: {checks: logs, observed: '.*', reason: r}", "matches any text"),
        (hop("") + "verify: {run: a, expect: {absent: “b”}}", "curly quotes"),
    ] {
        let message = cells(&body, &[]).expect_err(&body).to_string();
        assert!(message.contains(says), "{message}");
    }
    assert!(cells(&(hop("") + "description: “a”\nverify: {run: '“a”', expect: {absent: b “c”}}"), &[]).is_ok());
}

#[test]
fn an_id_names_the_via_that_runs_and_none_where_nothing_is_upgraded() {
    assert_eq!(
        ids("{platform: debian-12, path: [3006.28, 3006.28 -> 3006.29], via: [local, shell]}", &[]),
        ["12/3006.28", "12/3006.28..3006.29/local", "12/3006.28..3006.29/shell"]
    );
    let cell = &cells("matrix: {platform: debian-12, path: 3006.28 -> 3006.29}\nsteps: {upgrade: {via: shell}}", &[])
        .unwrap()[0];
    assert_eq!((cell.id.as_str(), cell.axes["via"].as_str()), ("t/debian-12/3006.28..3006.29/shell", "shell"));
}

#[test]
fn verify_ends_a_cell_without_an_upgrade_and_a_managed_controller_is_confirmed_last() {
    let last = |body: &str| steps(&format!("matrix: {{platform: debian-12, path: 3006.28}}\n{body}")).pop().unwrap();
    assert_eq!(last("steps: {check: all}\nverify: {run: b}"), "minion: run b");
    let managed = "nodes: {boss: {role: [controller, agent]}}\nsteps:\n- apply: .\n- run: a\n";
    assert_eq!(last(managed), "boss: the controller still serves");
    assert_eq!(last(&format!("{managed}- fault: {{stop: salt-master}}")), "boss: stop salt-master");
}

#[test]
fn a_matrix_past_the_limit_is_refused_before_it_is_built() {
    let axes: String = (0..9).map(|axis| format!(", a{axis}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]")).collect();
    assert!(
        cells(&format!("matrix: {{platform: debian-12, path: 3006.28{axes}}}"), &[])
            .unwrap_err()
            .to_string()
            .contains("limit")
    );
}

#[test]
fn a_filter_is_a_whole_id_a_part_or_a_glob_and_a_bang_excludes() {
    let all = ["t/debian-12/1..2/a", "t/debian-12/1..2/a/x=1", "t/debian-13/1..2/b"];
    let picked = |filters: &[&str]| {
        let filters =
            Filters::new(&filters.iter().map(ToString::to_string).collect::<Vec<_>>(), |text| all.contains(&text))
                .unwrap();
        all.map(|id| filters.picks(id))
    };
    assert_eq!(picked(&["t/debian-12/1..2/a"]), [true, false, false]);
    assert_eq!(picked(&["x=1", "debian-*/b"]), [false, true, true]);
    assert_eq!(picked(&["debian", "!13"]), [true, true, false]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]
    #[test]
fn a_matrix_is_its_product_less_what_is_excluded(sizes in [1..4usize, 1..4usize], excluded in [0..4usize, 0..4usize]) {
let values = |size| serde_json::json!(Vec::from_iter(0..size));
let matrix = format!("{{platform: debian-12, path: 3006.28, x: {}, y: {}, exclude: {{x: {}, y: {}}}}}", values(sizes[0]), values(sizes[1]), excluded[0], excluded[1]);
let pairs = (0..sizes[0]).flat_map(|x| (0..sizes[1]).map(move |y| [x, y])).filter(|pair| *pair != excluded);
prop_assert_eq!(ids(&matrix, &[]), pairs.map(|[x, y]| format!("12/3006.28/x={x}/y={y}")).collect::<Vec<_>>()); }

#[test] fn distinct_values_get_distinct_ids_that_need_no_quoting(values in prop::collection::btree_set("[ a./*é'_-]{0,3}", 1..12)) {
        let ids = ids(&format!("{{platform: debian-12, path: 3006.28, x: {}}}", serde_json::json!(values)), &[]);
        prop_assert_eq!(ids.len(), values.len());
        prop_assert!(ids.iter().all(|id| crate::shell::quote(id) == *id && id.split('/').count() == 3));
    }
}
