# For completion in an editor, run `harness schema > harness.schema.json` and point it at that file.
description: A minion upgrades itself through its master.
agent: salt
packages: source

# Each cell installs the first version of its path, upgrades along the rest, and runs every health
# check after each hop.
matrix:
  platform: [debian-12]
  path: [3006.28 -> 3006.29]
  via: [detached]

# After the first install: make the node look like yours.
setup:
  - write: {path: /etc/salt/minion.d/site.conf, content: "log_level: info\n"}

# After each hop's checks: what must still work.
verify:
  - remote: {call: grains.get, args: [os_family]}
    expect: {equals: Debian}
