description: The RPM's %pre stops the minion, which waits for the job that is running dnf.
agent: salt
packages: source
matrix:
  platform: debian-12-rpm
  path: [3006.26 -> 3006.27, 3006.28 -> 3006.29]
  via: pkg.install
  include:
    - {platform: debian-12-rpm, path: 3006.26 -> 3006.27, via: detached}
known_failures:
  - when: {to: 3006.27, via: pkg.install}
    checks: &lost [job-returned, service-state, exit-code, package-db]
    observed: &how "^no return: the agent answers|^its stop timed out$|BrokenPipeError|^dnf's last transaction is unfinished"
    reason: >-
      %pre stops the minion, which waits for the job that is running dnf. After 90 s systemd kills the job,
      and dnf dies on its next line of output.
    reference: https://github.com/saltstack/salt/issues/69656
  - when: {to: 3006.29, via: pkg.install}
    checks: *lost
    observed: *how
    reason: From 3006.28 %pre leaves the minion running, but the old package's %postun restarts it, to the same effect.
    reference: https://github.com/saltstack/salt/issues/69656
