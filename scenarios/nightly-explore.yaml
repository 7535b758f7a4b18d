description: The hop to Salt's newest release, as `scripts/nightly explore` explores it.
agent: salt
packages: official
matrix:
  platform: debian-12
  from: {last: 2}
  to: latest
  via: detached
