//! The Windows and macOS cells of `upgrade-matrix`, carried out against a fake that answers as a healthy node is
//! believed to. It shows what would be sent, and nothing about how a real system takes it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Findings, Steps};
use crate::backend::Backends;
use crate::cache::Cache;
use crate::command::{Command, Exit, Os, Output};
use crate::event::Events;
use crate::guest::{self, Transcript};
use crate::image::BuildContext;
use crate::packages::{Offer, Store};
use crate::plan::tests::yaml;
use crate::plan::{self, Cell, Releases};
use crate::results::Status;
use crate::scenario::{self, Scenario};
use crate::testbed::{Allocation, Artifacts, Resources, Testbed, Timeline, settings};
use crate::transport::{Content, Transport, TransportError, Upload};

#[derive(Default)]
struct World {
    /// The last digits of the installed release.
    minor: Option<u32>,
    is_recorded: bool,
    install_log: String,
    /// Each once.
    sent: IndexSet<String>,
}

struct Fake {
    name: String,
    os: Os,
    world: Arc<Mutex<World>>,
}

impl World {
    fn section(&self, os: Os, name: &str) -> (String, u32) {
        let pid = self.minor.unwrap_or_default();
        let text = match (os, name) {
            (_, "installer") if self.is_recorded => "exited 0".into(),
            (_, "products" | "receipts" | "disabled") if self.minor.is_none() => String::new(),
            (Os::Windows, "service") if self.minor.is_none() => return (String::new(), 1060),
            (_, "service") if self.minor.is_none() => return (String::new(), 113),
            (_, "products") => format!(
                "\nHKEY_x\n    DisplayName    REG_SZ    Salt Minion 3006.{pid}\n    DisplayVersion    REG_SZ    30.06.{pid}"
            ),
            (Os::Windows, "service" | "pid") => format!("STATE : 4  RUNNING\nPID : {pid}"),
            (_, "start") => "    Start    REG_DWORD    0x2".into(),
            (Os::Windows, "processes") => format!("{pid} 4 1 ssm.exe\n1{pid} {pid} 2 salt-minion.exe"),
            (Os::Windows, "config" | "identity") => format!(r"C:\{name}"),
            (_, "receipts") => "com.saltstack.salt".into(),
            (_, "receipt:com.saltstack.salt") => format!("version: 3006.{pid}"),
            (_, "service") => format!("\tstate = running\n\tpid = {pid}"),
            (_, "processes") => format!("{pid} 1 Sat Dec 26 10:00:00 2026 salt-minion"),
            (_, "config" | "identity") => format!("root:wheel\t0644\t/{name}"),
            (Os::MacOs, "logs") => {
                "root:wheel\t0644\t/var/log/install.log\nroot:wheel\t0644\t/var/log/salt/minion".into()
            }
            (_, "logs") => r"C:\ProgramData\Salt Project\Salt\var\log\salt\minion".into(),
            (_, "disabled" | "missing" | "ports") => String::new(),
            _ => return (String::new(), 1),
        };
        (text, 0)
    }

    fn reply(&mut self, call: &Value) -> Value {
        self.sent.insert(format!("master sends {call}"));
        let value = match call["call"].as_str().unwrap() {
            "test.version" => json!(format!("3006.{}", self.minor.unwrap())),
            name if name.ends_with(".install") => {
                (self.minor, self.is_recorded) = (Some(29), name == "pkg.install");
                self.install_log += " installd[1]: PackageKit: ----- Begin install -----\n installd[1]: PackageKit: ----- End install -----\n";
                json!(true)
            }
            _ => json!(["test.ping"]),
        };
        json!({"success": true, "value": value})
    }
}

#[async_trait]
impl Transport for Fake {
    async fn run(&self, command: &Command) -> Result<Output, TransportError> {
        let (mut world, text) = (self.world.lock().unwrap(), command.to_string().replace("h''arness", "harness"));
        let frame = regex::Regex::new(r"(?m)^echo '?(harness\w{16})'? ([\w:.]+)(?:\n|; )(.*) 2>&1").unwrap();
        let mut stdout = String::new();
        for (_, [mark, name, line]) in frame.captures_iter(&text).map(|found| found.extract()) {
            world.sent.insert(format!("{} probes {name}: {line}", self.name));
            let (body, code) = world.section(self.os, name);
            stdout += &format!("{mark} {name}\n{body}\n{mark} {code}\n");
        }
        if text.contains("channel.py") {
            let request: Value = serde_json::from_slice(&command.stdin).unwrap();
            stdout = request["calls"]
                .as_array()
                .unwrap()
                .iter()
                .map(|call| world.reply(call))
                .collect::<Value>()
                .to_string();
        } else if self.os.is_linux() {
            stdout = "a key".into();
        } else if stdout.is_empty() {
            let line = match &command.program {
                crate::command::Program::Argv(words) if self.os == Os::Windows => crate::shell::cmd::join(words),
                _ => text,
            };
            if line.contains("installer.sh") || line.contains("msiexec.cmd") {
                world.minor = Some(28);
            }
            world.sent.insert(format!("{} runs {line}", self.name));
            stdout = if self.os == Os::Windows { "    CurrentBuildNumber    REG_SZ    20348" } else { "15.1" }.into();
        }
        Ok(Output { exit: Exit::Code(0), stdout, bytes: Vec::new(), stderr: String::new(), truncated: false })
    }

