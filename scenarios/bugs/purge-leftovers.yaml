description: A purge of Salt leaves caches and logs behind, and on a master the private key.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: 3006.29 -> 3006.30
  via: detached
  trial: [clean, purge, controller.purge]
known_failures:
  - when: {trial: [purge, controller.purge]}
    checks: ["step:purge"]
    observed: ^/(etc|var/cache|var/log)/salt is left behind
    reason: No postrm removes what the daemons have made, which Debian's policy asks of a purge.
