#!/bin/bash
# build.sh VERSION FORMAT: Debian's own package. For `dev`, that package with a working tree's lib folder.
set -euo pipefail

readonly CANNOT_BE_BUILT=3
version=$1 package=puppet-agent
[[ ${ROLE:-} != controller ]] || package=puppetserver
if [[ $2 != deb ]]; then
    echo "Debian has no $2 packages" >&2
    exit "$CANNOT_BE_BUILT"
fi
mkdir -p /build/out
cd /build/out

released=$(bash "${0%/*}/versions.sh")
if [[ $1 == dev ]]; then
    own=$(sed -nE "s/^ *PUPPETVERSION = ['\"]([0-9.]+).*/\1/p" "$CHECKOUT/lib/puppet/version.rb")
    if ! version=$(grep "^${own%%.*}\." <<<"$released" | sort -V | tail -n 1); then
        echo "Debian has no package of Puppet ${own%%.*} to put the tree into" >&2
        exit "$CANNOT_BE_BUILT"
    fi
fi
apt-get download --quiet --quiet "$package=$version"
echo "Debian's own package" >notes.txt

# Debian 13's agent needs one library newer than Debian 12 has.
if [[ $package == puppet-agent && $version == 8.* ]]; then
    apt-get download --quiet --quiet ruby-fast-gettext/trixie
    echo "Debian 13's package, with its ruby-fast-gettext" >notes.txt
fi

if [[ $1 == dev ]]; then
    dpkg-deb --raw-extract "$package"_*.deb /build/package
    rm "$package"_*.deb
    cd /build/package
    lib=usr/lib/ruby/vendor_ruby
    rm -r "${lib:?}"/*
    cp -r "$CHECKOUT"/lib/. "$lib"
    # The tree looks for its files where Puppet's own packages keep them.
    sed -i -e 's|"/etc/puppetlabs/puppet"|"/etc/puppet"|; s|"/etc/puppetlabs/code"|"/etc/puppet/code"|' \
        -e 's|"/opt/puppetlabs/puppet/cache"|"/var/cache/puppet"|; s|"/opt/puppetlabs/puppet/public"|"/var/cache/puppet/public"|' \
        -e 's|"/var/run/puppetlabs"|"/run/puppet"|; s|"/var/log/puppetlabs/puppet"|"/var/log/puppet"|' \
        "$lib/puppet/util/run_mode.rb"
    sed -i -E "s/^( *PUPPETVERSION = ['\"])[0-9.]+/\1$own+1.g$CHECKOUT_ID/" "$lib/puppet/version.rb"
    sed -i "s/^Version: .*/Version: $own+1.g$CHECKOUT_ID-1/" DEBIAN/control
    find usr lib -type f -exec md5sum {} + >DEBIAN/md5sums
    dpkg-deb --root-owner-group --build . /build/out
    echo "a working tree's lib folder in Debian's package of $version" >>/build/out/notes.txt
fi
