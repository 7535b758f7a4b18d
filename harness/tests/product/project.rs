//! A user's folder with its own run records. The cache is the real one, so builds are shared.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The platform `rpm`: the stand-in, with a repository of what the fixture depends on.
pub const RPM_PLATFORM: &str = "platforms: {rpm: {base: debian-12-rpm, prepare: tiny/rpm-dependencies.sh}}";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    /// Both streams.
    pub text: String,
}

impl Project {
    pub fn empty() -> Self {
        Self { folder: tempfile::Builder::new().prefix("harness é ").tempdir().unwrap(), env: Vec::new() }
    }

    /// With the scenario `t`, for the fixture agent.
    pub fn tiny(body: &str) -> Self {
        let project = Self::empty();
        project.write_tiny(body);
        project
    }

    pub fn write_tiny(&self, body: &str) {
        self.write("scenarios/t.yaml", format!("agent: tiny/agent.yaml\npackages: source\n{body}"));
        std::os::unix::fs::symlink(repository().join("fixtures/tiny"), self.path("scenarios/tiny")).unwrap();
    }

    pub fn without_engine() -> Self {
        let project = Self::empty();
        let socket = format!("unix://{}", project.path("no.sock").display());
        project.env("DOCKER_HOST", &socket)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program with this project's folder and environment, and `harness` on its path.
    pub fn program(&self, program: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_harness")).parent().unwrap();
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdin(Stdio::null()).envs(self.env.iter().cloned()).env("NO_COLOR", "1");
        command.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        command.env("HARNESS_STATE_DIR", self.path("state"));
        command
    }

    /// Runs a shell line, which must exit with `code`.
    #[track_caller]
    pub fn sh(&self, line: &str, code: i32) -> Ran {
        let output = self.program("sh").args(["-c", line]).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let text = stdout.clone() + &String::from_utf8_lossy(&output.stderr);
        let ran = Ran { code: output.status.code().unwrap(), stdout, text };
        assert_eq!(ran.code, code, "{line}\n{}", ran.text);
        ran
    }

    pub fn results(&self) -> Value {
        serde_json::from_str(&self.read("harness-results/results.json")).unwrap()
    }

    pub fn cells(&self) -> Vec<Cell> {
        self.results()["cells"].as_array().unwrap().iter().cloned().map(Cell).collect()
    }

    pub fn outcomes(&self) -> Vec<String> {
        self.cells().iter().map(|cell| cell.text("outcome").into()).collect()
    }

    #[track_caller]
    pub fn cell(&self, part_of_id: &str) -> Cell {
        self.cells().into_iter().find(|cell| cell.text("id").contains(part_of_id)).unwrap()
    }

    /// The containers, networks and volumes of the last run.
    pub fn resources(&self) -> Vec<String> {
        let filter = format!("--quiet --filter label=harness.run={}", self.results()["run"].as_str().unwrap());
        let listing = format!("docker ps --all {filter} && docker network ls {filter} && docker volume ls {filter}");
        self.sh(&listing, 0).stdout.lines().map(Into::into).collect()
    }

    /// The same, with the folders of machines and every process that works in one.
    pub fn leftovers(&self) -> Vec<String> {
        let listing = r#"find "$PWD/state" -path '*/machines/*/*' -prune -print
            find /proc/[0-9]*/cwd -maxdepth 0 -lname "$PWD/state/*" 2>/dev/null || true"#;
        self.sh(listing, 0).stdout.lines().map(Into::into).chain(self.resources()).collect()
    }

    /// Starts `harness run t`, and returns once its progress in the file `log` shows `part`.
    #[track_caller]
    pub fn run_until(&self, part: &str) -> Child {
        self.start_until("exec harness run t", part)
    }

    #[track_caller]
    pub fn start_until(&self, line: &str, part: &str) -> Child {
        self.write("log", "");
        let log = || fs::File::options().append(true).open(self.path("log")).unwrap();
        let mut child = self.program("sh").args(["-c", line]).stdout(log()).stderr(log()).spawn().unwrap();
        wait_until(part, || self.read("log").contains(part) || child.try_wait().unwrap().is_some());
        assert!(self.read("log").contains(part), "{}", self.read("log"));
        child
    }

    #[track_caller]
    pub fn interrupt(&self, mut child: Child) {
        self.sh(&format!("kill -INT {}", child.id()), 0);
        assert_eq!(child.wait().unwrap().code(), Some(130), "{}", self.read("log"));
    }
}

/// A test that fails half-way leaves no containers either.
impl Drop for Project {
    fn drop(&mut self) {
        if self.path("state").exists() {
            self.program("sh").args(["-c", "harness destroy --all; harness clean"]).output().ok();
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        assert!(self.text.contains(part), "no `{part}` in:\n{}", self.text);
        self
    }
}

pub struct Cell(pub Value);

impl Cell {
    pub fn text(&self, key: &str) -> &str {
        self.0[key].as_str().unwrap_or_default()
    }

    pub fn checks(&self) -> &[Value] {
        self.0["checks"].as_array().unwrap()
    }

    pub fn with_status(&self, status: &str) -> Vec<&str> {
        self.checks()
            .iter()
            .filter(|check| check["status"] == status)
            .map(|check| check["id"].as_str().unwrap())
            .collect()
    }

    /// The check failed, and what it observed or its evidence holds `part`.
    #[track_caller]
    pub fn fails(&self, id: &str, part: &str) -> &Self {
        let fits = |check: &Value| {
            check["id"] == id
                && check["status"] == "failed"
                && format!("{} {}", check["observed"], check["evidence"]).contains(part)
        };
        assert!(self.checks().iter().any(fits), "{id} did not fail with `{part}`: {:#}", self.0);
        self
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(900);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Each cell's id and outcome, and the status of each of its checks.
pub fn verdicts(results: &Value) -> Vec<String> {
    let checks = |cell: &Value| {
        cell["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|check| format!(" {}={}", check["id"], check["status"]))
            .collect::<String>()
    };
    let mut lines: Vec<_> = results["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cell| format!("{} {}{}", cell["id"], cell["outcome"], checks(cell)))
        .collect();
    lines.sort();
    lines
}
