description: The runner manage.up lists a minion that is down.
agent: salt
packages: source
matrix: {platform: debian-12, path: [[3008.0], [3008.7]]}
verify:
  - {name: while it runs, node: master, remote: manage.up, expect: {contains: minion}}
  - service: stopped
  - name: once it is stopped
    node: master
    remote: {call: manage.up, kwargs: {timeout: 2, gather_job_timeout: 1}}
    expect: {absent: minion}
known_failures:
  - when: {path: 3008.0}
    checks: step:once it is stopped
    observed: minion
    reason: The placeholder for a minion that did not answer is counted as its answer.
    reference: https://github.com/saltstack/salt/issues/69582
