# What `harness doctor --platform` runs on Linux. A step with `expect` lets the next one run if it fails.
agent: ../../fixtures/tiny/agent.yaml
packages: source
controller: {platform: debian-12}
matrix: {platform: debian-12, path: 3.0 -> 3.1}
steps:
  - name: bash is 4.4 or newer
    run: bash -c 'echo $BASH_VERSION; ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404))'
    expect: &succeeds {exit: 0}
  - name: the usual tools are there
    run: |
      for tool in awk cksum comm dd find findmnt getconf grep pgrep pkill sed sha256sum stat tar timeout xargs; do
        command -v $tool >/dev/null || echo "$tool is missing"
      done
    expect: {exit: 0, stdout: {absent: missing}}
  - name: systemd is 239 or newer, and starts a service
    run: |
      systemctl --version | awk 'NR == 1 { print; exit $2 < 239 }'
      systemd-run --wait --quiet true
    expect: *succeeds
  - name: the journal keeps what is logged
    run: |
      systemd-run --wait --quiet echo "harness-doctor-$$"
      sleep 1
      journalctl --sync
      journalctl --boot --output=cat | grep -x "harness-doctor-$$"
    expect: *succeeds
  - name: the memory maps of other users' processes can be read
    run: cat /proc/1/maps >/dev/null
    expect: *succeeds
  - name: nothing forbids a package to restart its service
    run: test ! -e /usr/sbin/policy-rc.d || { ls -l /usr/sbin/policy-rc.d; exit 1; }
    expect: *succeeds
  - name: packages are installed whole
    run: "! grep -rsE '^(path-exclude|tsflags *=.*nodocs)' /etc/dpkg/dpkg.cfg.d /etc/dnf/dnf.conf | grep ."
    expect: *succeeds
  - name: the package manager is apt or dnf 4
    run: command -v apt-get || { dnf --version | grep '^4\.'; }
    expect: *succeeds
  - install: 3.0
  - upgrade: next
  - name: the test agent is removed
    run: |
      systemctl stop tiny-agent
      if rpm --query --quiet tiny-agent; then rpm --erase tiny-agent tiny-tools; else dpkg --purge tiny-agent tiny-tools; fi
      rm -rf /etc/tiny /var/lib/tiny /var/log/tiny-agent.log
