#!/bin/bash
# Runs in a builder.
#   packages.sh describe FOLDER: a line for each package: file, name, version, requirements.
#   packages.sh fetch FOLDER REQUIREMENT...: downloads what this system lacks to meet them.
set -euo pipefail
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

mkdir -p "$2"
cd "$2"
case $1 in
describe) describe_packages ;;
fetch) fetch_requirements "${@:3}" ;;
esac
