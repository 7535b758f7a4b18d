description: A minion on a virtual machine upgrades itself through its master, and comes back after a reboot.
agent: salt
packages: source
backend: qemu
matrix:
  platform: debian-12
  path: 3006.28 -> 3006.29
  via: detached
verify:
  - reboot: always
