description: A module that declines to load hides the real module of the same virtual name.
agent: salt
packages: source
matrix:
  platform: debian-12
  from: 3006.25
  to: [3006.26, 3006.27, 3006.28]
  via: detached
setup:
  # With psql and no pg_createcluster, `postgres` loads and `deb_postgres`, of the same virtual name, does not.
  - run: ln -s /bin/true /usr/bin/psql
checks:
  loader: {require: [postgres.user_exists]}
known_failures:
  - when: {to: [3006.26, 3006.27]}
    checks: [loader]
    observed: '^modules gone: kmod, postgres, system, timezone; required and not loaded: postgres.user_exists$'
    reason: The loader marks a virtual name as missing when the first module that shares it declines to load.
    reference: https://github.com/saltstack/salt/issues/69806
