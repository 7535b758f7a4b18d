description: The master logs an error of its own for each state run that fails to compile.
agent: salt
packages: source
matrix: {platform: debian-12, path: [[3006.26], [3006.28]]}
verify:
  - remote: {call: state.sls, args: [no-such-state]}
    expect: {success: false, contains: No matching sls found for 'no-such-state' in env 'base'}
  - name: read the master's log
    node: master
    # The master logs it just after it has passed the return on.
    run: sleep 2
    expect: {log: {absent: Event iteration failed}}
known_failures:
  - when: {path: 3006.26}
    checks: step:read the master's log
    observed: "'list' object has no attribute 'items'"
    reason: A failed compile returns a list of errors, which the master reads as a mapping of results.
    reference: https://github.com/saltstack/salt/issues/69730
