description: A master whose `user` is set in master.d loses its keys and its cache to the user salt.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: [3006.29 -> 3006.30, 3006.24 -> 3006.25]
  trial: controller.other-user
known_failures:
  - when: {to: 3006.30}
    checks: [identity, config-kept, files-kept, privileges]
    observed: "changed its owner from ops:ops to (ops|salt):salt$|is open to the group salt"
    reason: The preinst prefers the `user` in /etc/salt/master, which the package sets, to the one in master.d, which Salt obeys.
    reference: https://github.com/saltstack/salt/issues/68577
  - when: {to: 3006.30}
    checks: [logs]
    observed: "^PermissionError: .* '/(etc|var/cache)/salt/"
    intermittent: true
    reason: The master fails on its files whenever one of its timers comes round.
