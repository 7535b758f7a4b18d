description: A batch run that matches no minion exits with 0.
agent: salt
packages: source
matrix: {platform: debian-12, path: [[3006.26], [3006.28]]}
verify:
  - name: batch
    node: master
    run: salt --batch-size 2 no-such-minion test.ping
    expect: {exit: {not: 0}}
known_failures:
  - when: {path: 3006.26}
    checks: step:batch
    observed: exit 0
    reason: The exit code starts at 0, and only a minion's return changes it.
    reference: https://github.com/saltstack/salt/issues/57357
