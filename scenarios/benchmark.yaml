description: The four Salt upgrades that `scripts/benchmark` times.
agent: salt
packages: source
controller: 3008.1
matrix:
  platform: debian-12
  path: [3006.25 -> 3006.28, 3006.26 -> 3006.28, 3006.27 -> 3006.29, 3006.28 -> 3006.29]
  via: detached
