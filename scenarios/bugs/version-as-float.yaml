description: Salt reads an unquoted version=3007.10 as the number 3007.1.
agent: salt
packages: source
matrix:
  platform: debian-12
  path: 3007.9 -> 3007.10
  # On salt-call, since a job from the master that got as far as apt would meet restart-deadlock.
  via:
    - name: unquoted
      run: [salt-call, --local, --retcode-passthrough, pkg.install, salt-minion, "version=${{ upgrade.to }}"]
    - name: quoted
      run: [salt-call, --local, --retcode-passthrough, pkg.install, salt-minion, "version='${{ upgrade.to }}'"]
