description: Ansible upgrades three Salt minions from a fourth node, one at a time, and stops at a broken release.
agent: salt
packages: source
nodes:
  web: {count: 3, packages: python3-apt}
  control: {role: helper, packages: ansible-core}
setup: {copy: {from: ../fixtures/ansible/upgrade.yaml, to: /root/upgrade.yaml}, node: control}
matrix:
  platform: debian-12
  path: [3006.25 -> 3006.28, 3006.25 -> 3006.26]
  via:
    name: ansible
    node: control
    run: [ansible-playbook, -i, /var/lib/harness/inventory, /root/upgrade.yaml, -e, "version=${{ upgrade.package_version }}"]
known_failures:
  - {when: {to: 3006.26, node: web-1}, checks: loader, observed: "^modules gone: kmod, system, timezone$", reason: See bugs/loader-virtualname.}
  - {when: {to: 3006.26, node: control}, checks: "step:upgrade to 3006.26", observed: ^exit 2$, reason: The playbook stops at web-1.}
