# What `harness doctor --platform` runs on macOS. Only the steps before `install` run, so Salt is never installed.
agent: salt
controller: none
matrix: {platform: macos-15, path: 3006.29}
steps:
  - name: commands run as root
    run: test "$(id -u)" = 0
    expect: &succeeds {exit: 0}
  - name: the usual tools are there
    run: |
      for tool in bash installer launchctl perl pgrep pkgutil plutil tar; do
        command -v $tool >/dev/null || echo "$tool is missing"
      done
    expect: {exit: 0, stdout: {absent: missing}}
  - name: launchd's answers and a file's owner can be read
    expect:
      service: {name: com.apple.logd, active: true}
      file: {path: /etc/hosts, owner: root}
  - name: a package installs, and leaves a receipt and its lines in install.log
    run: |
      cd "$(mktemp -d)"
      mkdir root && touch root/file
      pkgbuild --root root --install-location /var/lib/harness/doctor --identifier org.harness.doctor --version 1.0 a.pkg
      before=$(wc -c </var/log/install.log)
      bash /var/lib/harness/bin/installer.sh "$PWD/a.pkg"
      sleep 2
      tail -c "+$((before + 1))" /var/log/install.log | grep ' installd\[.*PackageKit: ----- End install -----'
      rm -r "$PWD"
    expect:
      exit: 0
      package: {name: org.harness.doctor, version: "1.0"}
  - name: the test package is removed
    run: pkgutil --forget org.harness.doctor
    expect: *succeeds
  - install: 3006.29
