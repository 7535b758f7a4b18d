description: Another process holds dpkg's lock when the upgrade arrives.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: 3006.28 -> 3006.29
  via: [pkg.install, detached]
  held: 30m
  include:
    # Salt's retries outlast a short lock. From the master, they would then meet restart-deadlock.
    - {platform: debian-12, path: 3006.28 -> 3006.29, via: local, held: 20s}
setup:
  - fault:
      hold: package-lock
      for: ${{ matrix.held }}
timeouts: {upgrade: 3m}
known_failures:
  - when: {held: 30m, via: pkg.install}
    checks: [job-returned, exit-code]
    observed: "^no return: timed out|^the installer never began a transaction$"
    reason: Salt tries again up to ten times, doubling its pause, and tells the master nothing meanwhile.
    reference: https://github.com/saltstack/salt/issues/60627
  - when: {held: 30m, via: detached}
    checks: [exit-code]
    observed: ^exit 100$
    reason: apt gives up at once, after the job has already reported success.
  - when: {held: 30m}
    checks: [installed-version, running-version, stale-processes]
    observed: 3006\.28$|from before the upgrade lives on
    reason: Nothing was upgraded, so the old minion runs on.
