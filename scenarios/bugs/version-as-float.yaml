description: Salt reads an unquoted version=3007.10 as the number 3007.1.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: 3007.9 -> 3007.10
  # On salt-call, since a job from the master that got as far as apt would meet restart-deadlock.
  via:
    - name: unquoted
      run: [salt-call, --local, --retcode-passthrough, pkg.install, salt-minion, "version=${{ upgrade.to }}"]
    - name: quoted
      run: [salt-call, --local, --retcode-passthrough, pkg.install, salt-minion, "version='${{ upgrade.to }}'"]
known_failures:
  - when: {via: unquoted}
    checks: [logs]
    observed: "^AttributeError: 'float' object has no attribute 'startswith'$"
    reason: >-
      The version arrives as a number. The report has 3007.1 installed; with apt, pkg.install crashes on
      the number before it installs anything.
    reference: https://github.com/saltstack/salt/issues/68620
  - when: {via: unquoted}
    checks: [exit-code, installed-version, running-version, stale-processes]
    observed: never began a transaction|3007\.9$|from before the upgrade lives on
    reason: Nothing was upgraded, so the old minion runs on.
