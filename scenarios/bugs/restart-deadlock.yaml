description: The package's restart waits for the job that is running the upgrade, until systemd kills the job.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: 3006.28 -> 3006.29
  via: [pkg.install, pkg.upgrade, state, cmd.run, detached, local, shell]
