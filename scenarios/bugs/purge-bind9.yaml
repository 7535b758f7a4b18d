description: A purge of Debian's bind9 leaves its managed keys behind.
agent: {package: bind9}
packages: debian
matrix: {platform: debian-12, from: {last: 2}, to: latest, trial: [clean, purge]}
known_failures:
  - when: {trial: purge}
    checks: ["step:purge"]
    observed: ^/var/cache/bind is left behind
    reason: The postrm does not remove what the daemon has written.
