description: An installer's 3010 means success with a reboot due, and Salt reports a failure.
agent: salt
packages: source
sources:
  salt: {recipe: ../../fixtures/salt-wine}
  widget: {recipe: ../../fixtures/widget}
controller: 3006.29
# Salt takes a minute or two to start under Wine.
timeouts: {answer: 5m}
matrix:
  platform: wine
  path: 3006.26@salt
  how: [pkg.install, local, shell]
steps:
  - name: no reboot
    install: {package: widget, version: 1.0@widget, via: "${{ matrix.how }}"}
    expect: {reboot_due: false}
  - name: "3010"
    install: {package: widget, version: 1.1@widget, via: "${{ matrix.how }}"}
    expect: {reboot_due: true, package: {name: widget, version: 1.1}}
known_failures:
  - when: {how: [pkg.install, local], step: "3010"}
    checks: [exit-code]
    observed: '^the installer succeeded with exit 3010 .*, and the (agent reported a failure|command that ran it ended with exit 1)$'
    reason: pkg.install accepts 3010, but the code that cmd.run_all left behind still becomes the job's own.
    reference: https://github.com/saltstack/salt/issues/56825
