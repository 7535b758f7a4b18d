description: The upgrade of a master whose unit is masked fails in its postinst, and leaves the package half-configured.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: [3006.6 -> 3006.7, 3006.29 -> 3006.30]
  trial: controller.service-masked
known_failures:
  - when: {to: 3006.7}
    checks: [exit-code, package-db]
    observed: "^exit 100: Sub-process /usr/bin/dpkg|^salt-master 3006.7 is half-configured"
    reason: The postinst runs `systemctl enable`, which refuses a masked unit.
    reference: https://github.com/saltstack/salt/issues/66507
