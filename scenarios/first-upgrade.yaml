description: A small example agent upgrades itself through its controller. The tutorial starts here.
agent: ../fixtures/tiny/agent.yaml
packages: source
matrix:
  platform: debian-12
  path: 3.0 -> 3.1
