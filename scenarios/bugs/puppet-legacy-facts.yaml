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
known_failures:
  - when: {to: ">=8"}
    checks: [tree]
    observed: 'site.pp:1: osfamily \(facts\) is gone'
    reason: Puppet 8 no longer sends legacy facts.
  - when: {to: ">=8"}
    checks: ["step:apply again"]
    observed: "^it applied its cached catalog, after a failure, and exited 0: .*site.pp:1: .*No matching entry for selector"
    reason: The fact is empty, so the server cannot compile. The agent goes on with its last catalog, and exits 0.
    reference: https://github.com/thias/puppet-sysctl/issues/80
