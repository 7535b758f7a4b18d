# For completion in an editor, run `harness schema > harness.schema.json` and point it at that file.
description: Each older version of @NAME@ is upgraded to the newest.

# Its services, configuration, logs and sibling packages are read from the package. Name only what differs.
agent:
  package: @NAME@
  # agent:
  #   service: [@NAME@]
  #   config: [/etc/@NAME@]
  #   identity: [/var/lib/@NAME@/key]
  #   logs: [/var/log/@NAME@.log]

# This must hold at least two versions.
packages: @SOURCE@

matrix:
  platform: [@PLATFORM@]
  from: ">=0"
  to: latest

# After the first install: make the node look like yours.
# setup:
#   - run: systemctl restart @NAME@

# Changes that are intended.
# checks:
#   files-kept: {allow: [/var/lib/@NAME@/old-format.db]}

# After each hop's checks: what must still work.
# verify:
#   - run: systemctl is-active @NAME@
