description: The RPM's %pre stops the minion, which waits for the job that is running dnf.
agent: salt
packages: source
matrix:
  platform: debian-12-rpm
  path: [3006.26 -> 3006.27, 3006.28 -> 3006.29]
  via: pkg.install
