description: The hop to Salt's newest release, as `scripts/nightly explore` explores it.
agent: salt
packages: official
matrix:
  platform: debian-12
  from: {last: 2}
  to: latest
  via: detached
known_failures:
  - when: {trial: [purge, controller.purge]}
    checks: ["step:purge"]
    observed: ^/(etc|var/cache|var/log)/salt is left behind
    reason: No postrm removes what the daemons have made. See bugs/purge-leftovers.
