description: A master is upgraded under a minion that is newer than it and one that is not; then the second follows.
agent: salt
packages: source
nodes:
  master: {role: controller, version: 3006.28}
  ahead: {platform: debian-12, version: 3006.29}
  behind: {platform: debian-12, version: 3006.28, config: {log_level: info}}
steps:
  - upgrade: 3006.29
    node: master
  - remote: test.version
    node: behind
    expect: {equals: 3006.28}
  - upgrade: {to: 3006.29, via: detached}
    node: behind
  - remote: {call: pkg.version, args: [salt-minion]}
    expect: {equals: 3006.29}
