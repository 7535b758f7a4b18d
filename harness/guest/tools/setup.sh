#!/bin/bash
# The tools that read, verify and index packages that the harness did not build.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
apt-get install --yes --no-install-recommends createrepo-c curl gpg libarchive-tools python3-dnf rpm
apt-get clean
