description: When cmd.run cannot start its program, the error holds the environment that it was given.
agent: salt
packages: source
matrix: {platform: debian-12, path: [[3006.25], [3006.26]]}
verify:
  - name: call
    remote: {call: cmd.run, args: [/no/such/program], kwargs: {python_shell: false, env: {DB_PASSWORD: sesame}}}
    expect: {success: false, contains: Unable to run command, absent: sesame}
known_failures:
  - when: {path: 3006.25}
    checks: step:call
    observed: sesame
    reason: The message lists every argument of the subprocess.
    reference: https://github.com/saltstack/salt/issues/69075
