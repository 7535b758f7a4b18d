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
version_of() {
    apt-cache madison "$1" | awk -v wanted="$2" '{ bare = $3; sub(/^[0-9]+:/, "", bare) } bare == wanted { print $3 }' | tail -n 1
}

# Each package with its siblings: those that it depends on and that have its very version. apt would take their newest.
declare -A seen=()
download() {
    local needed
    seen[$1]=yes
    apt-get download --quiet --quiet "$1=$2"
    for needed in $(apt-cache depends --important "$1=$2" | awk '/Depends: [^<]/ { print $2 }'); do
        if [[ -z ${seen[$needed]:-} && $(version_of "$needed" "${2#*:}") == "$2" ]]; then download "$needed" "$2"; fi
    done
}
for package in $PACKAGES; do
    version=$(version_of "$package" "$1")
    [[ -n ${seen[$package]:-} ]] || download "$package" "${version:-$1}"
done
# shellcheck disable=SC1091 # It is the builder's.
source /etc/os-release
echo "${NAME%% *} $VERSION_ID's own package" >notes.txt
