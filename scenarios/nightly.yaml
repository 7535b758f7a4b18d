description: Salt's official packages on every platform, as `scripts/nightly` runs them.
agent: salt
packages: official
matrix:
  platform: [debian-12, debian-13, ubuntu-22.04, ubuntu-24.04, rocky-8, rocky-9, almalinux-9, rhel-9, amazonlinux-2023]
  # Names, so that a cell keeps its id, and its history, when a release comes out.
  path: [3006.25 -> 3006.x, 3006.x -> 3007.x, 3007.x -> latest]
  via: [detached, shell]
  include:
    # Up to 3006.25 the MSI deletes the minion's log, which `logs` then cannot read.
    - {platform: windows-2022, path: 3006.26 -> 3006.x, via: local, controller: none}
    - {platform: windows-2025, path: 3006.x -> 3007.x, via: local, controller: none}
    - {platform: macos-15, path: 3006.25 -> 3006.x, via: local, controller: none}
    - {platform: windows-2022, path: 3006.26 -> 3006.x, via: pkg.install}
    - {platform: macos-15, path: 3006.25 -> 3006.x, via: pkg.install}
