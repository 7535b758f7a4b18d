description: A minion with two masters and random_master warns that it has only one.
agent: salt
packages: source
matrix: {platform: debian-12, path: [[3006.26], [3006.28]]}
nodes:
  master: {role: controller}
  spare: {role: controller}
  minion: {controller: [master, spare], config: {random_master: true}}
verify:
  - {name: see both masters, remote: {call: test.ping, target: minion}, node: [master, spare], expect: {equals: {minion: true}}}
  - {name: read the log, expect: {log: {absent: only one master specified}}}
known_failures:
  - when: {path: 3006.26}
    checks: step:read the log
    observed: random_master is True
    reason: The minion connects to each master as if that were its only one.
    reference: https://github.com/saltstack/salt/issues/69571
