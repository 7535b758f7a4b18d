#!/bin/bash
# Each version that the archive has of the first of $PACKAGES. Its name is without the epoch, which still orders it.
set -euo pipefail
[[ ${ROLE:-} != controller ]] || PACKAGES=$CONTROLLER_PACKAGES

apt-get update --quiet --quiet --error-on=any >&2
apt-cache madison "${PACKAGES%% *}" | awk '{ name = $3; sub(/^[0-9]+:/, "", name); print name, "dpkg", $3 }'
