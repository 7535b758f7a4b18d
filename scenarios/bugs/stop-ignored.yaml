description: A minion that cannot resolve its master's name ignores SIGTERM, so systemd has to kill it.
agent: salt
packages: source
controller: none
matrix: {platform: debian-12, path: [[3006.25], [3006.26]]}
verify:
  - write: {path: /etc/salt/minion.d/zz.conf, content: "{master: gone.invalid, master_type: str, file_client: remote}"}
  - run: systemctl restart salt-minion
  - wait: {run: grep -q 'not found or not responsive' /var/log/salt/minion}
  - name: stop
    run: timeout 20 systemctl stop salt-minion
    expect: {exit: 0}
known_failures:
  - when: {path: 3006.25}
    checks: step:stop
    observed: exit 124
    reason: The loop that retries the look-up blocks the event loop, on which the signal's handler waits.
    reference: https://github.com/saltstack/salt/issues/69466
