#!/bin/bash
# Runs a release's own Debian packaging, and prints notes: deb.sh SOURCE VERSION OUT
set -euo pipefail

source=$1 version=$2 out=$3
cd "$source"
rm -rf debian
cp -a pkg/debian debian
# An sdist loses the executable bits.
grep --files-with-matches --recursive --null '^#!' debian | xargs --null chmod +x

stated=$(dpkg-parsechangelog --show-field Version 2>/dev/null)
if [[ $stated != "$version" ]]; then
    sed -i "1s/([^)]*)/($version)/" debian/changelog
    echo "the package version is set to $version; the release's changelog says $stated"
fi

# These would rewrite the bundled binaries, or make the packages depend on the builder's
# libraries.
mkdir /build/skipped
for tool in dh_dwz dh_makeshlibs dh_shlibdeps dh_strip dh_strip_nondeterminism; do
    ln -s /bin/true "/build/skipped/$tool"
done

# Debian 11's dpkg cannot read zstd, and xz is slow.
PATH=/build/skipped:$PATH \
    DH_OPTIONS='-psalt-common -psalt-minion -psalt-master -psalt-api -psalt-ssh -psalt-syndic' \
    DPKG_DEB_COMPRESSOR_TYPE=gzip DPKG_DEB_COMPRESSOR_LEVEL=1 \
    debian/rules binary | sed '\|^salt/|d' >&2

mv ../salt-{common,minion,master,api,ssh,syndic}_*.deb "$out/"
