use crate::project::{Project, RPM_PLATFORM, repository};
use crate::server::Server;

/// Builds releases of the fixture on the host, as a user's own CI would, into the folder `out`.
fn build(project: &Project, versions: &str) {
    let recipe = repository().join("fixtures/tiny/recipe");
    let one = format!("mkdir $v.$f && cd $v.$f && bash {recipe:?}/build.sh $v $f >log 2>&1 && cp out/* \"$OUT\"");
    let all = format!(
        "export OUT=$PWD/out; mkdir -p out; cd $(mktemp -d); for v in {versions}; do for f in deb rpm; do ({one}) || exit; done; done; rm -r $PWD"
    );
    project.sh(&all, 0);
}

fn publish(project: &Project, site: &str) {
    project.sh(&format!("bash {:?} out {site} project api/key/public", repository().join("fixtures/publish.sh")), 0);
}

pub fn serve(project: &Project) -> Server {
    Server::start(|port| {
        let mut command = project.program("python3");
        command.args(["-m", "http.server", "--bind", "127.0.0.1", &port.to_string()]);
        command
    })
}

#[test]
fn official_debs_are_listed_verified_and_cached_and_mix_with_a_candidate_from_a_folder() {
    official_packages_on("debian-12", "project-deb");
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn official_rpms_are_listed_verified_and_cached_and_mix_with_a_candidate_from_a_folder() {
    official_packages_on("rpm", "project-rpm");
}

fn official_packages_on(platform: &str, folder: &str) {
    let project =
        Project::tiny(&format!("{RPM_PLATFORM}\nmatrix: {{platform: {platform}, path: 3.0 -> latest -> 3.16@rc}}"));
    build(&project, "3.0 3.1");
    publish(&project, "site");
    project.sh("rm -r out", 0);
    build(&project, "3.16");
    let server = serve(&project);
    let project = project.env("HARNESS_OFFICIAL_URL", &format!("http://{}/site", server.address));
    let run = "harness run t --packages official --source 'rc={dir: out}' --no-snapshots";

    project.sh(&format!("{run} --offline"), 3).says("--offline forbids the network");
    project.sh(&format!("{run} --set 'path=3.0 -> 3.2 -> 3.16@rc'"), 2).says("the nearest are 3.0, 3.1");
    project.sh(run, 0).says("1 passed").says(folder).says("the folder out");
    let cell = project.cell("t");
    let running = cell.checks().iter().filter(|check| check["id"] == "running-version");
    assert_eq!(running.map(|check| check["observed"].clone()).collect::<Vec<_>>(), ["3.1", "3.16"]);

    // The server also serves as the proxy, for a name that exists nowhere else.
    project.sh("mkdir -p http:/mirror.invalid && cp -r site http:/mirror.invalid", 0);
    let proxied = format!(
        "http_proxy=http://{} HARNESS_OFFICIAL_URL=http://mirror.invalid/site harness list t --packages official",
        server.address
    );
    let cells = project.sh(&format!("{proxied} --set from=3.* --set to=3.*"), 0).stdout;
    assert_eq!(cells, format!("t/{platform}/3.0..3.1/job\n"));

    drop(server);
    project.sh(&format!("{run} --offline"), 0);
    project.sh(run, 3).says("cannot list the packages of http://127.0.0.1");
    assert_eq!(project.outcomes(), ["error"]);
}

#[test]
fn a_wrong_key_a_changed_package_and_a_missing_signature_are_each_an_error() {
    let project = Project::empty();
    build(&project, "3.0");
    for site in ["other", "changed", "unsigned"] {
        publish(&project, site);
    }
    project.sh(
        "for file in changed/*/pool/*.deb changed/*/*.rpm; do printf x | dd of=$file bs=1 seek=900 conv=notrunc; done",
        0,
    );
    project.sh("cp out/*.rpm unsigned/project-rpm && createrepo_c unsigned/project-rpm && rm unsigned/*/dists/stable/InRelease", 0);
    let server = serve(&project);
    let source = |site: &str, signer: &str| {
        let url = format!("http://{}/{site}/project", server.address);
        format!("{{repo: {{deb: '{url}-deb', rpm: '{url}-rpm'}}, key: ../{signer}/api/key/public}}")
    };
    let sources = format!(
        "{{wrong-key: {}, changed: {}, unsigned: {}}}",
        source("other", "changed"),
        source("changed", "changed"),
        source("unsigned", "unsigned")
    );
    project.write_tiny(&format!("{RPM_PLATFORM}\nsources: {sources}\nmatrix: {{platform: [debian-12, rpm], path: 3.0, packages: [wrong-key, changed, unsigned]}}"));
    project.sh("harness run t", 3).says("6 error");
    let causes =
        ["NO_PUBKEY", "Hash Sum mismatch", "Release file", "no good signature", "checksum", "no good signature"];
    for (cell, cause) in project.cells().iter().zip(causes) {
        assert!(cell.text("reason").contains(cause), "{cause}: {}", cell.0);
    }
}

#[test]
#[ignore = "slow: `scripts/test-slow fixture` runs it"]
fn dev_is_the_working_tree_as_it_is_now_without_what_git_ignores() {
    let project = Project::tiny(
        "matrix: {platform: debian-12, path: 3.0 -> dev}\nverify: {remote: modules, expect: {contains: '${{ secrets.MODULE }}', absent: ignored}}",
    );
    project.sh("git init -q tree && echo ignored.sh >tree/.gitignore && touch tree/ignored.sh tree/first.sh", 0);
    project.sh("MODULE=first harness run t --packages '{checkout: tree}'", 0).says("the checkout tree");
    project.sh("touch tree/second.sh && MODULE=second harness run t --source 'mine={checkout: tree}'", 0);
    project.sh("MODULE=unused  harness run t", 2).says("`dev` needs exactly one checkout");
}

#[test]
fn a_folder_holds_a_version_for_each_revision_and_apt_picks_what_they_depend_on() {
    let project = Project::tiny(
        "controller: none\nmatrix: {platform: debian-12, path: [3.0-1 -> 3.0-2, 3.0 -> latest], via: shell}\nverify: {run: dpkg -s helper && ! apt-cache show unused}",
    );
    build(&project, "3.0");
    project.write(
        "repack.sh",
        r#"set -e
rm out/*.rpm
for file in out/*.deb; do
  for version in 3.0-2 1:2.0-1; do
    rm -rf x; dpkg-deb --raw-extract "$file" x
    sed -i "s/^Version:.*/Version: $version/; s/^Depends: jq/Depends: absent | virtual, jq/" x/DEBIAN/control
    dpkg-deb --root-owner-group --build x "${file%.deb}-${version#*:}.deb"
  done
done
for name in helper unused; do
  mkdir -p $name/DEBIAN
  printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' $name >$name/DEBIAN/control
  [ $name = unused ] || echo 'Provides: virtual' >>$name/DEBIAN/control
  dpkg-deb --root-owner-group --build $name out
done"#,
    );
    project.sh("sh repack.sh && harness run t --packages '{dir: out}' --no-snapshots", 0).says("2 passed");
    let installed = |cell: &str| {
        let cell = project.cell(cell);
        cell.checks().iter().find(|check| check["id"] == "installed-version").unwrap()["observed"].to_string()
    };
    assert!(installed("3.0-2").contains("tiny-agent 3.0-2") && installed("latest").contains("tiny-agent 1:2.0-1"));
}

#[test]
fn downloads_are_counted_and_an_unmet_dependency_is_named_before_any() {
    let project = Project::empty();
    project.write(
        "pack.sh",
        r#"set -e; mkdir -p out
pack() {
  mkdir -p $1$2/DEBIAN
  printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDepends: %s\nDescription: none\n' $1 $2 "$3" >$1$2/DEBIAN/control
  dpkg-deb --root-owner-group --build $1$2 out
}
pack top 1 "$(seq -s, -f part%g 9)"; pack top 2 'part1, middle'; pack middle 2 deep; pack deep 2 nowhere-to-be-had
for number in $(seq 9); do pack part$number 1 bash; done"#,
    );
    build(&project, "3.0");
    project.sh("sh pack.sh", 0);
    publish(&project, "site");
    let server = serve(&project);
    let source = format!("{{repo: 'http://{}/site/project-deb', key: site/api/key/public}}", server.address);
    project.write(
        "t.yaml",
        format!("agent: {{package: top}}\npackages: {source}\nmatrix: {{platform: debian-12, path: 1}}"),
    );
    let refused = project.sh("harness run t.yaml --set path=2", 3);
    assert!(!refused.says("deep needs nowhere-to-be-had").text.contains("downloaded"));
    project.sh("harness run t.yaml", 0).says("downloaded 10 of 10");
}
