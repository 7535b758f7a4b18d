#!/bin/bash
# Gives an image what a host has and the harness needs: systemd and the usual tools.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

# Container images drop documentation, which would fail `dpkg --verify`.
grep -rlZ '^path-exclude' /etc/dpkg/dpkg.cfg.d | xargs -0r rm || true
echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/harness
wanted=(systemd systemd-sysv dbus procps ca-certificates)
if ! dpkg --status "${wanted[@]}" >/dev/null 2>&1; then
    apt-get update --error-on=any
    apt-get install --yes --no-install-recommends "${wanted[@]}"
    apt-get clean
    rm -rf /var/lib/apt/lists/*
fi
# Container images also block every restart by a package, which hides every restart bug.
rm -f /usr/sbin/policy-rc.d
