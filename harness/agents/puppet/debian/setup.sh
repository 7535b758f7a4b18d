#!/bin/bash
# Adds Debian 13, which has Puppet 8, at the mirror that the image already uses. Nothing is installed from it.
set -euo pipefail

apt-get update --error-on=any
# shellcheck disable=SC2016 # apt's own variable.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Created-By: Packages' | head -n 1)
echo "deb $mirror trixie main" >/etc/apt/sources.list.d/trixie.list
printf 'Package: *\nPin: release n=trixie\nPin-Priority: -1\n' >/etc/apt/preferences.d/trixie
