#!/bin/bash
# Builds a Salt release into /build/out with its own packaging: build.sh VERSION FORMAT
set -euo pipefail

readonly CANNOT_BE_BUILT=3
version=${1:?usage: build.sh VERSION FORMAT} format=${2:?usage: build.sh VERSION FORMAT}
recipe=$(dirname "$(realpath "$0")")
source=/build/source out=/build/out

fail() {
    echo "Salt $version: $1" >&2
    exit "${2:-1}"
}

[[ $format =~ ^(deb|rpm)$ ]] || fail "this recipe builds deb and rpm, not $format" "$CANNOT_BE_BUILT"

umask 022
export LC_ALL=C.UTF-8 PYTHONDONTWRITEBYTECODE=1 TMPDIR=/build/tmp
export SALT_ONEDIR_ARCHIVE=/build/onedir.tar
mkdir -p "$out" "$TMPDIR"

if [[ $version == dev ]]; then
    origin='a working tree'
    mv "$CHECKOUT" "$source"
    [[ -d $source/pkg/debian ]] || fail "the checkout has no pkg/debian, so it is not Salt 3006 or later"
    # Salt's own form for a commit after a release, which both package formats sort after it.
    release=$(grep -soE '^[0-9.]+(rc[0-9]+)?' "$source/salt/_version.txt") ||
        release=$(sed -nE '1s/.*\(([^)+]+).*/\1/p' "$source/pkg/debian/changelog" | tr -d '~')
    version=$release+1.g$CHECKOUT_ID
    printf %s "$version" >"$source/salt/_version.txt"
else
    origin='the sdist'
    python3 "$recipe/sdist.py" fetch '>=3006.0' "$version" "$source"
fi

# The tilde sorts a pre-release before its release.
package_version=$(sed -E 's/^([0-9.]+)~?(a|b|rc)/\1~\2/' <<<"$version")
{
    echo "built from $origin with its own packaging; not an official package"
    bash "$recipe/onedir.sh" "$source" "$version" "$SALT_ONEDIR_ARCHIVE" ||
        fail "cannot install Python, the libraries and Salt; the cause is above"
    bash "$recipe/$format.sh" "$source" "$package_version" "$out" ||
        fail "the release's $format packaging fails; the cause is above"
} >"$out/notes.txt"
