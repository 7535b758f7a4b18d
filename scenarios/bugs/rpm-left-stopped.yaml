description: The RPM's %pre stops the minion, and nothing starts it again.
agent: salt
packages: source
matrix:
  platform: debian-12-rpm
  path: [3006.25 -> 3006.26, 3006.26 -> 3006.27]
  via: shell
known_failures:
  - when: {to: 3006.26}
    checks: [service-state, agent-answers]
    observed: "^it is inactive$|^no answer: its service is inactive$"
    reason: "%pre stops the minion, and the later scriptlets only restart one that is running. dnf exits 0."
    reference: https://github.com/saltstack/salt/issues/69605
