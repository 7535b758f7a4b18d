description: Salt minions upgrade themselves through their master.
agent: salt
packages: source
matrix:
  platform: [debian-12, debian-13, debian-12-rpm, ubuntu-24.04, rocky-9]
  path: [3006.28 -> 3006.29]
  via: [pkg.install, detached]
  include:
    - {platform: debian-12, path: 3006.25 -> 3006.28 -> 3006.29, via: detached}
    - {platform: debian-12, path: 3006.29 -> 3006.28, via: detached}
    - {platform: debian-13, path: 3006.25 -> 3006.28, via: pkg.install}
    - {platform: debian-13, path: 3006.29 -> 3008.1, via: detached}
    - {platform: macos-15, path: 3006.28 -> 3006.29, via: pkg.install, packages: official}
    - {platform: windows-2022, path: 3006.28 -> 3006.29, via: pkg.install, packages: official}
# These need an image registry, or a machine of your own.
optional: [ubuntu-*, rocky-*, macos-*, windows-*]
known_failures:
  - when: {platform: [debian-12, debian-13, ubuntu-*], via: pkg.install}
    checks: [job-returned, service-state]
    observed: '^no return: the agent answers|^its stop timed out$'
    reason: >-
      The postinst's restart waits for the job, and the job waits for apt. After 90 s systemd kills the
      job, and its return is lost.
    reference: https://github.com/saltstack/salt/issues/63459
  - when: {platform: [debian-12-rpm, rocky-*], via: pkg.install}
    checks: [job-returned, service-state, exit-code, package-db]
    observed: "^no return: the agent answers|^its stop timed out$|BrokenPipeError|^dnf's last transaction is unfinished"
    reason: >-
      The old package's %postun restarts the minion, which waits for the job that is running dnf. After 90 s
      systemd kills the job, and dnf dies on its next line of output.
    reference: https://github.com/saltstack/salt/issues/69656
