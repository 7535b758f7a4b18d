description: A purge of Debian's squid leaves its logs behind.
agent: {package: squid}
packages: debian
matrix: {platform: debian-12, from: {last: 2}, to: latest, trial: [clean, purge]}
known_failures:
  - when: {trial: purge}
    checks: ["step:purge"]
    observed: ^/var/log/squid is left behind
    reason: The postrm keeps the logs, which Debian's policy asks a purge to remove.
