#!/bin/bash
# Each version that Debian has of the first of $PACKAGES, without its epoch.
set -euo pipefail
[[ ${ROLE:-} != controller ]] || PACKAGES=$CONTROLLER_PACKAGES

apt-get update --quiet --quiet --error-on=any >&2
apt-cache madison "${PACKAGES%% *}" | awk '{ sub(/^[0-9]+:/, "", $3); print $3 }'
