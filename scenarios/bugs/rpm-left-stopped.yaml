description: The RPM's %pre stops the minion, and nothing starts it again.
agent: salt
packages: source
matrix:
  platform: debian-12-rpm
  path: [3006.25 -> 3006.26, 3006.26 -> 3006.27]
  via: shell
