description: A master with ten minions comes up and converges.
agent: salt
packages: source
matrix: {platform: debian-12, path: 3006.29}
nodes:
  web: {count: 10}
steps:
  - apply: {tree: ../fixtures/accounts, idempotent: true}
