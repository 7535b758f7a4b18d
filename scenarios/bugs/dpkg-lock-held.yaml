description: Another process holds dpkg's lock when the upgrade arrives.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: 3006.28 -> 3006.29
  via: [pkg.install, detached, local]
  held: [30m]
  include:
    - {platform: debian-12, path: 3006.28 -> 3006.29, via: local, held: 40s}
setup:
  - fault:
      hold: package-lock
      for: ${{ matrix.held }}
timeouts: {upgrade: 3m}
