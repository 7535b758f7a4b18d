description: An upgrade that changes Salt's Python deletes the old one under the state that is running it.
agent: salt
packages: source
matrix:
  platform: debian-12
  # Python 3.10 to 3.11, and 3.11 to 3.11.
  path: [3006.26 -> 3006.27, 3006.28 -> 3006.29]
  # The report runs the state with salt-call. Sent by the master, it would meet restart-deadlock first.
  via:
    name: salt-call
    run: [salt-call, --local, --retcode-passthrough, state.apply, upgrade, "pillar={pins: ${{ upgrade.pins }}}"]
setup:
  - write:
      path: /srv/salt/upgrade.sls
      content: |
        upgrade-salt:
          pkg.installed:
            - pkgs: {{ pillar["pins"] | json }}
            - refresh: true
        salt-minion:
          service.running:
            - require:
              - pkg: upgrade-salt
known_failures:
  - when: {to: 3006.27}
    checks: [exit-code, logs]
    observed: "^the installer succeeded, and the command that ran it ended with exit 1$|^ModuleNotFoundError: spec not found for the module 'site'$"
    reason: >-
      After a package changes, the state run reloads modules from a Python that is no longer on disk. The
      packages and the new minion are sound, but the rest of the state run is lost.
    reference: https://github.com/saltstack/salt/issues/69807
