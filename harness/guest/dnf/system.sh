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
# On a host with AppArmor, the profile for the host's unix_chkpwd also confines the node's. It may then not override
# this file's mode 000, and sudo and sshd refuse every account.
[[ $(stat -c %a /etc/shadow) != 0 ]] || chmod 400 /etc/shadow