    async fn put(&self, files: &[Upload]) -> Result<(), TransportError> {
        for file in files {
            let shown = match &file.content {
                Content::Bytes(text) if !file.name().contains("bin") => String::from_utf8_lossy(text),
                _ => "".into(),
            };
            let lines: String = shown.lines().map(|line| format!("\n    {line}")).collect();
            self.world.lock().unwrap().sent.insert(format!("{} receives {}{lines}", self.name, file.name()));
        }
        Ok(())
    }

    async fn get(&self, guest: &str, host: &Path) -> Result<(), TransportError> {
        let mut world = self.world.lock().unwrap();
        world.sent.insert(format!("{} hands over {guest}", self.name));
        std::fs::write(host, if guest.ends_with("install.log") { &world.install_log } else { "" }).unwrap();
        Ok(())
    }

    fn attach(&self, _: &[String], _: bool) -> std::io::Result<tokio::process::Command> {
        unreachable!()
    }

    async fn hang_up(&self) {}
}

fn cell_of(platform: &str) -> Cell {
    let mut scenario = Scenario::load(&scenario::find("upgrade-matrix").unwrap()).unwrap();
    scenario.hosts.insert(platform.into(), yaml("admin@lent.invalid").decode().unwrap());
    let mut cell = plan::plan(&scenario, &[], &[platform.into()], &Releases::default()).unwrap().cells.remove(0).1;
    assert!(cell.skip.is_none());
    cell.timeouts.settle = Duration::from_millis(1);
    cell
}

async fn everything_sent_to(platform: &str) -> String {
    let (cell, folder) = (cell_of(platform), tempfile::tempdir().unwrap());
    let (backends, world) = (Backends::without_engine(folder.path()), Arc::<Mutex<World>>::default());
    let cache = Cache::at(folder.path().join("cache")).unwrap();
    let store = Store::new(BuildContext::new(
        backends.docker.clone(),
        cache,
        Events::new(drop),
        "run",
        backends.engine.clone(),
    ));
    let offers = cell.releases_of(1).map(|release| {
        let listing = cell.nodes[1].listing(&release.source);
        let url = listing.source.to_string().replace("{release}", release.version.as_str());
        let (files, pins) = (
            vec![(url.rsplit('/').next().unwrap().into(), "".into())],
            vec![(listing.main, release.version.to_string())],
        );
        world.lock().unwrap().sent.insert(format!("the host downloads from {url}"));
        (
            release.clone(),
            Offer {
                unpacked: Default::default(),
                version: release.version.clone(),
                files,
                pins,
                checksums: vec![],
                notes: vec![],
            },
        )
    });
    let (artifacts, trees) = (Artifacts::of(1, offers), Default::default());
    let given = Allocation {
        artifacts: &artifacts,
        group: "run-1".into(),
        position: 0,
        expected: None,
        shared: None,
        is_long_lived: false,
    };
    let transcript = Arc::new(Transcript::create(folder.path().join("logs")).unwrap());
    let (resources, timeline) =
        (Resources { store: &store, backends: &backends, trees: &trees }, Timeline::start(None, Events::new(drop)));
    let mut testbed = Testbed::new(resources, &cell, given, timeline, &transcript);
    for node in testbed.nodes.iter_mut().map(|node| Arc::get_mut(node).unwrap()) {
        node.connection.transport =
            Arc::new(Fake { name: node.plan.name.clone(), os: node.os(), world: world.clone() });
        (node.guest, node.loan) = (guest::of(&node.plan.platform, node.connection.clone(), |_| unreachable!()), None);
    }
    let (agent, findings) = (&testbed.nodes[1], Findings::of(&cell));
    agent.plan.platform.admits(&agent.guest.start(&settings::own_files(agent).unwrap()).await.unwrap()).unwrap();
    let (steps, mut verdicts) = (Steps::new(&testbed, &findings, Default::default()), String::new());
    for index in (0..cell.steps.len()).filter(|index| cell.steps[*index].nodes == [1]) {
        assert!(super::run(&steps, index).await.unwrap());
        for check in findings.lock().steps[index].checks.clone() {
            assert!([Status::Passed, Status::NotApplicable].contains(&check.verdict.status), "{check:?}");
            verdicts += &format!("\n{}: {}", check.id, check.verdict.observed.or(check.verdict.reason).unwrap());
        }
    }
    Vec::from_iter(world.lock().unwrap().sent.clone()).join("\n") + "\n" + &verdicts
}

#[tokio::test]
async fn the_windows_cell_is_carried_out_to_its_last_check() {
    insta::assert_snapshot!(everything_sent_to("windows-2022").await);
}

#[tokio::test]
async fn the_macos_cell_is_carried_out_to_its_last_check() {
    insta::assert_snapshot!(everything_sent_to("macos-15").await);
}
