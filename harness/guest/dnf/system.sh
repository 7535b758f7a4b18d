#!/bin/bash
# Gives an image what a host has and the harness needs: systemd and the usual tools.
set -euo pipefail

missing=()
for tool in systemctl:systemd pgrep:procps-ng findmnt:util-linux find:findutils tar:tar awk:gawk; do
    command -v "${tool%:*}" >/dev/null || missing+=("${tool#*:}")
done
if ((${#missing[@]})); then
    dnf install --assumeyes --setopt=install_weak_deps=False "${missing[@]}"
    dnf clean all
fi
# Container images leave documentation out, which a host does not.
sed -i '/^tsflags=nodocs/d' /etc/dnf/dnf.conf
