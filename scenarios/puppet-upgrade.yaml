description: Puppet agents upgrade themselves through a catalog. The cells share one server.
agent: puppet
packages: debian
matrix:
  platform: debian-12
  # Debian 12's security update, and Debian 13's release.
  path: [7.23.0-1 -> 7.23.x, 7.23.x -> 8.10.x]
