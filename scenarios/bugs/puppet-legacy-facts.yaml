description: Puppet 8 no longer sends legacy facts, so a manifest that reads $::osfamily stops compiling.
agent: puppet
packages: debian
matrix:
  platform: debian-12
  path: [7.23.x -> 8.10.x, 7.23.0-1 -> 7.23.x]
steps:
  - apply: &tree ../../fixtures/legacy-facts
  - upgrade: next
  - name: apply again
    apply: *tree
