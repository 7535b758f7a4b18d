use crate::project::{Project, RPM_PLATFORM};
use crate::server::Server;

fn registry(project: &Project, with_login: bool) -> Server {
    Server::start(|port| {
        let auth = if with_login { "auth: {htpasswd: {realm: test, path: htpasswd}}" } else { "" };
        let name = format!("registry-{port}.yml");
        project.write(&name, format!("version: 0.1\nstorage: {{filesystem: {{rootdirectory: storage}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\n{auth}"));
        let mut command = project.program("docker-registry");
        command.args(["serve", &name]);
        command
    })
}

/// Removes the images with a label, which the harness's own inherit from the one that they are made of.
struct Labelled<'a>(&'a Project, String);

impl Drop for Labelled<'_> {
    fn drop(&mut self) {
        let list = format!("docker images --filter label={} --format '{{{{.Repository}}}}:{{{{.Tag}}}}'", self.1);
        self.0.program("sh").args(["-c", &format!("{list} | xargs docker rmi")]).output().ok();
    }
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn a_platform_of_ones_own_is_pulled_with_or_without_a_login_or_built_and_is_made_bootable() {
    let project = Project::empty();
    let config = project.path("docker-config");
    let project = project.env("DOCKER_CONFIG", config.to_str().unwrap());
    project.sh("htpasswd -Bbc htpasswd me secret", 0);
    let (open, closed) = (registry(&project, false), registry(&project, true));
    let [public, private] = [&open, &closed].map(|server| format!("{}/distribution:1", server.address));
    let label = format!("harness.test={}", open.address);
    let _images = Labelled(&project, label.clone());

    // Like a distribution's own image: no systemd, and a policy that blocks every restart.
    let policy = r##"printf "#!/bin/sh\nexit 101" >"$1/usr/sbin/policy-rc.d""##;
    project.sh(
        &format!("mmdebstrap --quiet --variant=apt --customize-hook='{policy}' bookworm - | docker import --change 'LABEL {label}' - {public}"),
        0,
    );
    project.sh(&format!("docker push --quiet {public} && docker rmi {public}"), 0);

    project.write("scenarios/image/Dockerfile", format!("FROM {public}\nCOPY marker /\n"));
    project.write("scenarios/image/marker", "built");
    project.write_tiny(&format!(
        "platforms:
  public: {{packages: deb, image: '{public}'}}
  private: {{packages: deb, image: '{private}'}}
  built: {{packages: deb, dockerfile: image/Dockerfile}}
matrix: {{platform: [public, private, built], path: 3.0 -> 3.1}}
verify:
  - run: test ! -e /usr/sbin/policy-rc.d && test ${{{{ matrix.platform }}}} != built -o -e /marker"
    ));
    project.sh("harness run t /private/", 3).says("cannot be pulled").says("no basic auth credentials");
    project.sh(&format!("echo secret | docker login --username me --password-stdin {}", closed.address), 0);
    project.sh("harness run t /private/ /public/", 0).says("2 passed").says(&format!("pull {public}"));
    project.sh("harness run t /built/", 0);
}

#[test]
fn a_platform_of_another_architecture_is_skipped() {
    let other = if cfg!(target_arch = "aarch64") { "amd64" } else { "arm64" };
    let project = Project::tiny(&format!("matrix: {{platform: debian-12-{other}, path: 3.0}}"));
    project.sh("harness run t", 3).says("needs an engine on");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn an_image_without_tar_and_with_bash_4_4_runs_every_probe() {
    let project = Project::tiny(&format!("{RPM_PLATFORM}\ncontroller: none\nmatrix: {{platform: rpm, path: 3.0}}"));
    project.sh("harness run t", 0);
    let image = project.cell("t").0["inputs"]["images"]["rpm"].as_str().unwrap().to_owned();
    project.sh(r#"mkdir -p scenarios/poor/old && cd "${OLD_BASH:?scripts/test-slow sets it}" && cp -L --parents bin/bash lib/lib*.so.? "$OLDPWD/scenarios/poor/old""#, 0);
    project.write("scenarios/poor/tar.spec", "Name: tar\nVersion: 1\nRelease: 1\nSummary: tar\nLicense: none\n%description\n%post\nmv /opt/tar /bin/tar\n%files\n");
    project.write(
        "scenarios/poor/Dockerfile",
        format!(
            "FROM {image}
COPY . /opt/
RUN rpmbuild -bb --define '_rpmdir /srv/distribution' /opt/tar.spec \
&& rm -r /srv/distribution/repodata && createrepo_c /srv/distribution && dnf clean all \
&& mv /bin/tar /opt/tar && ln -sf /opt/old/bin/bash /bin/bash && chmod 0 /etc/shadow"
        ),
    );
    project.write(
        "scenarios/poor.yaml",
        r#"agent: tiny/agent.yaml
packages: source
platforms: {poor: {packages: rpm, dockerfile: poor/Dockerfile}}
matrix: {platform: poor, path: [3.0 -> 3.1, 3.0 -> 3.10]}
verify: {run: "bash --version | grep 'version 4.4' && stat -c %a /etc/shadow | grep 400"}"#,
    );
    project.sh("harness run poor", 1);
    assert_eq!(project.outcomes(), ["passed", "failed"]);
    assert_eq!(project.cell("3.10").with_status("failed"), ["stale-processes"]);
}
