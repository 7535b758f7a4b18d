#!/bin/bash
# The tools that fetch wheels for another Python than their own.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
apt-get install --yes --no-install-recommends python3-venv
apt-get clean
python3 -m venv /opt/tools
/opt/tools/bin/pip install --no-cache-dir uv
