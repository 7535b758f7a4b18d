#!/bin/bash
# Runs a release's own RPM spec, and prints notes: rpm.sh SOURCE VERSION OUT
set -euo pipefail

source=$1 version=$2 out=$3
spec=$source/pkg/rpm/salt.spec

stated=$(awk '$1 == "Version:" { print $2; exit }' "$spec")
if [[ $stated != "$version" ]]; then
    sed -i "s/^Version:.*/Version: $version/" "$spec"
    echo "the package version is set to $version; the release's spec says $stated"
fi

# The macros of a Red Hat system, which Debian's rpm lacks or sets otherwise. The rest
# keep rpm from rewriting the bundled files and from deriving dependencies from them.
rpmbuild -bb --nodeps \
    --define "_salt_src $source" \
    --define '_topdir /build/rpm' \
    --define '_tmppath /build/tmp' \
    --define '_buildshell /bin/bash' \
    --define '_unitdir /usr/lib/systemd/system' \
    --define '_sysconfdir /etc' \
    --define '_localstatedir /var' \
    --define 'debug_package %{nil}' \
    --define '__os_install_post %{nil}' \
    --define '_no_recompute_build_ids #' \
    --define '__requires_exclude .*' \
    "$spec" >&2

mv /build/rpm/RPMS/*/salt{,-minion,-master,-api,-ssh,-syndic}-"$version"-*.rpm "$out/"
