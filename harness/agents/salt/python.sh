#!/bin/sh
# Runs a script with the Python that Salt itself uses.
python=/opt/saltstack/salt/bin/python3
[ -x "$python" ] || python=$(sed -n '1s/^#! *//p' /usr/bin/salt-call)
exec "$python" "$@"
