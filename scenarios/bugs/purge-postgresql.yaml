description: A purge of Debian's postgresql-15 leaves empty folders behind.
agent: {package: postgresql-15}
packages: debian
matrix: {platform: debian-12, from: {last: 2}, to: latest, trial: [clean, purge]}
known_failures:
  - when: {trial: purge}
    checks: ["step:purge"]
    observed: ^/(etc|var/lib|var/log)/postgresql is left behind
    reason: No postrm removes the folders above those of the cluster.
