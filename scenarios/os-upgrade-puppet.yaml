description: Debian 13 takes a Puppet agent from 7 to 8, which no longer sends the legacy facts that this tree reads.
agent: puppet
packages: debian
tree: ../fixtures/legacy-facts
matrix:
  platform: debian-12 -> debian-13
  path: 7.23.x -> 8.10.x
known_failures:
  - checks: [tree]
    observed: 'site.pp:1: osfamily \(facts\) is gone|site.pp:1: .*No matching entry for selector'
    reason: Puppet 8 no longer sends legacy facts.
