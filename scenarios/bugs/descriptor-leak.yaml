description: A minion that cannot reach its master leaks file descriptors with each attempt.
agent: salt
packages: source
matrix: {platform: debian-12, path: [[3006.23], [3006.24]]}
verify:
  - {service: stopped, node: master}
  - write: {path: /etc/salt/minion.d/hurry.conf, content: "{auth_timeout: 1, auth_tries: 1, request_channel_timeout: 1,
      request_channel_tries: 1, acceptance_wait_time_max: 1}"}
  - run: "systemctl stop salt-minion; : >/var/log/salt/minion; systemctl start salt-minion"
  - wait: {run: "grep -c 'Error while bringing up' /var/log/salt/minion"}
    expect: {above: 12}
  - name: count descriptors
    run: for pid in $(pgrep -f "bin/salt-[m]inion"); do ls /proc/$pid/fd; done | wc -l
    expect: {above: 0, below: 50}
known_failures:
  - when: {path: 3006.23}
    checks: step:count descriptors
    observed: ^[1-9][0-9]+$
    reason: The channel for the master's publications is not closed when the sign-in fails.
    reference: https://github.com/saltstack/salt/issues/68901
