#!/bin/bash
# build.sh VERSION FORMAT: downloads $PACKAGES at that version.
set -euo pipefail
[[ ${ROLE:-} != controller ]] || PACKAGES=$CONTROLLER_PACKAGES

readonly CANNOT_BE_BUILT=3
if [[ $2 != deb ]]; then
    echo "Debian has no $2 packages" >&2
    exit "$CANNOT_BE_BUILT"
fi
mkdir -p /build/out
cd /build/out
apt-get update --quiet --quiet --error-on=any
for package in $PACKAGES; do
    version=$(apt-cache madison "$package" | awk -v wanted="$1" '{ bare = $3; sub(/^[0-9]+:/, "", bare) } bare == wanted { print $3 }' | tail -n 1)
    apt-get download --quiet --quiet "$package=${version:-$1}"
done
# shellcheck disable=SC1091 # It is the builder's.
source /etc/os-release
echo "${NAME%% *} $VERSION_ID's own package" >notes.txt
