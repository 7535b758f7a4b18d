description: A minion that upgrades itself kills apt with its own service, and leaves dpkg interrupted.
agent: salt
# Salt 2015.8 from its unmodified source, in packaging that re-creates the Debian packages of the time.
sources:
  as-shipped: {recipe: ../../fixtures/salt-2015}
  with-killmode: {recipe: ../../fixtures/salt-2015, env: {KILL_MODE: process}}
matrix:
  platform: debian-12
  path: 2015.8.3 -> 2015.8.5
  packages: as-shipped
  via: [pkg.install, pkg.upgrade, cmd.run, detached, local, shell]
  include:
    - {platform: debian-12, path: 2015.8.3 -> 2015.8.5, packages: with-killmode, via: pkg.install}
known_failures:
  - when: {packages: as-shipped, via: [pkg.install, pkg.upgrade, cmd.run]}
    checks: [job-returned, exit-code, package-db, installed-version, service-state, agent-answers]
    observed: (service|it) is inactive$|the installer was killed|dpkg was interrupted|^salt-minion 2015.8.3 is half-configured|^salt-(minion|common) is at 2015.8.3
    reason: >-
      The old package's prerm stops the service. Its unit has no KillMode=process, so systemd also kills
      the job and the apt that it started.
    reference: https://github.com/saltstack/salt/issues/30937
