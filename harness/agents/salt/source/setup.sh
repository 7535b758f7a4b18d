#!/bin/bash
# Installs the tools that turn a Salt sdist into packages.
set -euo pipefail

export DEBIAN_FRONTEND=noninteractive
apt-get update
# The compiler is for pinned libraries that have no wheel.
apt-get install --yes --no-install-recommends \
    bash-completion debhelper dh-exec gcc libc6-dev python3-pip rpm
apt-get clean

pip install --no-cache-dir --no-compile --only-binary :all: --target /opt/tools \
    py-rattler==0.30.0 uv==0.13.15
