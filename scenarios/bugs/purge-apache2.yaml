description: A purge of Debian's apache2 leaves an empty folder behind.
agent: {package: apache2}
packages: debian
matrix: {platform: debian-12, from: {last: 2}, to: latest, trial: [clean, purge]}
known_failures:
  - when: {trial: purge}
    checks: ["step:purge"]
    observed: ^/var/lib/apache2 is left behind
    reason: The folder is not yet empty when dpkg removes apache2-bin, which owns it.
