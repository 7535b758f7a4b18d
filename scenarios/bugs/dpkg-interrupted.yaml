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
