description: An MSI that fails in mid-upgrade has removed the old product, and not installed the new one.
agent: ../../fixtures/tiny/agent.yaml
packages: source
controller: 3.1
matrix:
  platform: wine
  path: [3.0 -> 3.4, 3.0 -> 3.1]
known_failures:
  - when: {to: 3.4}
    checks: [job-returned, exit-code, package-db, installed-version, service-state, agent-answers]
    observed: '^it reported a failure|^exit 1603 |^tiny-agent 3.0 is gone|^tiny-agent is not installed|^it is (inactive|not-found)$|^no answer: its service'
    reason: The old product is removed before the new one's install begins, so a failure has nothing to roll back to.
    reference: https://github.com/saltstack/salt/issues/69219
