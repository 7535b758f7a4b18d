description: Ansible upgrades three Salt minions from a fourth node, one at a time.
agent: salt
packages: source
nodes:
  web: {count: 3, packages: python3-apt}
  control: {role: helper, packages: ansible-core}
setup: {copy: {from: ../fixtures/ansible/upgrade.yaml, to: /root/upgrade.yaml}, node: control}
matrix:
  platform: debian-12
  path: [3006.28 -> 3006.29]
  via:
    name: ansible
    node: control
    run: [ansible-playbook, -i, /var/lib/harness/inventory, /root/upgrade.yaml, -e, "version=${{ upgrade.package_version }}"]
