#!/bin/bash
# The agent of Debian 12 and 13, and the server of Debian 12.
set -euo pipefail

apt-get update --quiet --quiet --error-on=any >&2
if [[ ${ROLE:-} == controller ]]; then
    apt-cache madison puppetserver | grep -v trixie
else
    apt-cache madison puppet-agent
fi | awk '{ print $3 }'
