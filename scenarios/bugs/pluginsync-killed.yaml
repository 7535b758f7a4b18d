description: An agent that is killed during its plugin sync starts again on old and new plugins. Two renames would not.
agent: puppet
packages: debian
matrix: {platform: debian-12, path: 7.23.x}
steps:
  - apply: ../../fixtures/plugins/old
  - run: cp -a /var/cache/puppet/lib /root/old
  - apply: ../../fixtures/plugins/new
  - run: cp -a /var/cache/puppet/lib /root/new
  - copy: {from: ../../fixtures/plugins/two-renames.sh, to: /root/}
  - name: puppet
    run: puppet agent --onetime --no-daemonize
    kill:
      in: /var/cache/puppet/lib
      reset: &old rm -rf /var/cache/puppet/lib*; cp -a /root/old /var/cache/puppet/lib
      invariant: &whole |
        plugins=$(grep -ohE 'old|new' /var/cache/puppet/lib/facter/*.rb | xargs)
        echo "$plugins"
        [ "$plugins" = 'old old old' ] || [ "$plugins" = 'new new new' ]
      # A start that reaches the server would finish the sync.
      then: puppet agent --onetime --no-daemonize --use_cached_catalog
  - name: two renames
    run: /root/two-renames.sh /var/cache/puppet/lib /root/new
    kill:
      in: /var/cache/puppet/lib
      reset: *old
      invariant: *whole
      then: /root/two-renames.sh /var/cache/puppet/lib
known_failures:
  - checks: ["step:puppet"]
    observed: "the invariant failed: exit 1; new (old|new) old$"
    reason: Plugins are synced file by file, in place, and nothing at the next start looks at what is left.
