#!/bin/bash
# Runs in a builder.
#   packages.sh describe FOLDER: a line for each package: file, name, version, relations.
#   packages.sh system /: its installed packages and its repositories.
#   packages.sh fetch FOLDER CANDIDATES PINS EXTRA...: downloads what this system lacks to install these. PINS has a
#     name and a version on each line. What the folder CANDIDATES has is preferred, and only its file name is printed.
#     With NEW_SUITE, it is what an upgrade from OLD_SUITE needs, on a node that also has the packages in INSTALLED.
#   packages.sh try / PINS OFFERED: fails unless PINS could be installed, given those OFFERED by the repository at $URL.
set -euo pipefail
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

fetch() {
    local file sum
    local -A candidates=()
    [[ ! -d $1 ]] || (use_repository "$1") >&2
    download_missing "$@" >&2
    for file in "$1"/*.{deb,rpm}; do candidates[$(sha256sum <"$file")]=${file##*/}; done
    for file in *.{deb,rpm}; do
        sum=$(sha256sum <"$file")
        [[ -n ${candidates[$sum]:-} ]] || continue
        echo "${candidates[$sum]}"
        rm "$file"
    done
}

mkdir -p "$2"
cd "$2"
case $1 in
describe) describe_packages ;;
system) list_packages | sort && list_repositories ;;
fetch) fetch "${@:3}" ;;
try) try_dependencies "${@:3}" ;;
esac
