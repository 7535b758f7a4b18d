description: A library added with salt-pip is gone after an upgrade that changes Salt's Python.
agent: salt
packages: source
matrix:
  platform: debian-12
  # Python 3.10 to 3.11, and 3.11 to 3.11.
  path: [3006.25 -> 3006.28, 3006.28 -> 3006.29]
  via: detached
setup:
  - copy: {from: ../../fixtures/sitelib, to: /root/sitelib}
  - name: add a library with salt-pip
    run: |
      cd /root/sitelib
      /opt/saltstack/salt/bin/python3 -m zipfile --create ../sitelib-1.0-py3-none-any.whl *
      salt-pip install --no-index ../sitelib-1.0-py3-none-any.whl
checks:
  loader: {require: ["extras:sitelib"]}
known_failures:
  - when: {from: 3006.25}
    checks: [loader]
    observed: "^extras gone: sitelib; required and not loaded: extras:sitelib$"
    reason: salt-pip installs into a folder that is named after the Python version, and nothing moves it.
    reference: https://github.com/saltstack/salt/issues/69256
