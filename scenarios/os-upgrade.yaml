description: Debian 12 is upgraded to 13 under a Salt minion, which keeps its version.
agent: salt
packages: source
matrix:
  platform: debian-12 -> debian-13
  path: 3006.29
