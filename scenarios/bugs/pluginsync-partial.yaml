description: A plugin sync that fails half-way leaves old and new plugins, and the agent exits 0 on its cached catalog.
agent: puppet
packages: debian
matrix:
  platform: debian-12
  path: 7.23.x
  # The tree has no such file as the second.
  refused: [beta.rb, other.rb]
steps:
  - apply: ../../fixtures/plugins/old
  - fault: {refuse: "${{ matrix.refused }}"}
  - name: sync
    apply: &new ../../fixtures/plugins/new
  - name: sync, ignoring errors
    apply: {tree: *new, options: {ignore_plugin_errors: true}}
    expect: {catalog: fresh}
  - fault: {restore: files}
  - name: sync with the fault lifted
    apply: {tree: *new, idempotent: true}
    expect: {catalog: fresh, file: {path: /root/seen, content: new catalog on new new new}}
  - name: ask for the cached catalog
    apply: {tree: *new, options: {use_cached_catalog: true}}
    expect: {catalog: requested, exit: 0}
  - fault: {stop: puppetserver}
    node: puppet
  - name: lose the server
    apply: *new
    expect: {catalog: fallback, exit: 0}
known_failures:
  - when: {refused: beta.rb, step: sync}
    checks: ["step:sync"]
    observed: "^it applied its cached catalog, after a failure, and exited 0: .*beta.rb"
    reason: After a failed sync the agent falls back to its cached catalog, and its exit code does not say so.
  - when: {refused: beta.rb, step: [sync, "sync, ignoring errors"]}
    checks: [loader]
    observed: "offers: new: facter/alpha.rb, facter/gamma.rb; old: facter/beta.rb$"
    reason: Plugins are synced file by file, in place.
