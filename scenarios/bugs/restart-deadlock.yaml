description: The package's restart waits for the job that is running the upgrade, until systemd kills the job.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: 3006.28 -> 3006.29
  via: [pkg.install, pkg.upgrade, state, cmd.run, detached, local, shell]
known_failures:
  - when: {via: [pkg.install, pkg.upgrade, state, cmd.run]}
    checks: [job-returned, service-state]
    observed: '^no return: the agent answers|^its stop timed out$'
    reason: >-
      The postinst's restart waits for the job, and the job waits for apt. After 90 s systemd kills the
      job, and its return is lost.
    reference: https://github.com/saltstack/salt/issues/63459
  - when: {via: cmd.run}
    checks: [exit-code, package-db]
    observed: the installer was killed|salt-minion \S+ is half-configured|^dpkg was interrupted
    reason: Unlike the pkg functions, cmd.run gives apt no scope of its own, so apt is killed with the job.
