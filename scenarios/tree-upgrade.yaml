description: Does a state tree survive a new Salt? Apply it, upgrade the master and then the minions, and apply it again.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: [3006.28 -> 3006.29, 3006.29 -> 3008.1]
  via: detached
nodes:
  master: {role: controller}
  web: {count: 2}
steps:
  - install: {}
    node: all
  - apply: ../fixtures/accounts
  # Two steps: as one with `node: all`, the master's declared failure would stop the rest.
  - upgrade: next
    node: master
  - upgrade: next
  - name: apply on the new Salt
    apply: ../fixtures/accounts
    expect: {changes: []}
known_failures:
  - when: {to: 3008.1, node: web-*}
    checks: [loader]
    observed: "^(overrides gone: modules.shadow; )?modules: shadow: .*No module named 'spwd'.; the built-in linux_shadow.py has its name$"
    reason: The tree's shadow module imports spwd, which the Python of 3008 no longer has.
  - when: {to: 3008.1, node: master}
    checks: [logs]
    observed: "^(FileNotFoundError: [^;]*/python3.11/site-packages/salt/(returners/|utils/process.py)[^;]*(; )?)+$"
    intermittent: true
    reason: As it stops, the old master loads its returners, and reads its own source to print the errors, from a Python that the upgrade has already removed.
